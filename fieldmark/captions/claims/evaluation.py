"""The figures for pairs of a true and a false caption, and the blind control, which sees only their text."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

import torch
from torch.nn import functional

from fieldmark.captions.claims.pairs import NEGATION, ClaimPair

THRESHOLDS = (0.5, 0.25, 0.1)
RARE = 0.05  # the share of false captions in `precision_at_5_percent`
SMALLEST_KIND = 40  # pairs; a smaller kind counts for less in a fit


def shares(pairs: Sequence[ClaimPair]) -> list[float]:
    """Each pair's weight in a fit, so that the kinds count alike."""
    sizes = Counter(pair.kind for pair in pairs)
    return [1 / max(sizes[pair.kind], SMALLEST_KIND) for pair in pairs]


def figures(pairs: Sequence[ClaimPair], scores: Sequence[Sequence[float]]) -> dict[str, float]:
    """From each pair's (true, false) scores. Figures without a kind are means over the table's own kinds.

    `pairwise` is how often the true caption scores higher; a tie loses. `accuracy` is of the verdicts at 0.5.
    `precision` and `recall` are those of finding the false captions.
    """
    true, false = torch.tensor(scores, dtype=torch.float64).T
    members = {kind: torch.tensor([pair.kind == kind for pair in pairs]) for kind in sorted({p.kind for p in pairs})}
    counted = [chosen for kind, chosen in members.items() if kind != NEGATION]

    def mean(values: torch.Tensor) -> float:
        return fmean(float(values[chosen].double().mean()) for chosen in counted)

    result = {}
    for name, hits in (("pairwise", true > false), ("accuracy", ((true >= 0.5).double() + (false < 0.5)) / 2)):
        result[name] = mean(hits)
        result |= {f"{name}/{kind}": float(hits[chosen].double().mean()) for kind, chosen in members.items()}
    for threshold in THRESHOLDS:
        recall, alarms = mean(false < threshold), mean(true < threshold)
        at = "" if threshold == 0.5 else f"/below_{threshold}"
        result |= {f"recall{at}": recall, f"false_alarms{at}": alarms, f"precision{at}": precision(recall, alarms, 0.5)}
        result[f"precision_at_5_percent{at}"] = precision(recall, alarms, RARE)
    bins = [
        ((true * 10).long().clamp(max=9) == tenth, (false * 10).long().clamp(max=9) == tenth) for tenth in range(10)
    ]
    result["calibration_error"] = sum(abs(mean((1 - true) * a - false * b)) for a, b in bins) / 2
    return result


def precision(recall: float, false_alarms: float, wrong: float) -> float:
    """Of the flagged captions, in a set where the share `wrong` is false."""
    flagged = wrong * recall + (1 - wrong) * false_alarms
    return wrong * recall / flagged if flagged else 0.0


def blind_terms(caption: str) -> dict[str, float]:
    """Words, pairs of words and length. Capitals and punctuation are left out, as they are for the verifiers."""
    words = re.findall(r"\w+", caption.lower())
    return dict.fromkeys([*words, *map(" ".join, pairwise(words)), "/bias"], 1.0) | {"/length": len(words) / 2}


@torch.enable_grad()
def fit_blind(pairs: Sequence[ClaimPair], l2: float = 3e-4) -> dict[str, float]:
    """Logistic regression on `blind_terms`: what the text alone gives away."""
    captions = [blind_terms(caption) for pair in pairs for caption in (pair.true, pair.false)]
    terms = {term: place for place, term in enumerate(dict.fromkeys(term for each in captions for term in each))}
    cells = [(row, terms[term], value) for row, each in enumerate(captions) for term, value in each.items()]
    rows, columns, values = (torch.tensor(part) for part in zip(*cells, strict=True))
    labels, share = torch.tensor([1.0, 0.0]).repeat(len(pairs)), torch.tensor(shares(pairs)).repeat_interleave(2)
    weights = torch.zeros(len(terms), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        logits = torch.zeros(len(captions)).index_add(0, rows, weights[columns] * values)
        fit = functional.binary_cross_entropy_with_logits(logits, labels, share / share.sum(), reduction="sum")
        total = fit + l2 * weights.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return dict(zip(terms, weights.tolist(), strict=True))


def blind_score(caption: str, weights: dict[str, float]) -> float:
    logit = sum(weights.get(term, 0.0) * value for term, value in blind_terms(caption).items())
    return float(torch.tensor(logit, dtype=torch.float64).sigmoid())
