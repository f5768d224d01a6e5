"""One call of `teach` or `forget`: what it does to a predictor, and the lesson that it makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from typing_extensions import TypedDict

from fieldmark.evidence.lessons import Lesson, LessonLog, summarise_lesson
from fieldmark.evidence.predictor import Known, Predictor
from fieldmark.evidence.rows import Row
from fieldmark.io.tables.read import IN_MEMORY

P = TypeVar("P", bound=Predictor[Any])


class Taught(TypedDict):
    """The numbers, from 1, of the given rows that had each outcome. A row that changed nothing is in none."""

    added: list[int]
    corrected: list[int]
    forgotten: list[int]


@dataclass(frozen=True)
class Step:
    """A call that is not saved yet.

    Attributes:
        origin: What the history calls its source, if that is no file.
        confirms: Whether a stored row whose label is right is marked as taught.
        lesson: None if the call changed nothing.
        only_in_files: The identities of rows that the folder's files hold, though the model does not use them. Such
            are an FAQ's test rows, and rows whose lesson was undone after training.
        answers: What it teaches that no row carries, as in `Lesson`.
    """

    given: Sequence[Row]
    source: Path
    origin: str
    forgets: bool = False
    confirms: bool = False
    lesson: Lesson | None = None
    only_in_files: frozenset[str] = frozenset()
    answers: Mapping[str, str] = field(default_factory=dict)


def applied(predictor: P, step: Step) -> tuple[P, Step, Taught]:
    """The predictor after a step, the step with the lesson that it makes, and what became of its rows."""
    origin = step.origin if step.source == IN_MEMORY else str(step.source.absolute())
    changed, lesson, outcome = (_forgetting if step.forgets else _teaching)(predictor, step, origin)
    if not any(outcome.values()) and not step.answers:
        return predictor, replace(step, lesson=None), outcome
    changed.check(step.source)
    return changed, replace(step, lesson=replace(lesson, id=(step.lesson or lesson).id)), outcome


def _forgetting(predictor: P, step: Step, origin: str) -> tuple[P, Lesson, Taught]:
    present = {row.identity for row in predictor.rows} | step.only_in_files
    rows = {row.identity: row for row in step.given if row.identity in present}
    lesson = Lesson(summarise_lesson(origin, forgotten=len(rows)), is_final=True)
    outcome = Taught(added=[], corrected=[], forgotten=[row.row for row in rows.values()])
    return predictor.forget(lambda row: row.identity in rows), lesson, outcome


def _teaching(predictor: P, step: Step, origin: str) -> tuple[P, Lesson, Taught]:
    added, corrected, answers = predictor.difference(step.given, step.source, confirms=step.confirms)
    answers |= step.answers
    outcome = Taught(added=[row.row for row in added], corrected=sorted({row.row for row in corrected}), forgotten=[])
    last = max(row.row for row in predictor.rows)
    added = [replace(row, row=number) for number, row in enumerate(added, last + 1)]
    is_encoded = step.lesson and step.lesson.metric == predictor.metric_digest
    known: Known = dict(step.lesson.vectors) if step.lesson and is_encoded else {}
    changed = predictor.teach(added + corrected, answers, known)
    known = {name: known[name] for name in known.keys() & changed.vector_names()}
    saved = {row.identity: replace(row, file="", taught=False, original=None).saved() for row in added + corrected}
    summary = summarise_lesson(origin, added=len(added), corrected=len(corrected))
    return changed, Lesson(summary, saved, answers, known, predictor.metric_digest), outcome


def write_forgetting(log: LessonLog, gone: Sequence[Row], left: Predictor[Any], lessons: Sequence[Lesson]) -> None:
    """Take rows out of the log's `lessons`, with whatever the model that is `left` no longer needs."""
    answers = left.answer_names({name for lesson in lessons for name in lesson.answers})
    log.forget((row.identity for row in gone), {row.label for row in left.rows}, answers, left.vector_names())
