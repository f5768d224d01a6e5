"""The paper's two measures (Table 1), from a judge's verdicts on a sentence's phrases."""

from collections.abc import Sequence

from torch import nn

from lightning_modules.explain.evaluation.judge import is_right
from lightning_modules.vision.metrics import Ratio


class CNP(Ratio):
    """Correct noun phrases, among those judged."""

    def update(self, example: int, verdicts: Sequence[bool]) -> None:  # type: ignore[override]
        super().update(example, sum(verdicts), len(verdicts))


class CS(Ratio):
    """Correct sentences."""

    def update(self, example: int, verdicts: Sequence[bool]) -> None:  # type: ignore[override]
        super().update(example, is_right(verdicts))


class SentenceMetrics(nn.Module):
    """CNP and CS, by the broad judge and by the strict one."""

    def __init__(self) -> None:
        super().__init__()
        self.cnp, self.cs = CNP(), CS()
        self.strict_cnp, self.strict_cs = CNP(), CS()

    def update(self, example: int, *, broad: Sequence[bool], strict: Sequence[bool]) -> None:
        self.cnp.update(example, broad)
        self.cs.update(example, broad)
        self.strict_cnp.update(example, strict)
        self.strict_cs.update(example, strict)

    def compute_and_reset(self) -> dict[str, float]:
        metrics: dict[str, Ratio] = {
            "cnp": self.cnp,
            "cs": self.cs,
            "strict_cnp": self.strict_cnp,
            "strict_cs": self.strict_cs,
        }
        scores = {name: float(metric.compute()) for name, metric in metrics.items()}
        for metric in metrics.values():
            metric.reset()
        return scores
