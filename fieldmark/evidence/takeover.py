"""Giving a new model the lessons of the one that it replaces, with what that one undid and forgot.

Lessons are matched by their ids. So a model that was exported or trained from the old one gets only the later ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fieldmark.evidence.lessons import History, Lesson, LessonLog
from fieldmark.evidence.predictor import Predictor
from fieldmark.evidence.rows import Row
from fieldmark.evidence.steps import write_forgetting


def lacks_lessons(new: History, old: History) -> bool:
    return bool(_lacking(new, old)) or any(lesson.id in old.undone for lesson in new.lessons)


def write_takeover(log: LessonLog, new: History, old: History, trained: Predictor[Any], in_files: Sequence[Row]) -> int:
    """Returns how many lessons were added. `log` holds the history `new`, of the model `trained`.

    `in_files` are all the rows that the model's folder quotes.
    """
    kind, lacking = trained.ROW, _lacking(new, old)
    if _forgets(_lacking(old, new)):  # the new model has forgotten rows that the old one still has
        lacking = [_without_forgotten(lesson, new, kind) for lesson in lacking]
    gone = list(filter(old.has_forgotten, [*in_files, *new.taught(kind)])) if _forgets(lacking) else []
    history = new.without(old.undone)
    history = replace(history, lessons=[*history.lessons, *lacking])
    known = history.vectors(trained.metric_digest)
    identities = {row.identity for row in gone}
    result = trained.after(history, known).forget(lambda row: row.identity in identities)
    result.check("Taking over the lessons")

    if not log.revision:
        log.start(new)
    log.mark(old.forgotten_for(new.salt))
    log.remove(new.lessons, old.undone)
    needed = {*result.answer_names(history.answers), *result.vector_names()}
    for lesson in lacking:
        answers = {name: answer for name, answer in lesson.answers.items() if name in needed}
        vectors = {name: known[name] for name in (*lesson.rows, *lesson.vectors) if name in needed and name in known}
        log.add(replace(lesson, number=None, answers=answers, vectors=vectors, metric=trained.metric_digest))
    if gone:
        write_forgetting(log, gone, result, history.lessons)
    return len(lacking)


def _lacking(history: History, other: History) -> list[Lesson]:
    """The other's lessons that this history neither has nor has undone."""
    known = {lesson.id for lesson in history.lessons} | history.undone
    return [lesson for lesson in other.lessons if lesson.id not in known]


def _forgets(lessons: Sequence[Lesson]) -> bool:
    return any(lesson.summary["forgotten"] for lesson in lessons)


def _without_forgotten(lesson: Lesson, history: History, kind: type[Row]) -> Lesson:
    rows = {name: row for name, row in lesson.rows.items() if not history.has_forgotten(kind.from_saved(row))}
    return replace(lesson, rows=rows)
