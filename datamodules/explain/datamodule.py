"""The DataModules of the explanation model: photos, each with a class and captions."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from datamodules.explain import drawn
from datamodules.explain.chunker import Chunker
from datamodules.explain.cub import AttributeLabels, Cub
from datamodules.explain.drafting import draft_lexicon
from datamodules.explain.examples import Example, chunk_captions, hold_out, read_examples
from datamodules.io.defaults import defaults
from datamodules.io.errors import InputError
from datamodules.io.files import digest
from datamodules.photo_data import PhotoDataModule, item_key
from datamodules.text.lexicon import BUILT_IN, Lexicon
from datamodules.text.tagger import Tagger, check_tagger

DEFAULTS = defaults("explain/_base", "data")
CHECKED_PHOTOS = 20  # whose captions are searched for a phrase before training

HoldOutFraction = Annotated[float, Field(gt=0, lt=0.5)]


class BaseExplainDataModule(PhotoDataModule[Example]):
    """What follows from the splits, wherever `read` finds them: the classes, the lexicon and the phrases."""

    def __init__(self, subject: str, lexicon: str | Path | None, tagger: Tagger, batch_size: int, seed: int) -> None:
        super().__init__(batch_size, seed)
        check_tagger(tagger)
        self.subject, self.tagger = subject, tagger
        self.lexicon_file = _optional_path(lexicon)

    def attribute_labels(self, examples: Sequence[Example]) -> dict[Path, AttributeLabels]:
        """Which attributes each photo is known to have or to lack, where the data set says. Only judging uses it."""
        return {}

    @cached_property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.train})

    @cached_property
    def train_captions(self) -> list[str]:
        return [caption for example in self.train for caption in example.captions]

    @cached_property
    def lexicon(self) -> Lexicon:
        given = Lexicon.load(self.subject, self.lexicon_file)
        return given if self.lexicon_file else draft_lexicon(given, self.train_captions, self.tagger)

    @cached_property
    def chunker(self) -> Chunker:
        return Chunker(self.lexicon, self.tagger)

    def check(self) -> None:
        if len(self.classes) < 2:
            raise InputError(f"All training photos are of one class, '{self.classes[0]}'. At least two are needed.")
        for split, examples in (("dev", self.dev), ("test", self.test)):
            if not examples:
                raise InputError(f"There are too few photos to cut a {split} split. Give each class at least three.")
            if unknown := sorted({example.label for example in examples} - set(self.classes)):
                raise InputError(f"The {split} split has the class '{unknown[0]}', which no training photo has.")
        sample = self.train[:: 1 + len(self.train) // CHECKED_PHOTOS]
        if not any(phrases for captions in chunk_captions(sample, self.chunker) for phrases in captions):
            raise InputError("The captions have no phrases such as 'red petals'. Describe parts, or add data.lexicon.")

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"lexicon": digest(self.lexicon.model_dump())}


class ExplainDataModule(BaseExplainDataModule):
    """Your own classes, from a table of image, class and caption. A photo with several captions has several rows.

    Args:
        train: The table. A photo's path is relative to it.
        subject: What the photos show, as one word: "flower".
        dev: A table like `train`. Without one, the split is cut from `train`, by class.
        test: Likewise.
        columns: The names of the `image`, `class` and `caption` columns, where they are not usual ones.
        lexicon: A YAML file of parts and attributes. Without one, it is drafted from the training captions.
        tagger: The spaCy model for words that the lexicon lacks; or "lexicon", which leaves them out.
        hold_out: The fraction of each class in a split that is cut from `train`.
        batch_size: Photos in a training batch, on each device, with all their captions.
        seed: Of the order of the batches, and of the sentences that are sampled for measuring.
    """

    def __init__(
        self,
        train: str | Path,
        subject: str,
        dev: str | Path | None = None,
        test: str | Path | None = None,
        columns: dict[str, str | None] | None = None,
        lexicon: str | Path | None = DEFAULTS["lexicon"],
        tagger: Tagger = DEFAULTS["tagger"],
        hold_out: HoldOutFraction = DEFAULTS["hold_out"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
    ) -> None:
        super().__init__(subject, lexicon, tagger, batch_size, seed)
        self.train_file = Path(train).expanduser()
        self.files = {"dev": _optional_path(dev), "test": _optional_path(test)}
        self.columns, self.hold_out = columns, hold_out

    def read(self, split: str) -> list[Example]:
        if path := self.files.get(split):
            return read_examples(path, self.columns)
        return self._cut_from_train[split]

    @cached_property
    def _cut_from_train(self) -> dict[str, list[Example]]:
        without_file = [split for split, path in self.files.items() if not path]
        return hold_out(read_examples(self.train_file, self.columns), without_file, self.hold_out)


class CubDataModule(BaseExplainDataModule):
    """CUB-200-2011 in its official layout, whole or in part, with Reed et al.'s captions. Dev is cut from train.

    Args:
        root: `CUB_200_2011`, or the folder that holds it and the captions.
        lexicon: A YAML file of parts and attributes. Without one, the built-in lexicon of birds.
        tagger: The spaCy model for words that the lexicon lacks; or "lexicon", which leaves them out.
        hold_out: The fraction of each class's training photos that goes to dev.
        batch_size: Photos in a training batch, on each device, with all their captions.
        seed: Of the order of the batches, and of the sentences that are sampled for measuring.
    """

    def __init__(
        self,
        root: str | Path,
        lexicon: str | Path | None = DEFAULTS["lexicon"],
        tagger: Tagger = DEFAULTS["tagger"],
        hold_out: HoldOutFraction = DEFAULTS["hold_out"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
    ) -> None:
        super().__init__("bird", lexicon or BUILT_IN / "birds.yaml", tagger, batch_size, seed)
        self.root = Path(root).expanduser()
        self.hold_out = hold_out

    @cached_property
    def cub(self) -> Cub:
        return Cub(self.root)

    def read(self, split: str) -> list[Example]:
        return self.cub.examples(training=False) if split == "test" else self._cut_from_train[split]

    @cached_property
    def _cut_from_train(self) -> dict[str, list[Example]]:
        return hold_out(self.cub.examples(training=True), ["dev"], self.hold_out)

    def attribute_labels(self, examples: Sequence[Example]) -> dict[Path, AttributeLabels]:
        return self.cub.attribute_labels({example.photo for example in examples})


class DrawnBirdsDataModule(CubDataModule):
    """Draws its birds into `root`, unless they are there."""

    @cached_property
    def cub(self) -> Cub:
        drawn.draw_birds(self.root)
        return Cub(self.root)

    @property
    def is_public(self) -> bool:
        """`root` may hold a user's own photos, so each must be one that was drawn there."""
        examples = self.train + self.dev + self.test
        return drawn.drawn_keys(self.root).issuperset(map(item_key, examples))


def _optional_path(name: str | Path | None) -> Path | None:
    return Path(name).expanduser() if name else None
