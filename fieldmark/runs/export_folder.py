"""The folder that `export` writes: a model with its encoders as ONNX. Reading it needs no torch, and no network."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, cast

from fieldmark.io.errors import InputError
from fieldmark.io.files import existing, read_json, write_json
from fieldmark.runs.folder import RunFolder, find_latest

if TYPE_CHECKING:
    from fieldmark.encoders.network import Network
    from fieldmark.encoders.pair_features import EncodePairs
    from fieldmark.encoders.text_features import EncodesTexts
    from fieldmark.io.arrays import Arrays


FORMAT = 1
MANIFEST, MODEL, TEXT_ENCODER = "export.json", "model", "text_encoder"


class ExportManifest(TypedDict):
    """`export.json`"""

    format: int
    kind: Literal["qa", "faq"]
    run: str  # the id of the run that was exported
    config: dict[str, Any]  # the little of that run's config which inference reads
    pair_encoders: list[Any]  # the settings of each, which has a folder of its own
    text_encoder: Any  # the settings of an FAQ's encoder, or of the one that searches a bank
    taught: NotRequired[list[dict[str, Any]]]  # what it has been taught since


def pair_encoder_folder(export: Path, number: int) -> Path:
    return export / f"pair_encoder_{number}"


@dataclass(frozen=True)
class ExportedEncoders:
    """Fine-tuned weights are in the graphs, so there are none to keep beside them."""

    members: Sequence["EncodePairs"]
    tuned: "Arrays" = field(default_factory=dict)


@dataclass(frozen=True)
class ExportFolder:
    path: Path

    @cached_property
    def manifest(self) -> ExportManifest:
        path = self.path / MANIFEST
        manifest = read_json(path)
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
            raise InputError(f"{path} is damaged: it names no format.")
        if manifest["format"] > FORMAT:
            raise InputError(f"{self.path} was exported by a newer Fieldmark (format {manifest['format']}). Upgrade.")
        if absent := ExportManifest.__required_keys__ - manifest.keys():
            raise InputError(f"{path} is damaged: it lacks '{min(absent)}'.")
        return cast(ExportManifest, manifest)

    @property
    def config(self) -> dict[str, Any]:
        return self.manifest["config"]

    @property
    def model(self) -> Path:
        return self.path / MODEL

    def pair_encoders(self, device: str | None, precision: str | None) -> ExportedEncoders:
        from fieldmark.encoders.pair_features import PairFeatures

        return ExportedEncoders(
            [
                PairFeatures(self._network(pair_encoder_folder(self.path, number), device, precision), settings)
                for number, settings in enumerate(self.manifest["pair_encoders"], 1)
            ]
        )

    def text_encoder(self, device: str | None, precision: str | None) -> "EncodesTexts":
        from fieldmark.encoders.text_features import TextFeatures

        return TextFeatures(self._network(self.path / TEXT_ENCODER, device, precision), self.manifest["text_encoder"])

    def _network(self, folder: Path, device: str | None, precision: str | None) -> "Network":
        from fieldmark.encoders.network import OnnxNetwork

        if device not in (None, "cpu"):
            raise InputError(f"{self.path} is an export, which runs on the CPU. For '{device}', use its run.")
        network = OnnxNetwork.load(folder)
        if precision not in (None, "auto", network.facts.precision):
            raise InputError(
                f"{self.path} was exported in {network.facts.precision}. "
                f"For {precision}, use its run, or export that again with --precision."
            )
        return network

    def write_taught(self, folder: Path, steps: Sequence[Mapping[str, Any]], save: Callable[[Path], None]) -> None:
        """The same encoders, beside the model that `save` writes. `steps` say what it was taught."""
        numbers = range(1, len(self.manifest["pair_encoders"]) + 1)
        for encoder in (*(pair_encoder_folder(self.path, number) for number in numbers), self.path / TEXT_ENCODER):
            (folder / encoder.name).mkdir(parents=True)
            for file in encoder.iterdir():
                shutil.copyfile(file, folder / encoder.name / file.name)
        save(folder / MODEL)
        write_json(folder / MANIFEST, {**self.manifest, "taught": [*self.manifest.get("taught", []), *steps]})


Folder = RunFolder | ExportFolder


def open_folder(name: str | Path) -> Folder:
    """A finished run, or an export."""
    path = existing(find_latest(name))
    return ExportFolder(path) if (path / MANIFEST).is_file() else RunFolder.open(name)
