"""What a `Model` does with a run or an export that ranks answers."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from fieldmark.api.records import ChangedDecision, Found, Ranked, Taught, Traced
from fieldmark.api.taught_run import write_taught_run
from fieldmark.encoders.text_features import EncodesTexts
from fieldmark.io.arguments import Labelled
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing, new_folder
from fieldmark.io.tables.labels import likely_label
from fieldmark.qa import teaching
from fieldmark.qa.mining import read_questions
from fieldmark.qa.pairs import Columns, Format, Pair, labelled_pairs, question_pairs, read_pairs
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.review import is_review, read_reviewed
from fieldmark.qa.search import BankIndex, search
from fieldmark.report.sections import write_sections
from fieldmark.runs.export_folder import ExportFolder, Folder

log = logging.getLogger(__name__)


class AnswerRanker:
    """Teaching swaps in a new predictor, so a call in another thread sees the evidence before it or after it."""

    def __init__(self, run: Folder, device: str | None, precision: str | None) -> None:
        self.run = run
        self.predictor = self.as_loaded = _predictor_of(run, device, precision)
        self.known_columns: Columns | None = run.config["data"].get("columns")  # those named for training
        self.steps: list[dict[str, Any]] = []
        self.teaching = threading.Lock()
        self.hardware = device, precision
        self.text_encoders: dict[str | None, EncodesTexts] = {}
        self.last_bank: BankIndex | None = None

    def rank(self, pairs: list[Pair], evidence: int) -> list[Ranked]:
        predictor = self.predictor
        return cast(list[Ranked], predictor.rank(predictor.embed(pairs), evidence)) if pairs else []

    def read(self, file: str | Path, columns: Columns | None, format: Format = "auto") -> list[Pair]:
        return read_pairs(file, columns, format, labelled=False, also=self.known_columns)

    def search(
        self,
        questions: Sequence[str] | str | Path,
        answers: str | Path,
        columns: Columns | None,
        top: int,
        shortlist: int,
        threshold: float | None,
        evidence: int,
        encoder: str | None,
    ) -> Iterator[Found]:
        if isinstance(questions, str | Path):
            asked = read_questions(questions, columns or self.known_columns)
        else:
            asked = question_pairs(questions)
        entries = [pair for pair in self.read(answers, columns) if pair.label != 0]
        if not entries:
            raise InputError(f"{answers} has no right answers to search.")
        if all(pair.label is None for pair in entries) and (column := likely_label([pair.other for pair in entries])):
            log.warning(
                f"Every answer is searched as a right one, but '{column}' looks like the label. "
                f"If it is, name it: --columns label={column}."
            )
        bank, text_encoder = self.last_bank, self._text_encoder(encoder)
        if not bank or bank.pairs != entries or bank.encoder is not text_encoder:
            bank = self.last_bank = BankIndex(entries, text_encoder)
        return cast(Iterator[Found], search(self.predictor, asked, bank, shortlist, top, evidence, threshold))

    def _text_encoder(self, name: str | None) -> EncodesTexts:
        if name in self.text_encoders:
            return self.text_encoders[name]
        if isinstance(self.run, ExportFolder) and name in (None, self.run.manifest["text_encoder"]["name"]):
            return self.text_encoders.setdefault(name, self.run.text_encoder(None, None))

        from fieldmark.encoders.text_encoder import bank_encoder

        ranker = self.predictor.settings["encoder"]["name"]
        return self.text_encoders.setdefault(name, bank_encoder(name, ranker, *self.hardware))

    def trace(self, method: str, top: int) -> list[Traced]:
        from fieldmark.qa.tracing import Tracer

        return cast(list[Traced], Tracer(self.predictor, self.run.config["seed"]).trace(method, top))

    def teach(self, rows: Iterable[Labelled] | str | Path, columns: Columns | None, *, forget: bool) -> Taught:
        teaching.vote_scorer(self.predictor)
        is_file = isinstance(rows, str | Path)
        pairs = self._read_rows(existing(rows), columns) if isinstance(rows, str | Path) else labelled_pairs(rows)
        source = str(rows) if is_file else "The rows"
        with self.teaching:
            if forget:
                change = teaching.forget(self.predictor, pairs, source)
            else:
                change = teaching.teach(self.predictor, self._with_labels(pairs, source), source)
            self.predictor = change.model
            numbers = {name: [pair.row for pair in getattr(change, name)] for name in Taught.__annotations__}
            self.steps.append({"file": source if is_file else None, **numbers})
        return cast(Taught, numbers)

    def _read_rows(self, path: Path, columns: Columns | None) -> list[Pair]:
        if is_review(path):
            return read_reviewed(path, [pair for rows in self.predictor.splits.values() for pair in rows.pairs])
        return self.read(path, columns, self.run.config["data"].get("format", "auto"))

    def _with_labels(self, pairs: list[Pair], source: str) -> list[Pair]:
        """A run that was trained on an FAQ takes more of one: right answers, with no label."""
        unlabelled = [pair for pair in pairs if pair.label is None]
        if not unlabelled:
            return pairs
        if len(unlabelled) == len(pairs) and any(pair.mined for pair in self.predictor.train.pairs):
            return [replace(pair, label=1) for pair in pairs]
        raise InputError(f"{source}, row {unlabelled[0].row}: there is no label. Give each row 0 or 1 under `label`.")

    def save(self, out: Path) -> list[ChangedDecision]:
        teaching.vote_scorer(self.predictor)
        with self.teaching:
            predictor, steps = self.predictor, list(self.steps)

        if isinstance(self.run, ExportFolder):
            with new_folder(out, self.run.path) as folder:
                self.run.write_taught(folder, steps, predictor.save)
        else:
            write_taught_run(self.run, out, steps, partial(_write_stage, predictor))
            if seen := sum(pair.taught for split in ("dev", "test") for pair in predictor.splits[split].pairs):
                log.warning(f"{seen:,} dev and test rows have been taught, so {out}'s own scores flatter it.")
        return cast(list[ChangedDecision], teaching.changed_decisions(self.as_loaded, predictor))


def _predictor_of(run: Folder, device: str | None, precision: str | None) -> QAPredictor:
    if isinstance(run, ExportFolder):
        return QAPredictor.read(run.model, run.pair_encoders(device, precision))

    from fieldmark.encoders.pretrained import pick_device

    return QAPredictor.load(run.main, pick_device(device), precision)


def _write_stage(predictor: QAPredictor, folder: Path) -> dict[str, float]:
    from fieldmark.qa.report import result_sections
    from fieldmark.qa.results import QAResults

    results = QAResults.measure(predictor)
    predictor.save(folder / "export")
    results.write(folder)
    write_sections(folder, result_sections(results))
    return dict(results.scores) | results.memory_metrics()
