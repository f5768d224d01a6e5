"""FOIL pairs to batches."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from fieldmark.captions.foil.pairs import CaptionPair, PhotoPairs, read_foil, read_sugarcrepe
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, seed_from
from fieldmark.photos.batches import SPLITS
from fieldmark.text.objects import ObjectLexicon, built_in_objects
from fieldmark.text.tagger import Tagger, check_tagger

from .photos import PhotoDataModule

DEFAULTS = defaults("foil/critic", "data")


class FoilDataModule(PhotoDataModule[PhotoPairs]):
    """Photos, each with pairs of a true caption and a foil that has one wrong word.

    Args:
        train: A JSON file in FOIL-COCO's layout. The dev split is cut from it.
        test: Another such file.
        images: The folder of the photos, all in one or in COCO's `train2014` and `val2014`.
        sugarcrepe: A folder of SugarCrepe's JSON files, which are only tested on.
        hold_out: The share of the training photos that make the dev split, on which the thresholds are fitted.
        unseen_words: The share of the swap words to hold out. They are never swapped in training, they are taken out
            of the built-in word lists, and only their foils are tested.
        max_photos: Take only this many photos from each file.
        tagger: The spaCy model that finds noun phrases, or `lexicon` to know only the listed objects.
        batch_size: Photos in a training batch, on each device, with all their pairs.
        seed: Of the order of the batches, and of the words that are held out.
    """

    def __init__(
        self,
        train: Path | str,
        test: Path | str,
        images: Path | str,
        sugarcrepe: Path | str | None = None,
        hold_out: Annotated[float, Field(gt=0, lt=0.5)] = DEFAULTS["hold_out"],
        unseen_words: Annotated[float, Field(ge=0, lt=1)] = 0.0,
        max_photos: PositiveInt | None = DEFAULTS["max_photos"],
        tagger: Tagger = DEFAULTS["tagger"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
    ) -> None:
        super().__init__(batch_size, seed)
        check_tagger(tagger)
        self.train_file = Path(train).expanduser()
        self.test_file = Path(test).expanduser()
        self.images = Path(images).expanduser()
        self.sugarcrepe = Path(sugarcrepe).expanduser() if sugarcrepe else None
        self.hold_out, self.unseen_words = hold_out, unseen_words
        self.max_photos, self.tagger = max_photos, tagger

    @cached_property
    def swap_words(self) -> list[str]:
        """All that the training file swaps: the words from which a correction is chosen."""
        pairs = [pair for item in self._training for pair in item.pairs]
        return sorted({word.lower() for pair in pairs for word in (pair.foil_word, pair.target_word)})

    @cached_property
    def unseen(self) -> set[str]:
        """The swap words that are held out. Each seed has its own."""
        if not self.unseen_words:
            return set()
        shuffled = sorted(self.swap_words, key=lambda word: seed_from(self.seed, word))
        return set(shuffled[: round(self.unseen_words * len(shuffled))])

    @cached_property
    def lexicon(self) -> ObjectLexicon:
        """The built-in lists, less the held-out words and the compounds that end in one, such as `fire hydrant`."""
        full = built_in_objects()
        if not self.unseen:
            return full
        lemmas = {full.lemma(word) for word in self.unseen}
        return full.without({name for name in full.names if name in lemmas or name.split()[-1] in lemmas})

    @cached_property
    def unseen_synonyms(self) -> set[str]:
        """The held-out words and their synonyms, which no made-up foil may swap."""
        full = built_in_objects()
        return full.with_synonyms(full.lemma(word) for word in self.unseen)

    def read(self, split: str) -> list[PhotoPairs]:
        if split == "test":
            items = self._read_file(self.test_file)
            if self.sugarcrepe and not self.unseen:
                items += read_sugarcrepe(self.sugarcrepe, self.images)
        else:
            cut = max(1, round(self.hold_out * len(self._training)))
            items = self._training[:cut] if split == "dev" else self._training[cut:]
        photos: dict[Path, list[CaptionPair]] = defaultdict(list)
        for item in items:
            photos[item.photo] += [pair for pair in item.pairs if self._belongs(pair, split)]
        return [PhotoPairs(photo, tuple(pairs)) for photo, pairs in photos.items() if pairs]

    def check(self) -> None:
        for split in SPLITS:
            if not getattr(self, split):
                raise InputError(f"The {split} split has no pairs. Add photos, or lower unseen_words.")

    @cached_property
    def _training(self) -> list[PhotoPairs]:
        return self._read_file(self.train_file)

    def _read_file(self, path: Path) -> list[PhotoPairs]:
        shuffled = sorted(read_foil(path, self.images), key=lambda item: digest(item.photo.name))
        return shuffled[: self.max_photos]

    def _belongs(self, pair: CaptionPair, split: str) -> bool:
        if split == "test":
            return not self.unseen or pair.foil_word.lower() in self.unseen
        return self.unseen.isdisjoint({pair.foil_word.lower(), pair.target_word.lower()})
