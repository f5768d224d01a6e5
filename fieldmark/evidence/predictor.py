"""What every task's trained model does alike: teaching, forgetting, replaying lessons, and saving."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from fieldmark.encoders.own import NoVector
from fieldmark.encoders.reading import UNREADABLE
from fieldmark.evidence.core import Evidence, Rows
from fieldmark.evidence.lessons import History
from fieldmark.evidence.neighbours import nearest
from fieldmark.evidence.rows import R, Record, letters_of
from fieldmark.evidence.stored import TRAIN, Stored
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError

T = TypeVar("T")
Known = dict[str, np.ndarray]  # vectors by name. Whatever is encoded is added to it


NEAR = 0.2  # a stored vector within this share of a new one's length may differ from it only by rounding
TWINS = 3  # the nearest stored rows, among which a new row's twin is looked for


class Encodings(NamedTuple):
    vectors: np.ndarray  # (rows, width), as the evidence holds them
    unreadable: np.ndarray  # (rows,): whether the encoder could not read it, so that its vector means nothing


class Difference(NamedTuple, Generic[R]):
    """What some given rows would change. A row that the evidence has already, with that label, is in neither list."""

    added: list[R]
    corrected: list[R]
    answers: dict[str, str]  # as in `Lesson`


@dataclass(frozen=True, eq=False)
class Predictor(ABC, Generic[R]):
    """A task supplies its rows, its encoder and its metric. It never changes, so threads can share it.

    Attributes:
        settings: What model.json holds.
        held_out: Splits that are kept beside the evidence and do not vote. Lessons change their rows too.
    """

    ROW: ClassVar[type[Any]]

    settings: dict[str, Any]
    evidence: Evidence[R]
    held_out: Mapping[str, Rows[R]]

    @abstractmethod
    def encodings(self, rows: Sequence[R]) -> Encodings: ...

    @property
    @abstractmethod
    def weights(self) -> Arrays:
        """The trained weights, which no lesson changes."""

    @abstractmethod
    def check(self, source: object) -> None:
        """Refuse the change that `source` made, if it leaves nothing to decide between."""

    @abstractmethod
    def changed_since(self, before: Self) -> list[Record]:
        """The decisions on the model's own rows that differ from those of `before`."""

    @abstractmethod
    def suspects(self) -> list[Record]:
        """The evidence's rows as `audit` judges them, the most suspect first. It may take seconds."""

    @abstractmethod
    def prepare(self) -> None:
        """Build what the first decision would otherwise wait for."""

    @property
    def splits(self) -> dict[str, Rows[R]]:
        return {TRAIN: self.evidence, **self.held_out}

    @property
    def rows(self) -> list[R]:
        """Those of every split."""
        return [row for split in self.splits.values() for row in split.rows]

    @cached_property
    def metric_digest(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for _, array in sorted(self.weights.items()))).hexdigest()[:32]

    def vector_names(self) -> set[str]:
        """The names under which `Known` has the vectors that the model still needs."""
        return {row.identity for row in self.evidence.rows}

    def answer_names(self, answers: Collection[str]) -> Collection[object]:
        """The names, among those of a history's `answers`, under which the model still needs one."""
        return {row.label for row in self.rows}

    def encode(self, rows: Sequence[R]) -> np.ndarray:
        return self.encodings(rows).vectors

    def as_lesson(self, given: Sequence[R], source: object, known: Known, *, new_labels: bool) -> list[R]:
        """The rows as they will be taught. A row is refused if the model could not follow it.

        A row that differs from a stored one only by what the encoder ignores, such as an accent, stands for that one.
        """
        twins = self._twins(given, source, known)
        rows = []
        for row in given:
            twin = twins.get(row.identity)
            is_respelt = twin and letters_of(twin) == letters_of(row)
            rows.append(replace(row, **{name: getattr(twin, name) for name in row.TEXTS}) if is_respelt else row)
        rows = self._labelled(rows, source, new_labels=new_labels)
        labels = {row.identity: row.label for row in (*twins.values(), *rows)}
        for row in rows:
            twin = twins.get(row.identity)
            if twin and labels[twin.identity] != row.label and not (row.identity + twin.identity).isascii():
                raise InputError(
                    f"{source}, row {row.row}: the encoder cannot tell this {row.NOUN} from the model's row "
                    f"{twin.row}, which has another label.\nThey differ only in characters that it lacks. "
                    "Reword one, or correct that row."
                )
        return rows

    def difference(self, given: Sequence[R], source: object, *, confirms: bool = False) -> Difference[R]:
        """`source` names the rows in an error. With `confirms`, any stored row that is not taught yet is corrected."""
        rows: dict[str, R] = {}
        for row in given:
            if (first := rows.setdefault(row.identity, row)).label != row.label:
                raise InputError(f"{source}: rows {first.row} and {row.row} give one {row.NOUN} two labels. Keep one.")
        copies = [row for row in self.evidence.rows if row.identity in rows]
        present = {row.identity for row in copies}
        wrong = {row.identity for row in copies if self._differs(row, rows[row.identity])}
        wrong |= {row.identity for row in copies if confirms and not row.taught}
        added = [row for identity, row in rows.items() if identity not in present]
        return Difference(added, [row for identity, row in rows.items() if identity in wrong], {})

    def teach(self, rows: Sequence[R], answers: Mapping[str, str], known: Known) -> Self:
        """Add each row, or give its label to the copies that are there."""
        encode = partial(remembered, known, lambda row: row.identity, self.encode)
        held_out = {name: split.relabel(rows) for name, split in self.held_out.items()}
        return replace(self, evidence=self.evidence.teach(rows, encode), held_out=held_out)

    def forget(self, is_forgotten: Callable[[R], bool]) -> Self:
        """Remove those rows from every split, with their vectors."""
        kept = {name: np.array([not is_forgotten(row) for row in split.rows]) for name, split in self.splits.items()}
        held_out = {name: split.keep(kept[name]) for name, split in self.held_out.items()}
        return replace(self._keep(kept[TRAIN]), held_out=held_out)

    def after(self, history: History, known: Known | None = None) -> Self:
        """The model with exactly these lessons. Lessons that it was trained or saved with are taken out first.

        `known` takes the place of the history's vectors, and gets those that had to be encoded.
        """
        if not history.lessons and not any(row.taught or row.original for row in self.rows):
            return self
        held_out = {name: _as_in_the_file(split) for name, split in self.held_out.items()}
        model = replace(self, evidence=_as_in_the_file(self.evidence), held_out=held_out)
        # A row that is still marked as taught is in no file, so only a lesson keeps it.
        model = model.forget(
            lambda row: history.has_forgotten(row) or (row.taught and row.identity not in history.identities)
        )
        known = history.vectors(self.metric_digest) if known is None else known
        taught = self.ROW.replayed(history.taught(self.ROW), model.evidence.rows, history.answers)
        return model.teach(taught, history.answers, known)

    def stored(self) -> Stored:
        rows = {name: [row.saved() for row in split.rows] for name, split in self.splits.items()}
        arrays = {f"vectors.{name}": split.vectors for name, split in self.splits.items()}
        if self.evidence.addresses is not None:
            arrays["addresses"] = self.evidence.addresses
        return Stored(self.settings, rows, arrays | {f"weights.{name}": own for name, own in self.weights.items()})

    def _twins(self, given: Sequence[R], source: object, known: Known) -> dict[str, R]:
        """By a new row's identity, the stored row that has the same vector. The new rows' vectors become `known`."""
        stored = self.evidence
        present = {row.identity for row in stored.rows}
        if not (new := list({row.identity: row for row in given if row.identity not in present}.values())):
            return {}
        vectors, unreadable = self.encodings(new)
        if unreadable.any():
            raise InputError(f"{source}, row {new[unreadable.argmax()].row}: {UNREADABLE}")
        known.update(zip((row.identity for row in new), vectors, strict=True))
        near = [
            (row, stored.rows[place])
            for row, vector, hits in zip(new, vectors, nearest(vectors, stored.vectors, TWINS), strict=True)
            for place, _ in hits
            if np.linalg.norm(stored.vectors[place] - vector) <= NEAR * np.linalg.norm(vector)
        ]
        if not near:
            return {}
        try:  # both again, since the stored one may have been encoded on another device
            ours, theirs = np.split(self.encode([pair[side] for side in (0, 1) for pair in near]), 2)
        except NoVector:
            return {}
        is_same = np.linalg.norm(ours - theirs, axis=1) <= 1e-4 * np.linalg.norm(ours, axis=1)
        return {row.identity: twin for row, twin in reversed(list(compress(near, is_same)))}

    def _labelled(self, rows: list[R], source: object, *, new_labels: bool) -> list[R]:
        """A lesson's rows, with their labels as the model has them."""
        return rows

    def _differs(self, stored: R, given: R) -> bool:
        return bool(stored.label != given.label)

    def _keep(self, kept: np.ndarray) -> Self:
        """With only these rows of the evidence."""
        return replace(self, evidence=self.evidence.keep(kept))


def remembered(
    known: Known, name_of: Callable[[T], str], encode: Callable[[Sequence[T]], np.ndarray], items: Sequence[T]
) -> np.ndarray:
    """The items' vectors. Only those that are not `known` are encoded. There must be at least one item."""
    if new := {name_of(item): item for item in items if name_of(item) not in known}:
        known.update(zip(new, encode(list(new.values())), strict=True))
    return np.stack([known[name_of(item)] for item in items])


Split = TypeVar("Split", bound=Rows[Any])


def _as_in_the_file(split: Split) -> Split:
    return replace(split, rows=[row.original or row for row in split.rows])
