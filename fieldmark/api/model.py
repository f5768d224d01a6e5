"""A finished run, as the Python API gives it. torch is imported on first use."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from datamodules.io.errors import InputError
from datamodules.io.files import read_json
from datamodules.qa.faq import Bank, read_questions
from datamodules.qa.pairs import Columns, Format, Pair, check_lengths, read_pairs
from fieldmark.api.records import Checked, CheckedRow, Explanation, Found, Ranked, Traced
from fieldmark.run_folder import RunFolder

if TYPE_CHECKING:
    from datamodules.io.photos import Source

KINDS = {"qa": "ranks answers", "explain": "explains photos", "captions": "checks captions"}


class Model:
    """Ready to be asked many times. Get one from `load`; it answers the calls that its run was trained for."""

    def __init__(self, predictor: Any, run: RunFolder, kind: str = "qa") -> None:
        self._loaded, self._run, self._kind = predictor, run, kind

    def rank(self, question: str, answers: Sequence[str], *, evidence: int = 3) -> list[Ranked]:
        """The answers, best first. `row` counts them from 1 as they were given."""
        if isinstance(answers, str):
            raise InputError("`answers` is a list of candidates, not one text.")
        pairs = [Pair(row, question.strip(), answer.strip()) for row, answer in enumerate(answers, 1)]
        check_lengths(pairs, "The answers")
        return sorted(self._rank(pairs, evidence), key=lambda record: record["rank"])

    def rank_file(
        self, file: str | Path, *, columns: Columns | None = None, format: Format = "auto", evidence: int = 3
    ) -> list[Ranked]:
        """Every row of a table, in the table's order. Columns that were named for training are known here too."""
        self._predictor("qa")
        known = self._run.config["data"].get("columns")
        return self._rank(read_pairs(file, columns, format, labelled=False, also=known), evidence)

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
    ) -> Iterator[Found]:
        """The `top` answers of a whole FAQ file, for a list of questions or a file of them."""
        predictor, known = self._predictor("qa"), self._run.config["data"].get("columns")
        if isinstance(questions, str | Path):
            asked = read_questions(questions, columns or known)
        else:
            asked = [Pair(row, question.strip(), "") for row, question in enumerate(questions, 1)]
            check_lengths(asked, "The questions")
        entries = [pair for pair in read_pairs(answers, columns, labelled=False, also=known) if pair.label != 0]
        if not entries:
            raise InputError(f"{answers} has no right answers to search.")

        from lightning_modules.qa.search import no_answer_threshold, search

        threshold = no_answer_threshold(predictor.dev) if threshold is None else threshold
        return cast(
            Iterator[Found], search(predictor, asked, Bank(entries), max(shortlist, top), top, evidence, threshold)
        )

    def trace(self, *, method: str = "influence", top: int = 3) -> list[Traced]:
        """The run's dev errors, each with the `top` training rows behind it, the strongest link first."""
        from lightning_modules.qa.tracing import Tracer

        return cast(list[Traced], Tracer(self._predictor("qa"), self._run.config["seed"]).trace(method, top))

    def explain(self, image: "Source", *, why_not: str | None = None, out: str | Path | None = None) -> Explanation:
        """The photo's class, why, and why not another: `why_not`, or else the runner-up. `out` gets a picture."""
        from fieldmark.api.photos import explain_with

        return explain_with(self._predictor("explain"), image, why_not, out)

    def check(self, image: "Source", caption: str, *, threshold: float = 0.5, out: str | Path | None = None) -> Checked:
        """As `fieldmark.check`, with this run's critic."""
        from fieldmark.api.captions import check_with

        return check_with(self._predictor("captions"), image, caption, threshold, out)

    def check_file(
        self, file: str | Path, *, columns: Mapping[str, str] | None = None, threshold: float = 0.5
    ) -> Iterator[CheckedRow]:
        """As `fieldmark.check_file`, with this run's critic."""
        from fieldmark.api.captions import check_rows, read_rows

        return check_rows(self._predictor("captions"), read_rows(file, columns), threshold)

    def _rank(self, pairs: list[Pair], evidence: int) -> list[Ranked]:
        predictor = self._predictor("qa")
        return cast(list[Ranked], predictor.rank(predictor.embed(pairs), evidence)) if pairs else []

    def _predictor(self, kind: str) -> Any:
        check_kind(self._run, self._kind, kind)
        return self._loaded


QAModel = Model


def kind_of(run: RunFolder) -> str:
    path = run.main / "export" / "model.json"
    if (kind := read_json(path).get("kind") if path.exists() else None) not in KINDS:
        raise InputError(f"{run.path} exported no model that Fieldmark can load. `fieldmark test` can score it.")
    return str(kind)


def check_kind(run: RunFolder, kind: str, wanted: str) -> None:
    if kind != wanted:
        raise InputError(f"{run.path} {KINDS[kind]}. This needs a run that {KINDS[wanted]}.")


def load(run: str | Path, *, device: str | None = None, precision: str | None = None) -> Model:
    """Open a run folder. Nothing that its config names is imported or called. `precision` overrides the run's."""
    folder = RunFolder.open(run)
    kind = kind_of(folder)

    from lightning_modules.backends.pretrained import pick_device

    if kind == "explain":
        from lightning_modules.explain.predictor import ExplanationPredictor

        return Model(ExplanationPredictor.load(folder.main / "export", pick_device(device), precision), folder, kind)
    if kind == "captions":
        from lightning_modules.captions.checker import Checker

        return Model(Checker.load(folder.main / "export", pick_device(device), precision), folder, kind)

    from lightning_modules.qa.predictor import QAPredictor

    return Model(QAPredictor.load(folder.main, pick_device(device), precision), folder, kind)
