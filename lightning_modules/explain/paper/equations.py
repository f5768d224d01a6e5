"""The five equations of section 3, in the paper's order."""

from collections.abc import Sequence

from torch import Tensor

from lightning_modules.explain.paper.candidates import Candidate

MARGIN = 1


def ranking_loss(true: Tensor, flipped: Tensor) -> Tensor:
    """L_rank = max(0, S_r(flipped) - S_r(true) + 1), averaged over the pairs (eq. 1)."""
    return (MARGIN - (true - flipped)).relu().mean()


def fluent_enough(candidates: Sequence[Candidate], threshold: float) -> list[Candidate]:
    """The indicator 1(S_f > T) of eq. 2. If no sentence passes, the most fluent one does.

    The others are discarded, as the paper's text says, and not multiplied by 0: a zero would beat every negative score.
    """
    passing = [candidate for candidate in candidates if candidate.fluency > threshold]
    return passing or [max(candidates, key=lambda candidate: candidate.fluency)]


def best_sentence(candidates: Sequence[Candidate], threshold: float) -> Candidate:
    """The one with the highest S = 1(S_f > T) S_r (eq. 2)."""
    return max(fluent_enough(candidates, threshold), key=lambda candidate: candidate.critic)


def relevance_loss(log_p: Tensor) -> Tensor:
    """L_rel: the mean over people's captions of -log p(w | I, C), which is summed over a caption's words (eq. 3)."""
    return -log_p.mean()


def discriminative_loss(log_p: Tensor, reward: Tensor, baseline: bool) -> Tensor:
    """L_discr = E[R(w)] (eq. 4), by REINFORCE: not its value, but one whose gradient estimates its gradient.

    Both tensors are (photos, samples). `baseline` is ours: it lowers the variance, and adds no bias.
    """
    if baseline:
        mean_of_others = (reward.sum(dim=1, keepdim=True) - reward) / (reward.shape[1] - 1)
        reward = reward - mean_of_others
    return (reward * log_p).mean()


def explainer_loss(relevance: Tensor, discriminative: Tensor, weight: float) -> Tensor:
    """L_VEG = L_rel - λ L_discr (eq. 5)."""
    return relevance - weight * discriminative
