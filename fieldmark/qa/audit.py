"""The audit of labelled pairs: how likely each label is to be wrong, judged without trusting it.

Two small logistic models guess each row's true label. Both allow for labels being flipped, at rates that they
estimate, and both guess for a row as if it had been left out of their fit. The first sees the row's features. The
second also sees the question's other candidates: a better answer that is already marked correct makes a second
positive less likely, and a question with no credible positive has probably lost one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fieldmark.encoders.pair_encoder import Encoded
from fieldmark.evidence.metric import Projection
from fieldmark.evidence.neighbours import Index
from fieldmark.qa.pairs import Pair, conflicts, question_numbers

COMPONENTS = 64  # principal components to judge by; more of them fit the wrong labels too
STEPS = 15
LONGEST_STEP, LAST_STEP = 2.0, 0.05  # in logits
LEAST_RATE, RATE_RANGE = 0.01, 0.44  # a flip rate lies between 1% and 45%
RATE_START, RATE_PRECISION = -1.5, 0.5  # a wide prior round 9%, on the logit of a rate's place in that range

SAMPLE = 2048  # rows that the projection is fitted to
EXPLAINED = 2000  # the most suspect rows get neighbours; for every row it would take quadratic time


class Prior(NamedTuple):
    """Precisions of the Gaussian priors on a model's weights."""

    slope: float  # of the logit that it starts from
    features: float


# In a small file, a flatter slope would explain wrong labels away, and too few would be counted.
ALONE = Prior(slope=25.0, features=100.0)
# The first model's logits are shrunk towards 0, so the second is free to sharpen them.
IN_CONTEXT = Prior(slope=0.3, features=10.0)


class Guess(NamedTuple):
    logit: Tensor  # (rows,): of being a correct answer, before the row's own label is seen
    label_logit: Tensor  # (rows,): what that label adds to it


def suspicions(pairs: Sequence[Pair], x: Tensor, zero_shot: Tensor) -> Tensor:
    """The probability that each label is wrong. `x` holds projected features, `zero_shot` the encoder's own logits."""
    labels = torch.from_numpy(np.array([pair.label for pair in pairs], dtype=np.float32))
    questions = torch.from_numpy(np.array(question_numbers(pairs)))
    alone = _guess(zero_shot[:, None] / 2, x, labels, ALONE)
    in_context = _guess(alone.logit[:, None], _context(alone, questions), labels, IN_CONTEXT)
    label_logit = in_context.label_logit.clone()
    for copies in conflicts(pairs):
        label_logit[copies] = label_logit[copies].sum()  # copies share one true label, and each votes on it
    posterior = in_context.logit + label_logit
    return (posterior * (1 - 2 * labels)).double().sigmoid()


def _guess(baseline: Tensor, features: Tensor, labels: Tensor, prior: Prior) -> Guess:
    """Logistic regression and two flip rates, by Fisher scoring. With little data, the logits stay near `baseline`."""
    design = torch.cat([baseline.T, torch.ones_like(baseline.T), features.T])  # (weights, rows)
    start = torch.tensor([1.0, 0.0] + [0.0] * features.shape[1] + [RATE_START] * 2)
    precision = torch.tensor([prior.slope, 0.1] + [prior.features] * features.shape[1] + [RATE_PRECISION] * 2)
    fitted, step, jacobian = start.clone(), torch.zeros_like(start), design.new_empty(len(start), len(labels))
    for _ in range(STEPS):
        logit, room = fitted[:-2] @ design, fitted[-2:].sigmoid()
        p, rates = logit.sigmoid(), LEAST_RATE + RATE_RANGE * room  # of wrong answers marked 1, and correct ones 0
        marked = rates[0] * (1 - p) + (1 - rates[1]) * p  # the probability of being labelled 1
        noise = (marked * (1 - marked)).sqrt()
        torch.mul(design, (1 - rates.sum()) * p * (1 - p) / noise, out=jacobian[:-2])
        jacobian[-2:] = torch.stack([1 - p, -p]) * (RATE_RANGE * room * (1 - room))[:, None] / noise
        residual = (marked - labels) / noise
        inverse = torch.linalg.inv(jacobian @ jacobian.T + precision.diag())
        gradient = jacobian @ residual + precision * (fitted - start)
        step = inverse @ gradient * (0.6 if gradient @ step < 0 else 1)  # or a rare flip's rate swings to and fro
        size = max((step[:-2] @ design).square().mean().sqrt(), step[-2:].abs().max())
        fitted -= step / max(size / LONGEST_STEP, 1)
        if size < LAST_STEP:
            break
    # One Newton step back from each row's own term of the loss gives its leave-one-out logit without refitting.
    leverage = inverse @ jacobian
    left_out = logit + residual * (leverage[:-2] * design).sum(dim=0) / (1 - (leverage * jacobian).sum(dim=0))
    if_correct = torch.where(labels > 0, 1 - rates[1], rates[1])  # the probability of each row's label
    if_wrong = torch.where(labels > 0, rates[0], 1 - rates[0])
    return Guess(left_out, (if_correct / if_wrong).log())


