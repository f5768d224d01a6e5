"""What a `Model` does with a run that answers from an FAQ, and the audit of an FAQ's file."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, cast

from fieldmark.api.records import Asked, ChangedVote, FAQSuspect, FAQTraced, Taught
from fieldmark.api.taught_run import write_taught_run
from fieldmark.encoders.text_features import EncodesTexts, warn_about
from fieldmark.faq import audit, evaluation, teaching
from fieldmark.faq.entries import Entry, EntryColumns, asked, read_asked, read_entries, split_by_scope, with_answers
from fieldmark.faq.predictor import FAQPredictor, exported_encoder
from fieldmark.faq.report import taught_sections
from fieldmark.faq.review import is_review, read_reviewed
from fieldmark.io.arguments import Labelled, check_count, listed
from fieldmark.io.defaults import defaults
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing, new_folder
from fieldmark.io.tables.read import as_text
from fieldmark.report.sections import write_sections
from fieldmark.runs.export_folder import ExportFolder, Folder


class FAQAnswerer:
    """Teaching swaps in a new predictor, so a call in another thread sees the evidence before it or after it."""

    def __init__(self, run: Folder, device: str | None, precision: str | None) -> None:
        self.run, self.encoder = run, _encoder_of(run, device, precision)
        self.predictor = self.as_loaded = FAQPredictor.load(run.model, self.encoder)
        self.known_columns: EntryColumns | None = run.config["data"].get("columns")  # those named for training
        self.steps: list[dict[str, Any]] = []
        self.teaching = threading.Lock()

    def read(self, file: str | Path, columns: EntryColumns | None) -> list[Entry]:
        if not (questions := read_asked(file, columns, also=self.known_columns)):
            raise InputError(f"{file} has no questions.")
        return questions

    def ask(
        self, questions: Sequence[Entry], evidence: int, threshold: float | None, min_precision: float | None
    ) -> list[Asked]:
        predictor = self.predictor
        check_count(evidence, "evidence", least=0)
        for name, value in {"threshold": threshold, "min_precision": min_precision}.items():
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"`{name}` is a number from 0 to 1, not {value!r}.")
        if min_precision is not None:
            if threshold is not None:
                raise InputError("`min_precision` chooses the threshold. Give one of the two.")
            threshold = predictor.calibration.threshold_for(min_precision)
        return cast(list[Asked], predictor.ask(questions, evidence, threshold)) if questions else []

    def trace(self, method: str, top: int) -> list[FAQTraced]:
        predictor = self.predictor
        if method != "influence":
            raise InputError(
                f"An FAQ's errors are traced exactly, by influence. '{method}' is for question-answer pairs."
            )
        if not len(predictor.held_out.asked):
            raise InputError(f"{self.run.path} has one row an answer, so no row was held out and there are no errors.")
        features = self.encoder.cached([entry.question for entry in predictor.entries]).features
        return cast(list[FAQTraced], audit.trace(predictor, audit.judge(predictor.entries, features), top))

    def teach(self, rows: Iterable[Labelled] | str | Path, columns: EntryColumns | None, *, forget: bool) -> Taught:
        is_file = isinstance(rows, str | Path)
        entries = self._read_rows(rows, columns, forget) if isinstance(rows, str | Path) else _entries(rows, forget)
        with self.teaching:
            change = (teaching.forget if forget else teaching.teach)(
                self.predictor, entries, rows if is_file else "The rows"
            )
            self.predictor = change.model
            numbers = {name: [entry.row for entry in getattr(change, name)] for name in Taught.__annotations__}
            self.steps.append({"file": str(rows) if is_file else None, **numbers})
        return cast(Taught, numbers)

    def _read_rows(self, file: str | Path, columns: EntryColumns | None, forget: bool) -> list[Entry]:
        if is_review(existing(file)):
            refused = self.predictor.out_of_scope
            return read_reviewed(file, self.predictor.entries + refused.entries, refused.labels)
        return self.read(file, columns) if forget else read_entries(file, columns, also=self.known_columns)

    def save(self, out: Path) -> list[ChangedVote]:
        with self.teaching:
            predictor, steps = self.predictor, list(self.steps)

        def write_stage(folder: Path) -> dict[str, float]:
            predictor.save(folder / "export")
            write_sections(folder, taught_sections(predictor))
            return evaluation.summary(predictor)

        if isinstance(self.run, ExportFolder):
            with new_folder(out, self.run.path) as folder:
                self.run.write_taught(folder, steps, predictor.save)
        else:
            write_taught_run(self.run, out, steps, write_stage)
        return cast(list[ChangedVote], teaching.changed_decisions(self.as_loaded, predictor))


def _encoder_of(run: Folder, device: str | None, precision: str | None) -> EncodesTexts:
    if isinstance(run, ExportFolder):
        return run.text_encoder(device, precision)

    from fieldmark.encoders.text_encoder import text_encoder

    return text_encoder(exported_encoder(run.model), device, precision)


def audit_entries(
    file: str | Path, columns: EntryColumns | None, encoder: str | None, device: str | None, precision: str | None
) -> list[FAQSuspect]:
    """Out-of-scope rows have nothing in common to be judged by, and are left out."""
    entries, _ = split_by_scope(read_entries(file, columns), defaults("qa/faq", "data.no_answer_labels"))
    if len({entry.label for entry in entries}) < 2:
        raise InputError(f"{file} has fewer than two different answers, so there is nothing to audit.")

    from fieldmark.encoders.text_encoder import default_text_encoder

    questions = [entry.question for entry in entries]
    embedded = default_text_encoder(encoder, device, precision).cached(questions)
    warn_about(questions, embedded)
    return cast(list[FAQSuspect], audit.suspects(entries, audit.judge(entries, embedded.features)))


def _entries(rows: Iterable[Labelled], forget: bool) -> list[Entry]:
    """A row is a dict, or a tuple of its question and its answer or label. One to forget may be its question alone."""
    given: list[Mapping[str, Any]] = []
    for number, row in enumerate(listed(rows, "rows"), 1):
        if isinstance(row, list | tuple) and len(row) in (2, 3):
            row = dict(zip(("question", "answer", "label"), row, strict=False))
        elif isinstance(row, str) and forget:
            row = {"question": row}
        if not isinstance(row, Mapping):
            raise InputError(f"Row {number} should be a dict or a tuple of a question, and an answer or a label.")
        given.append(row)
    entries = asked((row.get("question", row.get("text")) for row in given), "The rows")
    if forget:
        return entries
    for i, row in enumerate(given):
        label, answer = (as_text(row.get(name)) for name in ("label", "answer"))
        if not label and not answer:
            raise InputError(f"Row {i + 1} has neither an answer nor a label.")
        entries[i] = replace(entries[i], label=label or answer, answer=answer)
    return with_answers(entries, "The rows")
