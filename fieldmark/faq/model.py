"""A loaded FAQ model, and the records that it returns. docs/reference/faq.md says what their fields mean."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NotRequired, cast, overload

from typing_extensions import TypedDict

from fieldmark.encoders.own import OwnVectors
from fieldmark.encoders.text_features import DENSE, EncodesTexts, TextFeatures
from fieldmark.evidence.model import EncoderOptions, EvidenceModel
from fieldmark.evidence.review import is_review
from fieldmark.evidence.steps import Taught
from fieldmark.evidence.stored import Stored
from fieldmark.evidence.words import Word
from fieldmark.faq.asking import Asker
from fieldmark.faq.audit import reviewed_entries, trace_errors
from fieldmark.faq.cards import CARDS
from fieldmark.faq.entries import Entry, asked
from fieldmark.faq.evaluation import summary
from fieldmark.faq.inbox import Inbox
from fieldmark.faq.labels import plain_label
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.faq.report import taught_sections
from fieldmark.faq.tables import Earlier, read_asked, read_given
from fieldmark.faq.triage import Triage, read_triage_sheet, triage, write_triage_sheet
from fieldmark.io.arrays import read_arrays
from fieldmark.io.errors import InputError, check_count, checked_text, listed
from fieldmark.io.tables.read import TableSource
from fieldmark.io.tables.sheet import check_new_sheet
from fieldmark.report.sections import Section


class FAQRow(TypedDict):
    row: int
    question: str
    label: str
    labels: NotRequired[list[str]]  # if it has several
    file: NotRequired[str]
    taught: NotRequired[bool]


class Voter(FAQRow):
    weight: float
    by_answer: NotRequired[float]  # the part of it that its answer's text or its label's name earned


class RunnerUp(TypedDict):
    label: str
    answer: str
    weight: float


class Request(TypedDict):
    label: str
    answer: str
    details: NotRequired[dict[str, str]]
    score: float
    span: list[int]
    evidence: list[Voter]


class Declined(TypedDict):
    label: str
    span: list[int]


class Asked(TypedDict):
    """A file's other columns come along under their own names."""

    row: int
    question: str
    label: str | None  # None only beside an error
    answer: str | None
    score: float
    no_answer: bool
    weight: float
    runner_up: RunnerUp | None
    cell: int | None
    evidence: list[Voter]
    labels: list[Request]
    details: NotRequired[dict[str, str]]
    read_as: NotRequired[str]
    declined: NotRequired[list[Declined]]
    words: NotRequired[list[Word]]
    objection: NotRequired[Voter]
    error: NotRequired[str]


class FAQCause(FAQRow):
    answer: str
    weight: float
    score: float
    suspicion: float
    effect: float


class FAQTraced(FAQRow):
    answer: str
    voted: str
    score: float
    suspicion: float
    strength: float
    link: Literal["strong", "moderate", "weak"]
    would_turn: bool
    causes: list[FAQCause]


class FAQSuspect(FAQRow):
    answer: str
    suspicion: float
    suggested_label: str
    conflict: bool
    overlap: bool
    reason: str
    disagreeing: list[FAQRow]