def _context(alone: Guess, questions: Tensor) -> Tensor:
    """What the other candidates of its question say about each row, standardised."""

    def others(values: Tensor) -> Tensor:
        values = values.double()
        return (values.new_zeros(len(values)).index_add(0, questions, values)[questions] - values).float()

    logit, belief = alone.logit.clamp(-12, 12), (alone.logit + alone.label_logit).sigmoid()
    rivals = others(torch.ones_like(logit))
    features = torch.stack(
        [
            rivals.log1p(),
            others(logit) / rivals.clamp(min=1),
            others(logit.exp()).clamp(min=1e-3).log(),  # how good its best rivals look
            others(logit.sigmoid()).log1p(),  # how many correct answers they seem to hold
            others(belief).log1p(),  # the same, once their labels are seen
            others((1 - 0.999 * belief).log()).exp(),  # the chance that they hold none
        ],
        dim=1,
    )
    return (features - features.mean(dim=0)) / features.std(dim=0, correction=0).clamp(min=0.1)


def project(encoded: Encoded) -> torch.Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        sample = encoded.features[torch.randperm(len(encoded.features))[:SAMPLE]]
        return Projection(sample.shape[1], COMPONENTS).fit(sample).forward(encoded.features)


def audit_pairs(pairs: Sequence[Pair], encoded: Encoded) -> list[dict[str, Any]]:
    """A record for every row, the most suspect first."""
    by_content = sorted(range(len(pairs)), key=lambda i: (pairs[i].key, pairs[i].label))  # the file's order has no say
    pairs, encoded = [pairs[i] for i in by_content], encoded.take(torch.tensor(by_content))
    x, labels = project(encoded), torch.tensor([pair.label for pair in pairs])
    doubt = suspicions(pairs, x, encoded.logit)
    suggested = torch.where(doubt > 0.5, 1 - labels, labels)
    order = doubt.argsort(descending=True, stable=True)
    worst = order[:EXPLAINED]
    hits = Index(x.numpy(), labels.numpy()).nearest(x[worst].numpy(), 1 - labels[worst].numpy(), k=2)
    disagreeing = {i: [row for row, _ in near] for i, near in zip(worst.tolist(), hits, strict=True)}
    twins: dict[int, list[int]] = {}
    for group in conflicts(pairs):
        marked = [[i for i in group if pairs[i].label == label][:2] for label in (0, 1)]
        twins |= {i: marked[int(not pairs[i].label)] for i in group}

    def record(i: int) -> dict[str, Any]:
        label, doubted = bool(pairs[i].label), int(suggested[i]) != pairs[i].label
        if i in twins:
            reason = f"the same pair is labelled {int(not label)} in row {pairs[twins[i][0]].row}"
        else:
            reason = f"reads like a {'wrong' if label else 'correct'} answer" if doubted else "the label fits"
        return pairs[i].quote() | {
            "suspicion": float(doubt[i]),
            "suggested_label": int(suggested[i]),
            "conflict": i in twins,
            "reason": reason,
            "disagreeing": [pairs[j].quote() for j in twins.get(i) or disagreeing.get(i, [])],
        }

    return [record(i) for i in order.tolist()]
