"""Any backbone as a `PatchNetwork`, on its device's fast path, and as ONNX for an export."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import onnx
import torch
from PIL import Image
from pydantic import PositiveInt
from torch import Tensor, nn
from typing_extensions import TypedDict

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.exporting import check_written, exported_format
from fieldmark.encoders.network import FACTS
from fieldmark.encoders.to_onnx import cached_network, save_graph, traced, write_graph
from fieldmark.encoders.vision import dinov2_int8
from fieldmark.encoders.vision.backbone import Backbone
from fieldmark.encoders.vision.patches import FILES, PATCHES, PIXELS, Look, OnnxPatches, PatchNetwork
from fieldmark.io.errors import InputError
from fieldmark.io.files import write_json

log = logging.getLogger(__name__)

PHOTOS_PER_BATCH = 8


class PatchSettings(TypedDict):
    """The frozen backbone. The defaults are in experiments/explain/_base.yaml.

    Attributes:
        name: A vision model, by its Hugging Face name or as a folder.
        revision: A commit, tag or branch.
        side: The patches across and down a photo, for DINOv2. Other backbones take their own size.
        precision: Its number format, whatever the Trainer's is.
    """

    name: str
    revision: str | None
    side: PositiveInt
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]


def pin_backbone(settings: PatchSettings) -> PatchSettings:
    name, revision = pretrained.pin(settings["name"], settings["revision"])
    return settings | {"name": name, "revision": revision}


class PatchEncoder(PatchNetwork):
    """The backbone is loaded on first need. `settings` must be pinned."""

    def __init__(self, settings: PatchSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device
        self.name, self.revision = settings["name"], str(settings["revision"])
        config = pretrained.read_config(self.name, self.revision)
        has_int8 = dinov2_int8.can_convert(config)
        if settings["precision"] == "int8" and not has_int8:
            raise InputError(f"The precision int8 needs a DINOv2, and {self.name} is not one. Use auto.")
        is_worth_it = has_int8 and config["hidden_size"] >= precision.NARROWEST_IN_INT8
        self.precision = precision.resolve(settings["precision"], device, int8=is_worth_it)

    @property
    def key(self) -> dict[str, object]:
        """All that its features depend on. The revision stands for the model, so a renamed folder keeps its cache."""
        rounding = precision.rounding(self.precision)
        return {"kind": "patches", "revision": self.revision, "side": self.settings["side"], "precision": rounding}

    def features(self, images: Sequence[Image.Image]) -> Sequence[np.ndarray]:
        return self._network.features(images)

    def write(self, folder: Path) -> None:
        """For an export. What was written is read back, and must agree with transformers' own code."""
        exact, number_format = self._in_torch("float32", torch.device("cpu")), exported_format(self.precision)
        save_graph(self.key, number_format, exact.converted, OnnxPatches.load, folder)
        photos = [photo.rotate(180) for photo in list(dinov2_int8.calibration_photos())[:2]]

        def encode(network: PatchNetwork) -> np.ndarray:
            return np.stack(network.features(photos)).reshape(len(photos), -1)

        check_written(self.name, number_format, encode(exact), lambda: encode(OnnxPatches.load(folder)), "photo")

    @pretrained.loaded_once
    def _network(self) -> PatchNetwork:
        precision.announce(self.name, self.device, self.precision)
        if self.precision != "int8":
            return self._in_torch(self.precision, self.device)
        return cached_network(
            self.key, lambda: self._in_torch("float32", self.device).converted("int8"), OnnxPatches.load
        )

    def _in_torch(self, number_format: str, device: torch.device) -> "_TorchPatches":
        backbone = Backbone(self.name, self.revision, precision.DTYPES[number_format])
        precision.keep_freed_memory()
        size = self.settings["side"] * backbone.model.config.patch_size if backbone.is_dinov2 else backbone.photo_size
        return _TorchPatches(pretrained.place(backbone, device), Look(size, backbone.mean, backbone.std))


class _Converted(NamedTuple):
    graph: onnx.ModelProto
    look: Look
    precision: str

    def network(self) -> OnnxPatches:
        return OnnxPatches(self.graph.SerializeToString(), self.look, self.precision, torch.get_num_threads())

    def save(self, folder: Path) -> None:
        write_json(folder / FACTS, {"look": asdict(self.look), "precision": self.precision})
        write_graph(folder, self.graph, FILES)


class _TorchPatches(PatchNetwork):
    def __init__(self, backbone: Backbone, look: Look) -> None:
        self.grid, self.look = _Grid(backbone).eval(), look

    @torch.no_grad()
    def features(self, images: Sequence[Image.Image]) -> list[np.ndarray]:
        found: list[np.ndarray] = []
        with torch.autocast(self.grid.backbone.model.device.type, enabled=False):
            for start in range(0, len(images), PHOTOS_PER_BATCH):
                pixels = np.stack([self.look.pixels(image) for image in images[start : start + PHOTOS_PER_BATCH]])
                found.extend(self.grid(torch.from_numpy(pixels)).cpu().numpy())
        return found

    @torch.no_grad()
    def converted(self, number_format: str) -> _Converted:
        with torch.autocast("cpu", enabled=False):
            if number_format == "int8":
                graph = dinov2_int8.int8_graph(self.grid.backbone.model, self.look)
            else:
                graph = traced(self.grid, {PIXELS: torch.zeros(1, 3, self.look.size, self.look.size)}, [PATCHES])
        return _Converted(graph, self.look, number_format)


class _Grid(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, pixels: Tensor) -> Tensor:
        return self.backbone.encode_pixels(pixels).patches.flatten(1, 2)  # (photos, patches, dim)
