"""What every QA head shares in training, and the ranking loss. A `Scorer` then decides with a head's weights.

A user's own head is saved as an ONNX graph, so its model opens without the user's code, and exports like any other.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fieldmark.encoders.int8 import OPSET
from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.evidence.memory import Addressing, EvidenceMemory, Write, index_loss
from fieldmark.evidence.metric import Projection
from fieldmark.io.errors import InputError, first_line
from fieldmark.qa.scorers import GRAPH_INPUTS


class TrainingScores(NamedTuple):
    logit: Tensor  # (batch,)
    write: Write | None = None  # what the batch writes to the memory
    memory_loss: Tensor | float = 0.0


class Head(nn.Module):
    """Scores a pair from its vector x. For a head of your own, subclass this and write `forward`.

    Attributes:
        width: That of x, which is the encoder's features or, with `components`, a `Projection` of them.
        memory: With `cells`, the evidence memory. Unless `forward` reads it, it only groups the training rows.
        weight: A vector of that width, which starts at 0. The L2 penalty applies to it alone.
    """

    POINTWISE: ClassVar[float] = 1.0  # the weight of each pair's own loss, beside the listwise one

    def __init__(
        self, dim: int, components: int, cells: int, epsilon: float, addressing: Addressing, temperature: float
    ) -> None:
        super().__init__()
        self.width = min(components, dim) or dim
        self.projection = Projection(dim, self.width) if components else None
        self.memory = EvidenceMemory(self.width, cells, epsilon, addressing, temperature) if cells else None
        self.weight = nn.Parameter(torch.zeros(self.width))

    def forward(self, x: Tensor, own_logit: Tensor) -> Tensor:
        """Each pair's logit. x is (pairs, width). `own_logit` is a reranker's own score, or 0 for other encoders."""
        raise InputError(f"{type(self).__name__} needs a method forward(x, own_logit) that gives each pair's logit.")

    def training_scores(self, embedded: Encoded, questions: Tensor) -> TrainingScores:
        return self._with_index(self(embedded.features, embedded.logit), embedded.features)

    @property
    def needs_start(self) -> bool:
        """Whether `start` is still to be called. A resumed run's checkpoint has its result."""
        return self.projection is not None and not self.projection.matrix.any()

    @torch.no_grad()
    def start(self, sample: Encoded, labels: Tensor) -> None:
        """Fit what needs no gradients to a random sample of training rows."""
        if self.projection:
            self.projection.fit(sample.features)
        if self.memory:
            self.memory.cells[: len(labels)] = F.normalize(self.embed(sample).features[: len(self.memory.cells)])

    def embed(self, encoded: Encoded) -> Encoded:
        """The same rows, with x as their features."""
        if not self.projection:
            return encoded
        with self.in_float32():
            return encoded._replace(features=self.projection(encoded.features))

    def in_float32(self) -> torch.autocast:
        """In half precision, near scores would tie and small writes would round away."""
        return torch.autocast(self.weight.device.type, enabled=False)

    def _with_index(self, logit: Tensor, x: Tensor) -> TrainingScores:
        """Where the memory only groups the rows, it is trained by a loss of its own."""
        if not self.memory:
            return TrainingScores(logit)
        memory_loss, write = index_loss(self.memory, F.normalize(x))
        return TrainingScores(logit, write, memory_loss)


def ranking_loss(logit: Tensor, label: Tensor, question: Tensor, listwise: float, pointwise: float = 1) -> Tensor:
    """The paper's cross-entropy, plus `listwise` times that of picking a correct answer among its question's."""
    loss = pointwise * F.binary_cross_entropy_with_logits(logit, label)
    if not listwise:
        return loss
    _, question = question.unique(return_inverse=True)
    zeros = logit.new_zeros(int(question.max()) + 1)  # (questions,)
    largest = zeros.scatter_reduce(0, question, logit.detach(), "amax", include_self=False)
    shifted = logit - largest[question]
    log_p = shifted - zeros.index_add(0, question, shifted.exp()).log()[question]
    share = label / zeros.index_add(0, question, label).clamp(min=1)[question]  # a question's positives sum to 1
    return loss - listwise * (share * log_p).sum() / len(zeros)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


@torch.no_grad()
def run_head(head: Head, x: np.ndarray, own_logit: np.ndarray) -> np.ndarray:
    device = head.weight.device
    with evaluating(head), head.in_float32():
        output = head(torch.tensor(x, device=device), torch.tensor(own_logit, device=device))
    return output.float().cpu().numpy()


@torch.inference_mode(False)
def as_graph(head: Head) -> np.ndarray:
    """The bytes of the graph of `forward`."""
    device, written = head.weight.device, io.BytesIO()
    example = torch.linspace(-1, 1, 3 * head.width, device=device).view(3, -1), torch.ones(3, device=device)
    options: dict[str, Any] = {
        "input_names": list(GRAPH_INPUTS),
        "dynamic_axes": {name: {0: "pairs"} for name in GRAPH_INPUTS},
    }
    try:
        with warnings.catch_warnings(action="ignore"), head.in_float32():
            torch.onnx.export(head, example, written, dynamo=False, opset_version=OPSET, **options)  # type: ignore[arg-type]
    except InputError:
        raise
    except Exception as error:  # a user's code may raise anything
        reason = first_line(error)[:200]
        raise InputError(
            f"The head {type(head).__name__} could not be saved, since it cannot be traced: {reason}"
        ) from error
    return np.frombuffer(written.getvalue(), np.uint8)
