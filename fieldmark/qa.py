"""The Python API of evidence-memory QA. torch is imported on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from datamodules.errors import InputError
from datamodules.qa.pairs import Columns, Format, Pair, read_pairs
from fieldmark.config.compose import compose
from fieldmark.records import Ranked, Suspect, Traced
from fieldmark.run_folder import RunFolder

if TYPE_CHECKING:
    from lightning_modules.qa.predictor import Predictor


class QAModel:
    """A finished QA run, ready to be asked many times. Get one from `load`."""

    def __init__(self, predictor: "Predictor", run: RunFolder) -> None:
        self._predictor, self._run = predictor, run

    def rank(self, question: str, answers: Sequence[str], *, evidence: int = 3) -> list[Ranked]:
        """The answers, best first. `row` counts them from 1 as they were given."""
        if isinstance(answers, str):
            raise InputError("`answers` is a list of candidates, not one text.")
        pairs = [Pair(row, question.strip(), answer.strip()) for row, answer in enumerate(answers, 1)]
        return sorted(self._rank(pairs, evidence), key=lambda record: record["rank"])

    def rank_file(
        self, file: str | Path, *, columns: Columns | None = None, format: Format = "auto", evidence: int = 3
    ) -> list[Ranked]:
        """Every row of a table, in the table's order. Columns that were named for training are known here too."""
        known = self._run.config["data"].get("columns")
        return self._rank(read_pairs(file, columns, format, labelled=False, also=known), evidence)

    def trace(self, *, method: str = "influence", top: int = 3) -> list[Traced]:
        """The run's dev errors, each with the `top` training rows behind it, the strongest link first."""
        from lightning_modules.qa.tracing import Tracer

        return cast(list[Traced], Tracer(self._predictor, self._run.config["seed"]).trace(method, top))

    def _rank(self, pairs: list[Pair], evidence: int) -> list[Ranked]:
        return cast(list[Ranked], self._predictor.rank(self._predictor.embed(pairs), evidence)) if pairs else []


def load(run: str | Path, *, device: str | None = None) -> QAModel:
    """Open a run folder. Nothing that its config names is imported or called."""
    folder = RunFolder.open(run)

    from lightning_modules.pretrained import pick_device
    from lightning_modules.qa.predictor import Predictor

    return QAModel(Predictor.load(folder.main, pick_device(device)), folder)


def audit(
    file: str | Path,
    *,
    columns: Columns | None = None,
    format: Format = "auto",
    encoder: str | None = None,
    device: str | None = None,
) -> list[Suspect]:
    """Every row of a labelled table, the likeliest wrong label first. Features are cached, and training reuses them."""
    pairs = read_pairs(file, columns, format)

    from lightning_modules.pretrained import pick_device
    from lightning_modules.qa import audit as auditing
    from lightning_modules.qa.encoder import pinned, report_cut
    from lightning_modules.qa.frozen import FrozenEncoder

    settings = compose("qa/custom", complete=False)["model"]["encoder"]
    encoded = FrozenEncoder(pinned(settings | {"name": encoder or settings["name"]}))(pairs, pick_device(device))
    report_cut(encoded.cut)
    return cast(list[Suspect], auditing.audit(pairs, encoded))
