"""A finished run or an export, as the Python API gives it. Only a run imports torch, on first use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast, overload

from datamodules.captions.files.read import read_captions
from datamodules.faq.entries import EntryColumns, asked
from datamodules.io.errors import InputError
from datamodules.io.files import read_json
from datamodules.qa.pairs import Columns, Format
from fieldmark.api.explaining import EVIDENCE, PhotoExplainer, UnreadPhoto, plan
from fieldmark.api.inputs import Labelled, candidate_pairs, check_count, checked_text, listed
from fieldmark.api.records import Asked, ChangedDecision, ChangedVote, FAQTraced, Found, Ranked, Taught, Traced
from fieldmark.export_folder import ExportFolder, Folder, open_folder
from lightning_modules.captions.verdicts import Checked, CheckedRow
from lightning_modules.explain.records import Explanation

if TYPE_CHECKING:
    from datamodules.io.photos import Source
    from fieldmark.api.checkers import CaptionChecker
    from fieldmark.api.faq import FAQAnswerer
    from fieldmark.api.ranking import AnswerRanker
    from lightning_modules.explain.decision import Probabilities
    from lightning_modules.explain.predictor import ExplanationPredictor

    Loaded = AnswerRanker | FAQAnswerer | ExplanationPredictor | CaptionChecker

Kind = Literal["qa", "faq", "explain", "captions"]
KINDS: dict[Kind, str] = {
    "qa": "ranks answers",
    "faq": "answers from an FAQ (qa/faq)",
    "explain": "explains photos",
    "captions": "checks captions",
}


class Model:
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

    @property
    def classes(self) -> list[str]:
        """Those of an explanation run, in the order in which a `classifier` gives their probabilities."""
        return list(self._explainer().classes)

    def explain(
        self,
        image: "Source",
        *,
        why_not: str | None = None,
        out: str | Path | None = None,
        evidence: int = EVIDENCE,
        quick: bool = False,
        classifier: "str | Path | Probabilities | None" = None,
    ) -> Explanation:
        """The photo's class, why, and why not another: `why_not`, or else the runner-up.

        `out` gets a picture or a page, and `evidence` is how many voters are listed. With `quick`, no phrase is
        verified or gets an effect. `classifier` is explained in place of the run's own: a Hugging Face name or folder,
        or a function from a list of Pillow images to their probabilities.
        """
        return PhotoExplainer(self._explainer(), why_not, evidence, quick, classifier).one(image, out)

    def explain_photos(
        self,
        images: Sequence["Source"] | str | Path,
        *,
        why_not: str | None = None,
        out: str | Path | None = None,
        evidence: int = EVIDENCE,
        quick: bool = False,
        classifier: "str | Path | Probabilities | None" = None,
    ) -> Iterator[Explanation | UnreadPhoto]:
        """As `explain`, for photos and folders of them. One that cannot be read gets only `image` and `error`.

        `out` is a .html page, which is written when the iterator ends, or a folder. That gets index.html if `images`
        has a folder, and otherwise a picture for each photo.
        """
        return PhotoExplainer(self._explainer(), why_not, evidence, quick, classifier).many(plan(images, out))

    def check(
        self, image: "Source", caption: str | Path, *, threshold: float = 0.5, out: str | Path | None = None
    ) -> Checked:
        """As `fieldmark.check`, with this run's model."""
        from fieldmark.api.captions import check_with

        return check_with(self._checker(), image, caption, threshold, out)

    def check_file(
        self,
        file: str | Path,
        *,
        columns: Mapping[str, str] | None = None,
        images: str | Path | None = None,
        threshold: float = 0.5,
        out: str | Path | None = None,
        kept: str | Path | None = None,
    ) -> Iterator[CheckedRow]:
        """As `fieldmark.check_file`, with this run's model."""
        from fieldmark.api.captions import check_rows

        return check_rows(self._checker(), read_captions(file, columns, images), threshold, out, kept)

    def _answerer(self) -> "FAQAnswerer":
        check_kind(self._run, self._kind, "faq")
        return cast("FAQAnswerer", self._loaded)

    def _teachable(self) -> "AnswerRanker | FAQAnswerer":
        return self._answerer() if self._kind == "faq" else self._ranker()

    def _ranker(self) -> "AnswerRanker":
        check_kind(self._run, self._kind, "qa")
        return cast("AnswerRanker", self._loaded)

    def _explainer(self) -> "ExplanationPredictor":
        check_kind(self._run, self._kind, "explain")
        return cast("ExplanationPredictor", self._loaded)

    def _checker(self) -> "CaptionChecker":
        check_kind(self._run, self._kind, "captions")
        return cast("CaptionChecker", self._loaded)


QAModel = Model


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


def load(run: str | Path, *, device: str | None = None, precision: str | None = None) -> Model:
    """Open a run folder or an export. Nothing that it names is imported or called. `precision` overrides a run's."""
    folder = open_folder(run)
    kind = kind_of(folder)
    if kind == "qa":
        from fieldmark.api.ranking import AnswerRanker

        return Model(AnswerRanker(folder, device, precision), folder, kind)
    if kind == "faq":
        from fieldmark.api.faq import FAQAnswerer

        return Model(FAQAnswerer(folder, device, precision), folder, kind)
    if isinstance(folder, ExportFolder):
        raise InputError(f"{folder.path} is damaged: no export {KINDS[kind]}.")
    if kind == "captions":
        from fieldmark.api.checkers import load_trained

        return Model(load_trained(folder, device, precision), folder, kind)

    from lightning_modules.backends.pretrained import pick_device
    from lightning_modules.explain.predictor import ExplanationPredictor

    return Model(ExplanationPredictor.load(folder.model, pick_device(device), precision), folder, kind)
