"""The phrase critic, which explanations and captions share, and the logistic regression that calibrates scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fieldmark.io.tensors import SavedNetwork


class CriticNetwork(SavedNetwork):
    """f_critic({(A, R, s)}): an LSTM over a sentence's grounded phrases, and two layers on top.

    With `phrase_head`, two more layers judge each phrase alone. Without, a phrase is a sentence of one.

    Args:
        text: The width of a phrase's vector, A.
        region: The width of a region's features, R.
        scores: How many numbers the grounder gives for a phrase, s.
        hidden: The width of the LSTM.
        dropout: Of A and R.
        phrase_head: Our addition; the paper has none.
    """

    def __init__(self, text: int, region: int, scores: int, hidden: int, dropout: float, phrase_head: bool) -> None:
        super().__init__(
            text=text, region=region, scores=scores, hidden=hidden, dropout=dropout, phrase_head=phrase_head
        )
        self.text = _projection(text, 2 * hidden, dropout)
        self.region = _projection(region, 2 * hidden, dropout)
        self.scores = _projection(scores, hidden, 0)
        self.lstm = nn.LSTM(hidden, hidden, batch_first=True)
        self.top = _two_layers(hidden)
        self.alone = _two_layers(hidden) if phrase_head else None

    def encode(self, text: Tensor, region: Tensor, scores: Tensor) -> Tensor:
        """One vector for each (A, R, s). The product lets it ask whether this region has this attribute."""
        a, a_gate = self.text(text).chunk(2, dim=1)
        r, r_gate = self.region(region).chunk(2, dim=1)
        return nn.functional.gelu(a + r + a_gate * r_gate + self.scores(scores))  # (phrases, hidden)

    def forward(self, phrases: Tensor, sentences: Sequence[Sequence[int]]) -> Tensor:
        """S_r of each sentence, which is a list of at least one row of the encoded `phrases`."""
        lengths = [len(sentence) for sentence in sentences]
        longest = max(lengths)
        rows = [[*sentence, *[0] * (longest - len(sentence))] for sentence in sentences]
        device = phrases.device
        return self.score_padded(phrases, torch.tensor(rows, device=device), torch.tensor(lengths, device=device))

    def score_padded(self, phrases: Tensor, rows: Tensor, lengths: Tensor) -> Tensor:
        """The same, from `rows` as (sentences, longest) and the number of phrases in each."""
        with torch.autocast(phrases.device.type, enabled=False):
            # Not phrases[rows], whose gradient several threads would sum in no fixed order.
            states, _ = self.lstm(nn.functional.embedding(rows, phrases.float()))  # (sentences, longest, hidden)
            last_states = states[torch.arange(len(rows), device=rows.device), lengths - 1]
            return self.top(last_states)[:, 0]

    def each(self, phrases: Tensor) -> Tensor:
        """A logit for each of the encoded `phrases`."""
        if self.alone is None:
            return self(phrases, [[row] for row in range(len(phrases))])
        with torch.autocast(phrases.device.type, enabled=False):
            return self.alone(phrases.float())[:, 0]


def _projection(width: int, hidden: int, dropout: float) -> nn.Module:
    standardise = nn.BatchNorm1d(width, eps=2e-4, affine=False)  # the eps keeps a rare colour's bin from dominating
    return nn.Sequential(standardise, nn.Dropout(dropout), nn.Linear(width, hidden))


def _two_layers(hidden: int) -> nn.Module:
    return nn.Sequential(nn.Linear(hidden, hidden), nn.GELU(), nn.Linear(hidden, 1))


def fit_logistic(features: Tensor, labels: Tensor) -> Tensor:
    """Logistic regression by Newton's method. A slight L2 penalty keeps the weights finite on separable labels."""
    x, weight = features.double(), torch.zeros(features.shape[1], dtype=torch.float64)
    for _ in range(15):
        p = (x @ weight).sigmoid()
        curvature = x.T @ (x * (p * (1 - p))[:, None]) + 0.1 * torch.eye(len(weight))
        weight -= torch.linalg.solve(curvature, x.T @ (p - labels) + 0.1 * weight)
    return weight.float()
