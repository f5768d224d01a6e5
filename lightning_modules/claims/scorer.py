"""From the verifiers' answers to probabilities, by a few weights.

A sentence is true if all that it claims is. So each claim has a logistic model over its answers, with the weights of
its group, and a sentence's probability is the product of its claims'. The question about the whole sentence counts as
one more claim. Only whole captions are labelled, and the weights maximise the likelihood of those labels.

A false sentence seldom has more than one wrong detail, so the more details it gives, the less likely each is to be the
wrong one. The claims that describe a thing therefore have the logarithm of that number as a feature, or small doubts
would add up to fail any true description that goes part by part.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch.nn import functional

from datamodules.claims.claim import Sentence
from lightning_modules.claims.questions import Probe, inquiries

DETAILS = ("part", "colour", "marking")  # the groups of claims that count as details
EASED = (*DETAILS, "attribute", "having", "sentence")  # a missing horse is no less wrong among many details

Features = dict[str, float]  # of one claim, as `group/probe`. Those named `bias` need no answer
Weights = Mapping[str, float]
Answer = Callable[[Iterable[Probe]], Mapping[Probe, float]]


def measure(sentences: Sequence[Sentence], answer: Answer, wanted: Callable[[str], bool]) -> list[list[Features]]:
    """The features of each sentence's `inquiries`. Only those whose names are `wanted` are asked for."""
    asked = [
        [
            (group, {name: some for name, some in probes.items() if some and wanted(f"{group}/{name}")})
            for group, probes in inquiries(sentence)
        ]
        for sentence in sentences
    ]
    odds = answer(probe for sentence in asked for _, probes in sentence for some in probes.values() for probe in some)

    def features(group: str, probes: Mapping[str, list[Probe]]) -> Features:
        least = {f"{group}/{name}": min(odds[probe] for probe in some) for name, some in probes.items()}
        return least | {f"{group}/bias": 1.0}

    measured = []
    for sentence in asked:
        details = {"details/bias": math.log(max(sum(group in DETAILS for group, _ in sentence), 1))}
        measured.append([features(group, probes) | (details if group in EASED else {}) for group, probes in sentence])
    return measured


def log_probability(features: Features, weights: Weights) -> float | None:
    """That one claim is true. None if `weights` use no answer about it."""
    used = [name for name in features if name in weights]
    if all(name.endswith("/bias") for name in used):
        return None
    logit = sum(weights[name] * features[name] for name in used)
    return min(logit, 0) - math.log1p(math.exp(-abs(logit)))


def probability(claims: Iterable[Features], weights: Weights) -> float | None:
    """That all the claims are true."""
    judged = [log for features in claims if (log := log_probability(features, weights)) is not None]
    return math.exp(sum(judged)) if judged else None


@torch.enable_grad()
def fit_weights(
    captions: Sequence[Sequence[Features]],
    labels: Sequence[bool],
    shares: Sequence[float],
    names: Sequence[str],
    l2: float,
) -> dict[str, float]:
    """The weights of the features `names`, each caption counting by its share of the loss."""
    answers = {name for name in names if not name.endswith("/bias")}
    rows = [(owner, claim) for owner, claims in enumerate(captions) for claim in claims if answers & claim.keys()]
    names = [name for name in names if any(name in claim for _, claim in rows)]
    if not rows:
        return {}
    x = torch.tensor([[claim.get(name, 0.0) for name in names] for _, claim in rows], dtype=torch.float64)
    owners = torch.tensor([owner for owner, _ in rows])
    is_true, share = torch.tensor(labels), torch.tensor(shares, dtype=torch.float64) / sum(shares)
    weights = torch.tensor([2.0 if name.endswith("/bias") else 0.0 for name in names], dtype=torch.float64)
    optimizer = torch.optim.LBFGS([weights.requires_grad_()], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        log_true = torch.zeros_like(share).index_add(0, owners, functional.logsigmoid(x @ weights))
        log_false = (-log_true.clamp(max=-1e-9).expm1()).log()
        total = -(share * log_true.where(is_true, log_false)).sum() + l2 * weights.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return {name: round(weight, 3) for name, weight in zip(names, weights.tolist(), strict=True)}
