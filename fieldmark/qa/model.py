"""A loaded QA model, and the records that it returns. docs/reference/qa.md says what their fields mean."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from fieldmark.encoders.long_pairs import reading_whole
from fieldmark.encoders.own import OwnVectors
from fieldmark.encoders.pair_features import EncodePairs, PairFeatures, report_cut
from fieldmark.evidence.model import EncoderOptions, EvidenceModel
from fieldmark.evidence.review import is_review, read_reviewed
from fieldmark.evidence.rows import Record
from fieldmark.evidence.stored import Stored
from fieldmark.evidence.words import Word, word_effects
from fieldmark.io.errors import check_count
from fieldmark.io.tables.read import TableSource
from fieldmark.qa.pairs import Format, Pair, candidate_pairs, parse_correction, read_pairs
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.report import CARDS, QAResults, result_sections
from fieldmark.report.sections import Section


class QuotedRow(TypedDict):
    row: int
    question: str
    answer: str
    label: int | None
    file: NotRequired[str]
    taught: NotRequired[bool]


class EvidenceRow(QuotedRow):
    similarity: float
    weight: NotRequired[float]  # under the vote
    distance: NotRequired[float]


class Ranked(QuotedRow):
    """A file's other columns come along under their own names."""

    score: float
    rank: int
    cell: int | None
    evidence: list[EvidenceRow]
    words: NotRequired[list[Word]]
    cut: NotRequired[bool]
    error: NotRequired[str]


class Cause(QuotedRow):
    score: float
    suspicion: float
    effect: float


class Traced(QuotedRow):
    score: float
    strength: float
    link: Literal["strong", "moderate", "weak"]
    would_turn: bool
    causes: list[Cause]


class Suspect(QuotedRow):
    suspicion: float
    suggested_label: int
    conflict: bool
    reason: str
    disagreeing: list[QuotedRow]


class QAModel(EvidenceModel[QAPredictor]):
    """Ranks a question's candidate answers."""

    CARDS, CHANGED = CARDS, "Dev decisions that changed"

    def rank(self, question: str, answers: Sequence[str], *, evidence: int = 3, words: bool = False) -> list[Ranked]:
        """The answers, best first. `row` counts them from 1 as they were given.

        With `words`, a record also says which of its answer's words decided.
        """
        return sorted(
            self._rank(candidate_pairs(question, answers), evidence, words), key=lambda record: record["rank"]
        )

    def rank_file(
        self,
        file: TableSource,
        *,
        columns: Mapping[str, Any] | None = None,
        format: Format = "auto",
        evidence: int = 3,
        words: bool = False,
    ) -> list[Ranked]:
        """Every row of a table, in the table's order. Columns that were named for training are known here too."""
        known = self.predictor.settings["columns"]
        return self._rank(read_pairs(file, columns, format, labelled=False, remembered=known), evidence, words)

    def trace(self, *, method: str = "influence", top: int = 3) -> list[Traced]:
        """The dev errors, each with the `top` training rows behind it, the strongest link first."""
        from fieldmark.qa.tracing import Tracer

        check_count(top, "top")
        return cast(list[Traced], Tracer(self.predictor).trace(method, top))

    def _rank(self, pairs: Sequence[Pair], evidence: int, words: bool) -> list[Ranked]:
        check_count(evidence, "evidence", least=0)
        if not pairs:
            return []
        predictor = self.predictor
        vectors, unreadable, cut = predictor.read_pairs(pairs)
        report_cut(cut)
        failed = set(unreadable.nonzero()[0].tolist())
        records = predictor.records(pairs, vectors, predictor.decide(vectors), evidence, failed)
        for pair, record, is_cut, is_unreadable in zip(pairs, records, cut, unreadable, strict=True):
            added: Record = {"cut": True} if is_cut else {}
            if words:
                added["words"] = [] if is_unreadable else word_effects(pair.answer, partial(predictor.log_odds, pair))
            record |= {f"input_{name}": record[name] for name in added if name in record} | added
        return cast(list[Ranked], records)

    def _new_encoder(self, settings: Mapping[str, Any], options: EncoderOptions) -> Sequence[EncodePairs]:
        if settings["own_encoder"] is not None:
            return [OwnVectors(options.own, settings["own_encoder"]).pairs]
        if networks := self._home.networks(options.device, options.precision):
            return [
                reading_whole(PairFeatures(network, settings["encoder"]), settings["encoder"]) for network in networks
            ]
        from fieldmark.qa.tuned import pretrained_encoders

        return pretrained_encoders(settings, self._home.model, options.device, options.precision)

    def _read(self, stored: Stored, encoder: Any) -> QAPredictor:
        return QAPredictor.read(stored, encoder)

    def _read_rows(self, rows: TableSource, columns: Any, *, labelled: bool) -> list[Pair]:
        if labelled:
            self.predictor.check_teachable()
        settings = self.predictor.settings
        if is_review(rows):
            return read_reviewed(rows, self.predictor.rows, Pair, parse_correction, may_add=True)
        format: Format = settings["label_format"] if isinstance(rows, str | Path) else "auto"
        return read_pairs(rows, columns, format, labelled=labelled, remembered=settings["columns"])

    def _table(self) -> tuple[Sequence[str], Sequence[Pair]]:
        """With the dev and test rows that were cut from the training file, so that training can cut them again."""
        predictor = self.predictor
        in_train = {pair.identity for pair in predictor.evidence.rows}
        cut = [split for name, split in predictor.held_out.items() if name in predictor.settings["cut_from_train"]]
        rows = [*predictor.evidence.rows, *(row for split in cut for row in split.rows if row.identity not in in_train)]
        has_ids = any(pair.question_id for pair in rows)
        return ["question", "answer", "label", *(["question_id"] if has_ids else [])], rows

    def _describe(self, stage: Path) -> tuple[dict[str, float], list[Section]]:
        if not self.predictor.votes:  # it holds no test rows, and no lesson changes its scores
            return {}, []
        results = QAResults.measure(self.predictor)
        results.write(stage)
        return dict(results.scores) | results.memory_metrics(), result_sections(results)
