"""Fine-tuned weights, on their way from one stage to a later one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from datamodules.io.errors import InputError
from datamodules.io.files import read_json, write_json
from lightning_modules.backends.pair_encoder import EncoderSettings, members, tuned_prefix
from lightning_modules.tensors import read_tensors, write_tensors

Weights = dict[str, Tensor]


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