class FAQModel(EvidenceModel[FAQPredictor]):
    """Answers a question from an FAQ or a list of intents."""

    CARDS, CHANGED = CARDS, "Stored questions that the other rows now answer differently"

    @overload
    def ask(
        self,
        question: str,
        *,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
        words: bool = False,
    ) -> Asked: ...

    @overload
    def ask(
        self,
        question: list[str] | tuple[str, ...],
        *,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
        words: bool = False,
    ) -> list[Asked]: ...

    def ask(
        self,
        question: str | Sequence[str],
        *,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
        words: bool = False,
    ) -> Asked | list[Asked]:
        """The answer with the rows that chose it, or a list of those for a list of questions.

        `threshold` replaces the model's. So does the one at which `min_precision` of the held-out answers were right.
        With `words`, a record also says which words decided.
        """
        is_one = isinstance(question, str) or not isinstance(question, Iterable)
        questions = [checked_text(question, "The question")] if is_one else listed(question, "question")
        records = self._ask(asked(questions, "The questions"), evidence, threshold, min_precision, words)
        return records[0] if is_one else records

    def ask_file(
        self,
        file: TableSource,
        *,
        columns: Mapping[str, Any] | None = None,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
        words: bool = False,
    ) -> list[Asked]:
        """As `ask`, for every row of a table or line of a .txt file. A row that cannot be asked gets an `error`."""
        return self._ask(self._read_asked(file, columns), evidence, threshold, min_precision, words)

    def triage(
        self,
        log: TableSource,
        *,
        out: str | Path | None = None,
        columns: Mapping[str, Any] | None = None,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> Triage:
        """Ask a log of messages, and group those that get no answer. `out` is a new sheet, which `teach` takes."""
        threshold = self._threshold(threshold, min_precision)
        if out is not None:
            check_new_sheet(out := Path(out).expanduser())
        found, messages = triage(self.predictor, self._read_asked(log, columns), threshold)
        if out is not None and found.groups:
            write_triage_sheet(out, found.groups, messages)
        return found

    def edit_answer(self, label: str, answer: str) -> Taught:
        """Give all of a label's questions a new answer, as one lesson. Only `save` writes anything."""
        with self._lock:
            entries = self.predictor.entries
            if not (own := next((entry for entry in entries if entry.label == label), None)):
                raise InputError("The model no longer has that answer. It may have been edited meanwhile.")
            if own.answer != own.label:
                return self.teach_rows([Entry(1, own.question, label, answer)])
            if any(
                plain_label(each) == plain_label(answer) for each in self.predictor.answers.values() if each != label
            ):
                raise InputError("Another answer has that text already. Give the questions that answer instead.")
            # A label that is only its answer's text is renamed with it.
            is_respelt = plain_label(answer) == plain_label(label)
            return self.teach_rows([Entry(1, own.question, label if is_respelt else "", answer)])

    def trace(self, *, method: str = "influence", top: int = 3) -> list[FAQTraced]:
        """The cross-validation's errors, each with the `top` training rows behind it, the strongest link first."""
        predictor = self.predictor
        check_count(top, "top")
        if method != "influence":
            raise InputError(
                f"An FAQ's errors are traced exactly, by influence. '{method}' is for question-answer pairs."
            )
        if predictor.label_vote:
            raise InputError("A vote for each label is not traced. `fieldmark audit` lists the file's suspect rows.")
        if not len(predictor.cross_validation.asked):
            raise InputError(f"No row of {self._home.path} was held out, so it has no errors to trace.")
        features = predictor.encoder.cached([entry.question for entry in predictor.entries]).features
        return cast(list[FAQTraced], trace_errors(predictor, features, top))

    def _read_asked(self, file: TableSource, columns: Any, *, asked: bool = True) -> list[Entry]:
        settings = self.predictor.settings
        return read_asked(file, columns, remembered=settings["columns"], layout=settings.get("layout"), asked=asked)

    def _ask(
        self,
        questions: Sequence[Entry],
        evidence: int,
        threshold: float | None,
        min_precision: float | None,
        words: bool,
    ) -> list[Asked]:
        check_count(evidence, "evidence", least=0)
        asker, threshold = Asker(self.predictor, warns=True), self._threshold(threshold, min_precision)
        return cast(list[Asked], asker.records(questions, evidence, threshold, words=words))

    def _threshold(self, threshold: float | None, min_precision: float | None) -> float:
        for name, value in {"threshold": threshold, "min_precision": min_precision}.items():
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise InputError(f"`{name}` is a number from 0 to 1, not {value!r}.")
        if min_precision is None:
            return self.predictor.calibration.threshold if threshold is None else threshold
        if threshold is not None:
            raise InputError("`min_precision` chooses the threshold. Give one of the two.")
        return self.predictor.calibration.threshold_for(min_precision)

    def _new_encoder(self, settings: Mapping[str, Any], options: EncoderOptions) -> EncodesTexts:
        if settings["own_encoder"] is not None:
            return OwnVectors(options.own, settings["own_encoder"])
        if networks := self._home.networks(options.device, options.precision):
            dense = read_arrays(self._home.path / "text_encoder" / DENSE) if "dense" in settings["encoder"] else {}
            return TextFeatures(networks[0], settings["encoder"], dense)
        from fieldmark.encoders.text_encoder import text_encoder

        return text_encoder(settings["encoder"], options.device, options.precision)

    def _read(self, stored: Stored, encoder: Any) -> FAQPredictor:
        return FAQPredictor.read(stored, encoder)

    def _read_rows(self, rows: TableSource, columns: Any, *, labelled: bool) -> list[Entry]:
        settings = self.predictor.settings
        if is_review(rows):
            return read_triage_sheet(rows, self.predictor.answers) or reviewed_entries(
                rows, self.predictor.rows, settings["no_answer_labels"]
            )
        if not labelled:
            return [entry for entry in self._read_asked(rows, columns, asked=False) if entry.question]
        earlier = Earlier(settings.get("layout"), self.predictor.rows)
        return read_given(rows, columns, remembered=settings["columns"], earlier=earlier).given

    def _erase(self) -> None:
        super()._erase()
        Inbox(self._home.path).purge(self.history)

    def _table(self) -> tuple[Sequence[str], Sequence[Entry]]:
        details = dict.fromkeys(name for own in self.predictor.details.values() for name in own)
        return list(dict.fromkeys(["question", "answer", "label", *details])), self.predictor.rows

    def _describe(self, stage: Path) -> tuple[dict[str, float], list[Section]]:
        return summary(self.predictor), taught_sections(self.predictor)
