"""The audit of labelled pairs: how likely each label is to be wrong, judged without trusting it.

Two small logistic models guess each row's true label. Both allow for labels being flipped, at rates that they
estimate, and both guess for a row as if it had been left out of their fit. The first sees the row's features. The
second also sees the question's other candidates: a better answer that is already marked correct makes a second
positive less likely, and a question with no credible positive has probably lost one.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fieldmark.evidence.neighbours import Index
from fieldmark.evidence.rows import Record
from fieldmark.evidence.vote import sigmoid
from fieldmark.qa.pairs import Pair, conflicts, question_numbers

if TYPE_CHECKING:  # only encoding and projecting need torch, so an export's own rows are judged without it
    from fieldmark.encoders.pair_encoder import Encoded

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
    logit: np.ndarray  # (rows,): of being a correct answer, before the row's own label is seen
    label_logit: np.ndarray  # (rows,): what that label adds to it


def suspicions(pairs: Sequence[Pair], x: np.ndarray, zero_shot: np.ndarray) -> np.ndarray:
    """The probability that each label is wrong. `x` holds projected features, `zero_shot` the encoder's own logits."""
    labels = np.array([pair.label for pair in pairs], np.float32)
    alone = _guess(zero_shot[:, None] / 2, x, labels, ALONE)
    in_context = _guess(alone.logit[:, None], _context(alone, np.array(question_numbers(pairs))), labels, IN_CONTEXT)
    label_logit = in_context.label_logit.copy()
    for copies in conflicts(pairs):
        label_logit[copies] = label_logit[copies].sum()  # copies share one true label, and each votes on it
    posterior = in_context.logit + label_logit
    return sigmoid((posterior * (1 - 2 * labels)).astype(np.float64))


def _guess(baseline: np.ndarray, features: np.ndarray, labels: np.ndarray, prior: Prior) -> Guess:
    """Logistic regression and two flip rates, by Fisher scoring. With little data, the logits stay near `baseline`."""
    design = np.ascontiguousarray(np.hstack([baseline, np.ones_like(baseline), features]).T)  # (weights, rows)
    start = np.array([1.0, 0.0] + [0.0] * features.shape[1] + [RATE_START] * 2, np.float32)
    precision = np.array([prior.slope, 0.1] + [prior.features] * features.shape[1] + [RATE_PRECISION] * 2, np.float32)
    fitted, step, jacobian = start.copy(), np.zeros_like(start), np.empty((len(start), len(labels)), np.float32)
    for _ in range(STEPS):
        logit, room = fitted[:-2] @ design, sigmoid(fitted[-2:])
        p, rates = sigmoid(logit), LEAST_RATE + RATE_RANGE * room  # of wrong answers marked 1, and correct ones 0
        marked = rates[0] * (1 - p) + (1 - rates[1]) * p  # the probability of being labelled 1
        noise = np.sqrt(marked * (1 - marked))
        np.multiply(design, (1 - rates.sum()) * p * (1 - p) / noise, out=jacobian[:-2])
        jacobian[-2:] = np.stack([1 - p, -p]) * (RATE_RANGE * room * (1 - room))[:, None] / noise
        residual = (marked - labels) / noise
        inverse = np.linalg.inv(jacobian @ jacobian.T + np.diag(precision))
        gradient = jacobian @ residual + precision * (fitted - start)
        step = inverse @ gradient * (0.6 if gradient @ step < 0 else 1)  # or a rare flip's rate swings to and fro
        size = max(np.sqrt(np.mean((step[:-2] @ design) ** 2)), np.abs(step[-2:]).max())
        fitted -= step / max(size / LONGEST_STEP, 1)
        if size < LAST_STEP:
            break
    # One Newton step back from each row's own term of the loss gives its leave-one-out logit without refitting.
    leverage = inverse @ jacobian
    own_say = np.einsum("ij,ij->j", leverage, jacobian)
    left_out = logit + residual * np.einsum("ij,ij->j", leverage[:-2], design) / (1 - own_say)
    if_correct = np.where(labels > 0, 1 - rates[1], rates[1])  # the probability of each row's label
    if_wrong = np.where(labels > 0, rates[0], 1 - rates[0])
    return Guess(left_out, np.log(if_correct / if_wrong))


def _context(alone: Guess, questions: np.ndarray) -> np.ndarray:
    """What the other candidates of its question say about each row, standardised."""

    def others(values: np.ndarray) -> np.ndarray:
        return (np.bincount(questions, values)[questions] - values).astype(np.float32)

    logit, belief = alone.logit.clip(-12, 12), sigmoid(alone.logit + alone.label_logit)
    rivals = others(np.ones_like(logit))
    features = np.column_stack(
        [
            np.log1p(rivals),
            others(logit) / rivals.clip(min=1),
            np.log(others(np.exp(logit)).clip(min=1e-3)),  # how good its best rivals look
            np.log1p(others(sigmoid(logit))),  # how many correct answers they seem to hold
            np.log1p(others(belief)),  # the same, once their labels are seen
            np.exp(others(np.log(1 - 0.999 * belief))),  # the chance that they hold none
        ]
    )
    return (features - features.mean(axis=0)) / features.std(axis=0).clip(min=0.1)


def project(encoded: "Encoded") -> np.ndarray:
    import torch

    from fieldmark.evidence.metric import Projection

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        sample = encoded.features[torch.randperm(len(encoded.features))[:SAMPLE]]
        return Projection(sample.shape[1], COMPONENTS).fit(sample).forward(encoded.features).numpy()


def audit_pairs(pairs: Sequence[Pair], encoded: "Encoded") -> list[Record]:
    """A record for every row, the most suspect first."""
    import torch

    by_content = sorted(range(len(pairs)), key=lambda i: (pairs[i].key, pairs[i].label))  # the file's order has no say
    encoded = encoded.take(torch.tensor(by_content))
    return suspects([pairs[i] for i in by_content], project(encoded), encoded.logit.numpy())


def suspects(pairs: Sequence[Pair], x: np.ndarray, zero_shot: np.ndarray) -> list[Record]:
    """As `audit_pairs`, from what `suspicions` takes."""
    labels, doubt = np.array([pair.label for pair in pairs]), suspicions(pairs, x, zero_shot)
    suggested = np.where(doubt > 0.5, 1 - labels, labels)
    order = np.argsort(-doubt, stable=True)
    worst = order[:EXPLAINED]
    hits = Index(x, labels).nearest(x[worst], 1 - labels[worst], k=2)
    disagreeing = {i: [row for row, _ in near] for i, near in zip(worst.tolist(), hits, strict=True)}
    twins: dict[int, list[int]] = {}
    for group in conflicts(pairs):
        marked = [[i for i in group if pairs[i].label == label][:2] for label in (0, 1)]
        twins |= {i: marked[int(not pairs[i].label)] for i in group}

    def record(i: int) -> Record:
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
