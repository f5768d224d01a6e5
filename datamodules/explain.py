"""The DataModules of the explanation model: photos, each with a class and captions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from lightning.pytorch.utilities import rank_zero_only
from pydantic import Field, PositiveInt

from fieldmark.evidence.lessons import History
from fieldmark.explain import drawn
from fieldmark.explain.cub import AttributeLabels, Cub
from fieldmark.explain.examples import Example, chunk_captions, hold_out, read_examples, weaknesses
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.labelled_photos import split_folders
from fieldmark.io.photos import check_photos, photo_key
from fieldmark.photos.batches import SPLITS, item_key
from fieldmark.regions.rows import PhotoRow
from fieldmark.runs.model_folder import ModelFolder
from fieldmark.text.attribute_phrases import Chunker, draft_lexicon, words_of
from fieldmark.text.english import singular
from fieldmark.text.lexicon import BUILT_IN, Lexicon
from fieldmark.text.tagger import Tagger, check_tagger

from .photos import PhotoDataModule

log = logging.getLogger(__name__)

DEFAULTS = defaults("explain/_base", "data")
CHECKED_PHOTOS = 20  # whose captions are searched for a phrase before training

HoldOutFraction = Annotated[float, Field(gt=0, lt=0.5)]


class BaseExplainDataModule(PhotoDataModule[Example]):
    """What follows from the splits, wherever `read` finds them: the classes, the lexicon and the phrases."""

    def __init__(
        self,
        subject: str | None,
        lexicon: str | Path | None,
        tagger: Tagger,
        batch_size: int,
        seed: int,
        lessons: str | Path | None,
    ) -> None:
        super().__init__(batch_size, seed)
        if subject:
            check_tagger(tagger)
        self.subject, self.tagger, self.lessons = subject or "", tagger, lessons
        self.lexicon_file = _optional_path(lexicon)
        self.parts: Sequence[str] = ()  # to be described where captions are missing; by default they are proposed

    @cached_property
    def history(self) -> History:
        return ModelFolder.open(self.lessons, "regions").history_for_training() if self.lessons else History()

    @property
    def evidence(self) -> list[Example]:
        """The photos that vote. Only the words need a dev split."""
        return self.train + self.dev

    def _unseen(self, split: str, *earlier: str) -> list[Example]:
        """A taught photo is evidence, and so no test. A class that was forgotten cannot be tested."""
        examples = super()._unseen(split, *earlier)
        if self.history.forgotten and (gone := {each.label for each in examples} - self._known_classes):
            rank_zero_only(log.warning)(
                f"No training photo of {', '.join(sorted(gone))} is left, so its {split} photos are left out."
            )
            examples = [each for each in examples if each.label not in gone]
        taught = self.history.identities if split == "test" else ()
        return [each for each in examples if photo_key(each.photo) not in taught] if taught else examples

    @property
    def _known_classes(self) -> set[str]:
        """Words are trained on the files alone, and so know no class that was taught."""
        return {*self.classes, *(row.label for row in self.history.taught(PhotoRow) if not self.subject)}

    def _without_forgotten(self, examples: Sequence[Example]) -> list[Example]:
        if not self.history.forgotten:
            return list(examples)
        return [each for each in examples if not self.history.has_forgotten(PhotoRow(0, photo_key(each.photo)))]

    def add_captions(
        self, captions: Mapping[str, Sequence[str]], parts: Sequence[str], splits: Sequence[str] = SPLITS
    ) -> None:
        """Give a model's `captions`, which describe `parts`, to the photos that have none. They go by `photo_key`."""

        def captioned(example: Example) -> Example:
            written = () if example.captions else tuple(captions.get(photo_key(example.photo), ()))
            return replace(example, captions=written, model_labelled=True) if written else example

        for split in splits:
            if (examples := list(map(captioned, getattr(self, split)))) != getattr(self, split):
                setattr(self, split, examples)
                self.parts = parts
                for derived in ("train_captions", "lexicon", "chunker"):
                    vars(self).pop(derived, None)

    def by_source(self) -> dict[str, list[Example]]:
        """The examples, under the name of the argument that they came from: "train", "dev" or "test"."""
        return {"train": self.train + self.dev, "test": self.test}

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
        given = given.plus({"parts": {singular(part): [] for part in self.parts if part not in given.part_names}})
        return given if self.lexicon_file else draft_lexicon(given, self.train_captions, self.tagger)

    @cached_property
    def chunker(self) -> Chunker:
        return Chunker(self.lexicon, self.tagger)

    def check(self) -> None:
        if len(self.classes) < 2:
            raise InputError(f"All training photos are of one class, '{self.classes[0]}'. At least two are needed.")
        for split, examples in (("dev", self.dev), ("test", self.test)):
            if self.subject and not examples:
                raise InputError(f"There are too few photos to cut a {split} split. Give each class at least three.")
            if unknown := sorted({example.label for example in examples} - self._known_classes):
                raise InputError(f"The {split} split has the class '{unknown[0]}', which no training photo has.")
        check_photos([example.photo for example in self.evidence + self.test])
        captioned = [example for example in self.train if example.captions]
        if not self.subject:
            if self.parts or self.lexicon_file:
                raise InputError(
                    "data.parts and data.lexicon are for words. Add what the photos show: data.subject=leaf."
                )
            if captioned:
                rank_zero_only(log.warning)(
                    "To learn words from the captions, add what the photos show: data.subject=leaf."
                )
            return
        sample = chunk_captions(captioned[:: 1 + len(captioned) // CHECKED_PHOTOS], self.chunker)
        if captioned and not any(phrases for captions in sample for phrases in captions):
            raise InputError("The captions have no phrases such as 'red petals'. Describe parts, or add data.lexicon.")
        for weakness in weaknesses(self.train, self.test):
            rank_zero_only(log.warning)(weakness)

    def provenance(self) -> dict[str, Any]:
        parts = {"parts": list(self.parts)} if self.parts else {}
        lessons = {"lessons": self.history.revision} if self.lessons else {}
        read = super().provenance() | lessons
        return read | {"lexicon": digest(self.lexicon.model_dump())} | parts if self.subject else read

    @property
    def is_public(self) -> bool:
        return not self.lessons and super().is_public


class ExplainDataModule(BaseExplainDataModule):
    """Your own classes, from class folders or from a table of image, class and, where there is one, caption.

    Args:
        train: A folder with a folder of photos for each class; a folder of such folders, named train, val and test; or
            a table, where a photo's path is relative to the table, and a photo with several captions has several rows.
        subject: What the photos show, as one word: "flower". Only words need one.
        dev: A folder or a table like `train`. For words, a split without one is cut from `train`, by class.
        test: Likewise.
        columns: The names of the `image`, `class` and `caption` columns, where they are not usual ones.
        lexicon: A YAML file of parts and attributes. Without one, it is drafted from the training captions.
        tagger: The spaCy model for words that the lexicon lacks; or "lexicon", which leaves them out.
        hold_out: The fraction of each class in a split that is cut from `train`.
        batch_size: Photos in a training batch, on each device, with all their captions.
        seed: Of the order of the batches, and of the sentences that are sampled for measuring.
        parts: Those that a run describes in photos with no caption. Without any, it proposes its own.
        lessons: A run, an export or a saved model. Its taught photos vote, and its forgotten ones are left out.
    """

    def __init__(
        self,
        train: str | Path,
        subject: str | None = None,
        dev: str | Path | None = None,
        test: str | Path | None = None,
        columns: dict[str, str | None] | None = None,
        lexicon: str | Path | None = DEFAULTS["lexicon"],
        tagger: Tagger = DEFAULTS["tagger"],
        hold_out: HoldOutFraction = DEFAULTS["hold_out"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
        parts: Sequence[str] | None = None,
        lessons: str | Path | None = None,
    ) -> None:
        super().__init__(subject, lexicon, tagger, batch_size, seed, lessons)
        given = Path(train).expanduser()
        inside = split_folders(given) if given.is_dir() else {}
        self.train_file = inside.get("train", given)
        self.files = {
            "dev": _optional_path(dev) or inside.get("dev"),
            "test": _optional_path(test) or inside.get("test"),
        }
        self.columns, self.hold_out = columns, hold_out
        self.parts = _checked_parts(parts or ())

    def by_source(self) -> dict[str, list[Example]]:
        sources: dict[str, list[Example]] = {}
        for split in SPLITS:
            sources.setdefault(split if self.files.get(split) else "train", []).extend(getattr(self, split))
        return sources

    def read(self, split: str) -> list[Example]:
        if path := self.files.get(split):
            return self._without_forgotten(read_examples(path, self.columns))
        return self._without_forgotten(self._cut_from_train.get(split, []))

    @cached_property
    def _cut_from_train(self) -> dict[str, list[Example]]:
        without_file = [split for split, path in self.files.items() if self.subject and not path]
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
        species: Keep only the first so many.
        test_photos: Test on a random sample of so many.
        captions: False hides those of the training and dev photos. The test photos' still judge.
        parts: Those that a run then describes. Without any, it proposes its own.
        lessons: A run, an export or a saved model. Its taught photos vote, and its forgotten ones are left out.
        words: With False it serves only the vote of regions, and no caption is read.
    """

    def __init__(
        self,
        root: str | Path,
        lexicon: str | Path | None = DEFAULTS["lexicon"],
        tagger: Tagger = DEFAULTS["tagger"],
        hold_out: HoldOutFraction = DEFAULTS["hold_out"],
        batch_size: PositiveInt = DEFAULTS["batch_size"],
        seed: int = DEFAULTS["seed"],
        species: PositiveInt | None = None,
        test_photos: PositiveInt | None = None,
        captions: bool = True,
        parts: Sequence[str] | None = None,
        lessons: str | Path | None = None,
        words: bool = True,
    ) -> None:
        super().__init__(
            "bird" if words else None,
            lexicon or (BUILT_IN / "birds.yaml" if words else None),
            tagger,
            batch_size,
            seed,
            lessons,
        )
        self.root = Path(root).expanduser()
        self.hold_out, self.species, self.with_captions = hold_out, species, captions
        self.test_photos, self.parts = test_photos, _checked_parts(parts or ())

    @cached_property
    def cub(self) -> Cub:
        return Cub(self.root)

    def read(self, split: str) -> list[Example]:
        if split != "test":
            return self._without_forgotten(self._cut_from_train[split])
        examples = self._without_forgotten(
            self.cub.examples(training=False, species=self.species, with_captions=bool(self.subject))
        )
        if self.test_photos:
            return sorted(examples, key=lambda example: photo_key(example.photo))[: self.test_photos]
        return examples

    @cached_property
    def _cut_from_train(self) -> dict[str, list[Example]]:
        examples = self.cub.examples(
            training=True, species=self.species, with_captions=bool(self.subject) and self.with_captions
        )
        return hold_out(examples, ["dev"], self.hold_out)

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
        return not self.lessons and drawn.drawn_keys(self.root).issuperset(map(item_key, examples))


def _optional_path(name: str | Path | None) -> Path | None:
    return Path(name).expanduser() if name else None


def _checked_parts(parts: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(" ".join(part.lower().split()) for part in parts))
    for name in names:
        if not name or " ".join(words_of(name)) != name:
            raise InputError(f"data.parts: '{name}' is not a part's name. Use plain words, as in [petals,centre].")
    return names
