"""FOIL pairs to batches. The arguments are described in experiments/foil/critic.yaml."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from datamodules.captions.foil import Pair, Pairs, read_foil, read_sugarcrepe
from datamodules.io.errors import InputError
from datamodules.io.files import digest, seed_from
from datamodules.photo_data import SPLITS, PhotoDataModule
from datamodules.text.tagger import Tagger, check_tagger


class FoilDataModule(PhotoDataModule[Pairs]):
    def __init__(
        self,
        train: Path,
        test: Path,
        images: Path,
        sugarcrepe: Path | None = None,
        hold_out: Annotated[float, Field(gt=0, lt=0.5)] = 0.15,
        unseen_words: Annotated[float, Field(ge=0, lt=1)] = 0.0,
        max_photos: PositiveInt | None = None,
        tagger: Tagger = "en_core_web_sm",
        batch_size: PositiveInt = 16,
        seed: int = 0,
    ) -> None:
        super().__init__(batch_size, seed)
        check_tagger(tagger)
        self.train_file, self.test_file, self.images, self.sugarcrepe = train, test, images, sugarcrepe
        self.hold_out, self.unseen_words, self.max_photos, self.tagger = hold_out, unseen_words, max_photos, tagger

    @property
    def is_public(self) -> bool:  # type: ignore[override]
        return all(re.fullmatch(r"(COCO_[a-z]+2014_)?\d{12}\.jpg", item.photo.name) for item in self.test)

    @cached_property
    def _training(self) -> list[Pairs]:
        return self._read(self.train_file)

    def _read(self, path: Path) -> list[Pairs]:
        return sorted(read_foil(path, self.images), key=lambda item: digest(item.photo.name))[: self.max_photos]

    @cached_property
    def swap_words(self) -> list[str]:
        """All that the training file swaps: the words from which a correction is chosen."""
        pairs = (pair for item in self._training for pair in item.pairs)
        return sorted({word.lower() for pair in pairs for word in (pair.foil_word, pair.target_word)})

    @cached_property
    def unseen(self) -> set[str]:
        """The swap words that training never sees swapped. Each seed has its own."""
        if not self.unseen_words:
            return set()
        shuffled = sorted(self.swap_words, key=lambda word: seed_from(self.seed, word))
        return set(shuffled[: round(self.unseen_words * len(shuffled))])

    def read(self, split: str) -> list[Pairs]:
        if split == "test":
            items = self._read(self.test_file)
            items += read_sugarcrepe(self.sugarcrepe, self.images) if self.sugarcrepe and not self.unseen else []
        else:
            cut = max(1, round(self.hold_out * len(self._training)))
            items = self._training[:cut] if split == "dev" else self._training[cut:]
        photos: dict[Path, tuple[Pair, ...]] = {}
        for item in items:
            photos[item.photo] = (*photos.get(item.photo, ()), *(p for p in item.pairs if self._belongs(p, split)))
        return [Pairs(photo, pairs) for photo, pairs in photos.items() if pairs]

    def _belongs(self, pair: Pair, split: str) -> bool:
        if split == "test":
            return not self.unseen or pair.foil_word.lower() in self.unseen
        return self.unseen.isdisjoint({pair.foil_word.lower(), pair.target_word.lower()})

    def provenance(self) -> dict[str, Any]:
        if empty := [split for split in SPLITS if not getattr(self, split)]:
            raise InputError(f"The {empty[0]} split has no pairs. Add photos, or lower unseen_words.")
        return super().provenance()
