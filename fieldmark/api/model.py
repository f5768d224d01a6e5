"""A finished run or an export, as the Python API gives it. Only a run imports torch, on first use."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from fieldmark.api.records import Asked, ChangedDecision, ChangedVote, FAQTraced, Found, Ranked, Taught, Traced
from fieldmark.captions.checking import CaptionModel
from fieldmark.explain.model import ExplanationModel
from fieldmark.faq.entries import EntryColumns, asked
from fieldmark.io.arguments import Labelled, check_count, checked_text, listed
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json
from fieldmark.io.saved import Model
from fieldmark.qa.pairs import Columns, Format, candidate_pairs
from fieldmark.runs.export_folder import ExportFolder, Folder, open_folder
from fieldmark.runs.model_folder import read_model

if TYPE_CHECKING:
    from fieldmark.api.faq import FAQAnswerer
    from fieldmark.api.ranking import AnswerRanker
    from fieldmark.captions.checkers import CaptionChecker
    from fieldmark.explain.predictor import ExplanationPredictor

    Loaded = AnswerRanker | FAQAnswerer | ExplanationPredictor | CaptionChecker

Kind = Literal["qa", "faq", "explain", "captions"]
KINDS: dict[Kind, str] = {
    "qa": "ranks answers",
    "faq": "answers from an FAQ (qa/faq)",
    "explain": "explains photos",
    "captions": "checks captions",
}


class TextModel(Model):
    """Ready to be asked many times, from any thread. Get one from `load`; it answers what its run was trained for."""

    def __init__(self, predictor: "Loaded", run: Folder, kind: Kind = "qa") -> None:
        self._loaded, self._run, self._kind = predictor, run, kind

    @overload
    def ask(
        self, question: str, *, evidence: int = 3, threshold: float | None = None, min_precision: float | None = None
    ) -> Asked: ...

    @overload
    def ask(
        self,
        question: list[str] | tuple[str, ...],
        *,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> list[Asked]: ...

    def ask(
        self,
        question: str | Sequence[str],
        *,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> Asked | list[Asked]:
        """An FAQ's answer with the rows that chose it, or a list of those for a list of questions.

        `threshold` replaces the run's. So does the one at which `min_precision` of the held-out answers were right.
        """
        is_one = isinstance(question, str) or not isinstance(question, Iterable)
        questions = [checked_text(question, "The question")] if is_one else listed(question, "question")
        records = self._answerer().ask(asked(questions, "The questions"), evidence, threshold, min_precision)
        return records[0] if is_one else records

    def ask_file(
        self,
        file: str | Path,
        *,
        columns: EntryColumns | None = None,
        evidence: int = 3,
        threshold: float | None = None,
        min_precision: float | None = None,
    ) -> list[Asked]:
        """As `ask`, for every row of a table or line of a .txt file."""
        answerer = self._answerer()
        return answerer.ask(answerer.read(file, columns), evidence, threshold, min_precision)

    def rank(self, question: str, answers: Sequence[str], *, evidence: int = 3) -> list[Ranked]:
        """The answers, best first. `row` counts them from 1 as they were given."""
        check_count(evidence, "evidence", least=0)
        records = self._ranker().rank(candidate_pairs(question, answers), evidence)
        return sorted(records, key=lambda record: record["rank"])

    def rank_file(
        self, file: str | Path, *, columns: Columns | None = None, format: Format = "auto", evidence: int = 3
    ) -> list[Ranked]:
        """Every row of a table, in the table's order. Columns that were named for training are known here too."""
        check_count(evidence, "evidence", least=0)
        ranker = self._ranker()
        return ranker.rank(ranker.read(file, columns, format), evidence)

    def search(
        self,
        questions: Sequence[str] | str | Path,
        answers: str | Path,
        *,
        columns: Columns | None = None,
        top: int = 3,
        shortlist: int = 30,
        threshold: float | None = None,
        evidence: int = 3,
        encoder: str | None = None,
    ) -> Iterator[Found]:
        """The `top` answers of a whole FAQ file, for a list of questions or a file of them.

        `encoder` is the sentence encoder that matches them with the file's rows; by default, that of qa/faq.
        """
        check_count(top, "top")
        check_count(shortlist, "shortlist")
        check_count(evidence, "evidence", least=0)
        return self._ranker().search(questions, answers, columns, top, shortlist, threshold, evidence, encoder)

    def trace(self, *, method: str = "influence", top: int = 3) -> list[Traced] | list[FAQTraced]:
        """The run's dev errors, each with the `top` training rows behind it, the strongest link first."""
        check_count(top, "top")
        return self._teachable().trace(method, top)

    def teach(self, rows: Iterable[Labelled] | str | Path, *, columns: Columns | None = None) -> Taught:
        """Add labelled rows to the evidence, or correct those that are there. Only `save` writes anything.

        `rows` is a list of dicts or tuples, a file like the training file, or a reviewed sheet.
        """
        return self._teachable().teach(rows, columns, forget=False)

    def forget(self, rows: Iterable[Labelled] | str | Path, *, columns: Columns | None = None) -> Taught:
        """Remove rows, with their vectors. They are given as to `teach`, and need no label."""
        return self._teachable().teach(rows, columns, forget=True)

    def save(self, folder: str | Path) -> list[ChangedDecision] | list[ChangedVote]:
        """Write the taught model as a new run, or export. Returns the dev decisions that teaching has changed."""
        return self._teachable().save(Path(folder).expanduser())

    def _answerer(self) -> "FAQAnswerer":
        check_kind(self._run, self._kind, "faq")
        return cast("FAQAnswerer", self._loaded)

    def _teachable(self) -> "AnswerRanker | FAQAnswerer":
        return self._answerer() if self._kind == "faq" else self._ranker()

    def _ranker(self) -> "AnswerRanker":
        check_kind(self._run, self._kind, "qa")
        return cast("AnswerRanker", self._loaded)


QAModel = TextModel


def kind_of(run: Folder) -> Kind:
    path = run.model / "model.json"
    kind = read_json(path).get("kind") if path.exists() or isinstance(run, ExportFolder) else None
    if kind == "claims":
        return "captions"
    if kind not in KINDS:
        raise InputError(f"{run.path} exported no model that Fieldmark can load. `fieldmark test` can score it.")
    return cast(Kind, kind)


def check_kind(run: Folder, kind: Kind, wanted: Kind) -> None:
    if kind != wanted:
        raise InputError(f"{run.path} {KINDS[kind]}. This needs a run that {KINDS[wanted]}.")


def load(run: str | Path, *, device: str | None = None, precision: str | None = None) -> Any:
    """Open a run folder or an export. Nothing that it names is imported or called. `precision` overrides a run's."""
    folder = open_folder(run)
    kind = kind_of(folder)
    if kind == "qa":
        from fieldmark.api.ranking import AnswerRanker

        return TextModel(AnswerRanker(folder, device, precision), folder, kind)
    if kind == "faq":
        from fieldmark.api.faq import FAQAnswerer

        return TextModel(FAQAnswerer(folder, device, precision), folder, kind)
    if isinstance(folder, ExportFolder):
        raise InputError(f"{folder.path} is damaged: no export {KINDS[kind]}.")
    if kind == "captions":
        return CaptionModel(read_model(folder.model), device, precision)
    return ExplanationModel(read_model(folder.model), device, precision)
