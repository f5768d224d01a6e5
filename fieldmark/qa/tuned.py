"""What one stage hands to a later one: fine-tuned weights, and a teacher's scores."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from fieldmark.encoders.frozen_pairs import cached_features
from fieldmark.encoders.pair_encoder import members, pin_pair_encoder, tuned_prefix
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json, write_json
from fieldmark.io.tensors import as_tensors, read_tensors, write_tensors
from fieldmark.qa.pairs import Pair
from fieldmark.qa.predictor import QAPredictor
from fieldmark.qa.scorers import VoteScorer

Weights = dict[str, Tensor]

SPREAD = 2.0  # of the teacher's scores: about that of a fine-tuned encoder's own


def save_tuned(stage: Path, encoder: EncoderSettings, weights: Mapping[str, Tensor]) -> None:
    """Laid out like a ranker's export, so that a later stage can start from either."""
    write_tensors(stage / "export/weights.safetensors", {f"encoder.{name}": value for name, value in weights.items()})
    write_json(stage / "export/model.json", {"kind": "encoder", "encoder": encoder})


def load_tuned(stages: Sequence[str], inputs: Mapping[str, Path], encoder: EncoderSettings) -> Weights:
    """Each stage's weights go to the member of `encoder` that it fine-tuned. Several for one member are averaged.

    `stages` are names in `inputs`, or folders. `encoder` is `pinned`.
    """
    revisions = [member["revision"] for member in members(encoder)]
    by_member: dict[int, list[Weights]] = {}
    for stage in stages:
        folder = inputs.get(stage, Path(stage)) / "export"
        theirs = read_json(folder / "model.json")["encoder"]
        if theirs["revision"] not in revisions:
            raise InputError(f"start_from: '{stage}' fine-tuned {theirs['name']}, which is no encoder of this stage.")
        saved = read_tensors(folder / "weights.safetensors")
        weights = {name.removeprefix("encoder."): saved[name] for name in saved if name.startswith("encoder.model.")}
        if weights:
            by_member.setdefault(revisions.index(theirs["revision"]), []).append(weights)
    return {
        tuned_prefix(member) + name: weight
        for member, versions in by_member.items()
        for name, weight in _average(versions).items()
    }


def _average(versions: Sequence[Weights]) -> Weights:
    first, *others = versions
    if any(other.keys() != first.keys() for other in others):
        raise InputError("start_from: stages whose weights are averaged need the same encoder.train_layers.")
    return {name: sum((other[name] for other in others), weight) / len(versions) for name, weight in first.items()}


def teacher_scores(stage: Path, pairs: list[Pair], device: torch.device) -> Tensor:
    """A vote would give a training row its own label back, so it teaches the coordinate that it ranks by."""
    teacher = QAPredictor.load(stage)
    encoded = cached_features(
        pin_pair_encoder(teacher.settings["encoder"]), pairs, device, as_tensors(teacher.encoders.tuned)
    )
    scorer = teacher.scorer
    embedded = scorer.embed(encoded.arrays())
    scores = scorer.keys(embedded.features)[:, -1] if isinstance(scorer, VoteScorer) else scorer.decide(embedded).logit
    return torch.from_numpy(scores * SPREAD / max(scores.std(), 1e-6)).float()


def distillation_loss(logit: Tensor, targets: Tensor, questions: Tensor) -> Tensor:
    """The squared error of the margins between a question's candidates. Their common level is left to the labels."""
    gaps = logit - targets
    same = (questions[:, None] == questions).float()  # (batch, batch)
    return (gaps - (same * gaps).sum(dim=1) / same.sum(dim=1)).square().mean()
