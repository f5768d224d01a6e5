"""Reasons to doubt a photo's class, and the limits that training photos set for them."""

from collections.abc import Sequence

import torch

from lightning_modules.backends.scene import Scene
from lightning_modules.backends.scene_encoder import SceneEncoder
from lightning_modules.explain.paper.counterfactual import PhotoIndex
from lightning_modules.explain.settings import ExplanationThresholds

MIN_PROBABILITY = 0.5  # of the likeliest class
OUTLIERS = 0.01  # the fraction of the training photos that each limit would flag, before its slack
PRESENCE_SLACK, SIMILARITY_SLACK = 0.5, 0.02  # a small set does not show how odd a good photo can be


def presence(encoder: SceneEncoder, scene: Scene, subject: str) -> float:
    """The grounder's best logit for the subject."""
    return float(scene.regions.match(encoder.embed([subject])).max())


def presence_limit(presences: Sequence[float]) -> float:
    return float(torch.tensor(presences).quantile(OUTLIERS)) - PRESENCE_SLACK


def similarity_limit(index: PhotoIndex) -> float:
    """From each training photo's similarity to its nearest other one."""
    top_two = [(rows @ index.features.T).topk(2).values for rows in index.features.split(256)]
    nearest_other = torch.cat(top_two)[:, 1]
    return float(nearest_other.quantile(OUTLIERS)) - SIMILARITY_SLACK


def find_doubts(
    subject: str, presence: float, similarity: float, probability: float, limits: ExplanationThresholds
) -> list[str]:
    checks = {
        f"no {subject} was found": presence < limits.min_presence,
        "it is unlike every training photo": similarity < limits.min_similarity,
        "no class is clearly the likeliest": probability < MIN_PROBABILITY,
    }
    return [doubt for doubt, holds in checks.items() if holds]
