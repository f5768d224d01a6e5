"""Taking forgotten rows out of what a folder stores beside its lessons: models, and a run's test predictions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fieldmark.evidence.lessons import History
from fieldmark.evidence.predictor import Predictor
from fieldmark.evidence.rows import Record, Row
from fieldmark.evidence.stored import Stored


@dataclass(frozen=True)
class Eraser:
    """`trained` is the model as it is stored, and `read` gives the predictor of any stored model of its kind."""

    history: History
    trained: Predictor[Any]
    read: Callable[[Stored], Predictor[Any]]

    def from_model(self, stored: Stored) -> Stored | None:
        """None if the model has no forgotten row."""
        model = self.read(stored)
        return model.forget(self.history.has_forgotten).stored() if has_forgotten_rows(model, self.history) else None

    def from_predictions(self, records: Iterable[Record]) -> Iterator[Record]:
        """A forgotten voter leaves its record's lists. A record that quotes forgotten text elsewhere goes whole."""
        for record in records:
            kept = self._without_quotes(record)
            if not self._is_quoted_in(kept) and not self.history.has_forgotten(asked_row(self.trained.ROW, record)):
                yield kept

    @cached_property
    def _texts(self) -> set[str]:
        """The questions, answers and labels that only forgotten rows have."""
        forgotten: set[str] = set()
        kept: set[str] = set()
        for row in self.trained.rows:
            texts = forgotten if self.history.has_forgotten(row) else kept
            texts.update(text for text in row.saved().values() if isinstance(text, str))
        return forgotten - kept

    def _without_quotes(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._without_quotes(each) for each in value if not self._is_quoted_in(each)]
        return {name: self._without_quotes(each) for name, each in value.items()} if isinstance(value, dict) else value

    def _is_quoted_in(self, value: object) -> bool:
        if isinstance(value, dict):
            return any(map(self._is_quoted_in, value.values()))
        return isinstance(value, str) and value in self._texts


def has_forgotten_rows(model: Predictor[Any], history: History) -> bool:
    return bool(history.forgotten) and any(map(history.has_forgotten, model.rows))


def asked_row(kind: type[Row], record: Record) -> Row:
    """The test row that a prediction is for, without its label."""
    return kind.from_saved({name: record[name] for name in ("row", *kind.TEXTS)})
