"""Fine-tuned encoders: their weights on disk and between stages, loading them, and distilling a teacher into one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fieldmark.encoders.frozen_pairs import cached_features, frozen_encoder
from fieldmark.encoders.pair_encoder import members, pin_pair_encoder, tuned_members, tuned_prefix
from fieldmark.encoders.pair_features import EncodePairs, PairArrays, TextPair
from fieldmark.encoders.pretrained import loaded_once, pick_device
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.evidence.stored import TUNED, Stored
from fieldmark.io.errors import InputError
from fieldmark.io.files import file_digest, read_json
from fieldmark.io.tensors import read_tensors, write_tensors
from fieldmark.qa.pairs import Pair
from fieldmark.qa.predictor import QAPredictor

Weights = dict[str, Tensor]

TUNED_ENCODER = "tuned_encoder"  # what a stage that fine-tunes writes
SPREAD = 2.0  # of the teacher's scores: about that of a fine-tuned encoder's own


def save_tuned(folder: Path, weights: Mapping[str, Tensor]) -> str:
    """Write the weights into a model's folder, and return their hash. With no weights, the hash is empty."""
    if not weights:
        return ""
    write_tensors(folder / TUNED, {f"encoder.{name}": value for name, value in weights.items()})
    return file_digest(folder / TUNED)


def read_tuned(folder: Path) -> Weights:
    saved = read_tensors(folder / TUNED)
    return {name.removeprefix("encoder."): saved[name] for name in saved if name.startswith("encoder.")}


def load_tuned(stages: Sequence[str], inputs: Mapping[str, Path], encoder: EncoderSettings) -> Weights:
    """Each stage's weights go to the member of `encoder` that it fine-tuned. Several for one member are averaged.

    `stages` are names in `inputs`, or folders. With none, it is the run's last stage that fine-tuned, if the
    caller has asked for `TUNED_ENCODER`. `encoder` has its revisions pinned.
    """
    revisions = [member["revision"] for member in members(encoder)]
    by_member: dict[int, list[Weights]] = {}
    for stage in stages or inputs.keys() & {TUNED_ENCODER}:
        folder = inputs.get(stage, Path(stage)) / "export"
        theirs = read_json(folder / "model.json")["encoder"]
        if theirs["revision"] not in revisions:
            raise InputError(f"start_from: '{stage}' fine-tuned {theirs['name']}, which is no encoder of this stage.")
        saved = read_tuned(folder) if (folder / TUNED).exists() else {}
        weights = {name: weight for name, weight in saved.items() if name.startswith("model.")}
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


def teacher_scores(teacher: Stored, folder: Path, pairs: list[Pair], device: torch.device) -> Tensor:
    """A voting teacher gives the coordinate that it ranks by: its vote would repeat a training row's own label."""
    tuned = read_tuned(folder) if teacher.settings["tuned"] else {}
    encoded = cached_features(pin_pair_encoder(teacher.settings["encoder"]), pairs, device, tuned)
    scorer = QAPredictor.read(teacher, []).scorer
    scores = scorer.forward(scorer.embed(encoded.arrays())).reshape(len(pairs), -1)[:, -1]
    return torch.from_numpy(scores * SPREAD / max(scores.std(), 1e-6)).float()


class PretrainedEncoder:
    """The encoder or one partner, with its fine-tuned weights. It is loaded on first need."""

    def __init__(self, settings: EncoderSettings, tuned: Weights, device: torch.device) -> None:
        self.settings, self.tuned, self.device = settings, tuned, device

    def __call__(self, pairs: Sequence[TextPair]) -> PairArrays:
        return self._encode(pairs)

    @loaded_once
    def _encode(self) -> EncodePairs:
        return frozen_encoder(pin_pair_encoder(self.settings), self.device, self.tuned)


def pretrained_encoders(
    settings: Mapping[str, Any], folder: Path, device: str | None, precision: str | None
) -> list[PretrainedEncoder]:
    """Those of the saved model with these `settings`, by default at the precision that it was trained at."""
    encoder = settings["encoder"] | {"precision": precision or settings["encoder"]["precision"]}
    tuned = read_tuned(folder) if settings["tuned"] else {}
    return [PretrainedEncoder(own, weights, pick_device(device)) for own, weights in tuned_members(encoder, tuned)]


def distillation_loss(logit: Tensor, targets: Tensor, questions: Tensor) -> Tensor:
    """The squared error of the margins between a question's candidates. Their common level is left to the labels."""
    gaps = logit - targets
    same = (questions[:, None] == questions).float()  # (batch, batch)
    return (gaps - (same * gaps).sum(dim=1) / same.sum(dim=1)).square().mean()
