"""True and false captions, a photo at a time."""

import random
from pathlib import Path

from lightning import LightningDataModule

from fieldmark.captions.claims.pairs import PairedPhoto, read_pairs, with_negations
from fieldmark.io.defaults import defaults
from fieldmark.photos.batches import SCORING_BATCH
from fieldmark.text.claims.parser import check_parser
from fieldmark.text.tagger import Tagger

from .photos import PhotoDataModule

DEFAULTS = defaults("claims/fit", "data")


class ClaimPairsDataModule(PhotoDataModule[PairedPhoto]):
    """There is no dev split: the weights are few, and nothing is chosen by validation.

    Args:
        train: The table that the weights are fitted on.
        test: The table that they are tested on.
        max_photos: Take only a random sample of this many photos from each table.
        tagger: spaCy's pipeline, which parses the captions.
        seed: Of that sample.
    """

    val_dataloader = LightningDataModule.val_dataloader  # as if it had none

    def __init__(
        self,
        train: Path,
        test: Path,
        max_photos: int | None = DEFAULTS["max_photos"],
        tagger: Tagger = DEFAULTS["tagger"],
        seed: int = DEFAULTS["seed"],
    ) -> None:
        super().__init__(SCORING_BATCH, seed)
        check_parser(tagger)
        self.files, self.max_photos, self.tagger = {"train": train, "test": test}, max_photos, tagger

    def read(self, split: str) -> list[PairedPhoto]:
        photos = read_pairs(Path(self.files[split])) if split in self.files else []
        if self.max_photos and self.max_photos < len(photos):
            photos = random.Random(self.seed).sample(photos, self.max_photos)
        return [with_negations(photo, self.tagger) for photo in photos]
