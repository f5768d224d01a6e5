"""A finished ranker as the teacher of a smaller encoder."""

from pathlib import Path

import torch
from torch import Tensor

from datamodules.qa.pairs import Pair
from lightning_modules.backends.pair_cache import cached_features
from lightning_modules.backends.pair_encoder import pinned
from lightning_modules.qa.extensions.vote_scorer import VoteScorer
from lightning_modules.qa.predictor import QAPredictor
from lightning_modules.tensors import as_tensors

SPREAD = 2.0  # of the teacher's scores: about that of a fine-tuned encoder's own


def teacher_scores(stage: Path, pairs: list[Pair], device: torch.device) -> Tensor:
    """A vote would give a training row its own label back, so it teaches the coordinate that it ranks by."""
    teacher = QAPredictor.load(stage)
    encoded = cached_features(pinned(teacher.settings["encoder"]), pairs, device, as_tensors(teacher.encoders.tuned))
    scorer = teacher.scorer
    embedded = scorer.embed(encoded.arrays())
    scores = scorer.keys(embedded.features)[:, -1] if isinstance(scorer, VoteScorer) else scorer.decide(embedded).logit
    return torch.from_numpy(scores * SPREAD / max(scores.std(), 1e-6)).float()


def distillation_loss(logit: Tensor, targets: Tensor, questions: Tensor) -> Tensor:
    """The squared error of the margins between a question's candidates. Their common level is left to the labels."""
    gaps = logit - targets
    same = (questions[:, None] == questions).float()  # (batch, batch)
    return (gaps - (same * gaps).sum(dim=1) / same.sum(dim=1)).square().mean()
