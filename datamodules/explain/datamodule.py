"""The DataModules of the explanation experiments. Their arguments are described in experiments/explain/_base.yaml."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from datamodules.explain import drawn
from datamodules.explain.chunker import Chunker, Phrases
from datamodules.explain.cub import Cub, Labels
from datamodules.explain.drafting import draft_lexicon
from datamodules.explain.examples import Example, hold_out, read_examples
from datamodules.io.errors import InputError
from datamodules.io.files import digest
from datamodules.photo_data import PhotoDataModule, item_key
from datamodules.text.lexicon import BUILT_IN, Lexicon
from datamodules.text.tagger import Tagger, check_tagger

Share = Annotated[float, Field(gt=0, lt=0.5)]


class ExplainData(PhotoDataModule[Example]):
    def __init__(self, subject: str, lexicon: Path | None, tagger: Tagger, batch_size: int, seed: int) -> None:
        super().__init__(batch_size, seed)
        check_tagger(tagger)
        self.subject, self.lexicon_file, self.tagger = subject, lexicon, tagger

    def attribute_labels(self, examples: Sequence[Example]) -> dict[Path, Labels]:
        return {}

    @cached_property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.train})

    @cached_property
    def lexicon(self) -> Lexicon:
        given = Lexicon.load(self.subject, self.lexicon_file)
        captions = [caption for example in self.train for caption in example.captions]
        return given if self.lexicon_file else draft_lexicon(given, captions, self.tagger)

    def chunked(self, examples: Sequence[Example], chunker: Chunker | None = None) -> list[list[Phrases]]:
        """For each example, the phrases of each caption."""
        found = iter((chunker or Chunker(self.lexicon, self.tagger))([c for each in examples for c in each.captions]))
        return [[next(found) for _ in example.captions] for example in examples]

    def provenance(self) -> dict[str, Any]:
        if len(self.classes) < 2:
            raise InputError(f"All training photos are of one class, '{self.classes[0]}'. At least two are needed.")
        for split, examples in (("dev", self.dev), ("test", self.test)):
            if not examples:
                raise InputError(f"There are too few photos to cut a {split} split. Give each class at least three.")
            if unknown := sorted({example.label for example in examples} - set(self.classes)):
                raise InputError(f"The {split} split has the class '{unknown[0]}', which no training photo has.")
        if not any(
            phrases for captions in self.chunked(self.train[:: 1 + len(self.train) // 20]) for phrases in captions
        ):
            raise InputError("The captions have no phrases such as 'red petals'. Describe parts, or add data.lexicon.")
        return super().provenance() | {"lexicon": digest(self.lexicon.model_dump())}


class ExplainDataModule(ExplainData):
    def __init__(
        self,
        train: Path,
        subject: str,
        dev: Path | None = None,
        test: Path | None = None,
        columns: dict[str, str | None] | None = None,
        lexicon: Path | None = None,
        tagger: Tagger = "en_core_web_sm",
        hold_out: Share = 0.15,
        batch_size: PositiveInt = 16,
        seed: int = 0,
    ) -> None:
        super().__init__(subject, lexicon, tagger, batch_size, seed)
        self.files, self.columns, self.hold_out = {"train": train, "dev": dev, "test": test}, columns, hold_out

    def read(self, split: str) -> list[Example]:
        if split != "train" and (path := self.files[split]):
            return read_examples(path, self.columns)
        return self._cut[split]

    @cached_property
    def _cut(self) -> dict[str, list[Example]]:
        absent = [split for split, path in self.files.items() if not path]
        return hold_out(read_examples(self.files["train"] or Path(), self.columns), absent, self.hold_out)


class CubDataModule(ExplainData):
    def __init__(
        self,
        root: Path,
        lexicon: Path | None = None,
        tagger: Tagger = "en_core_web_sm",
        hold_out: Share = 0.15,
        batch_size: PositiveInt = 16,
        seed: int = 0,
    ) -> None:
        super().__init__("bird", lexicon or BUILT_IN / "birds.yaml", tagger, batch_size, seed)
        self.root, self.hold_out = root, hold_out

    @cached_property
    def cub(self) -> Cub:
        return Cub(self.root)

    def read(self, split: str) -> list[Example]:
        return self.cub.examples(training=False) if split == "test" else self._cut[split]

    @cached_property
    def _cut(self) -> dict[str, list[Example]]:
        return hold_out(self.cub.examples(training=True), ["dev"], self.hold_out)

    def attribute_labels(self, examples: Sequence[Example]) -> dict[Path, Labels]:
        return self.cub.attribute_labels({example.photo for example in examples})


class DrawnBirdsDataModule(CubDataModule):
    """Draws its birds into `root`, unless they are there."""

    @property
    def is_public(self) -> bool:
        """`root` may hold a user's own photos, so each must be one that was drawn there."""
        return drawn.drawn_keys(self.root).issuperset(map(item_key, self.train + self.dev + self.test))

    @cached_property
    def cub(self) -> Cub:
        drawn.draw_birds(self.root)
        return Cub(self.root)
