"""Photos to scenes and phrases to vectors, by frozen models that are loaded on first need."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Literal

import torch
from PIL import Image
from pydantic import Field
from torch import Tensor
from typing_extensions import TypedDict

from datamodules.io.errors import InputError
from lightning_modules.backends import precision, pretrained
from lightning_modules.backends.backbone import Backbone
from lightning_modules.backends.grounder import Grounder, OwlViT
from lightning_modules.backends.scene import Scene

RECENT = 100_000  # phrases


class VisionSettings(TypedDict):
    """Described in experiments/explain/_base.yaml."""

    grounder: str
    grounder_revision: str | None
    backbone: str | None
    backbone_revision: str | None
    focus: Annotated[float, Field(gt=0, le=1)]
    precision: Literal["auto", "float32", "bfloat16", "float16"]


def pinned(settings: VisionSettings) -> VisionSettings:
    result = settings | {"focus": float(settings["focus"])}
    result["grounder"], result["grounder_revision"] = pretrained.pin(
        settings["grounder"], settings["grounder_revision"]
    )
    if backbone := settings["backbone"]:
        result["backbone"], result["backbone_revision"] = pretrained.pin(backbone, settings["backbone_revision"])
    elif settings["focus"] < 1:
        raise InputError("vision.focus below 1 needs a backbone to find the subject. Set vision.focus=1.")
    return result


class SceneEncoder:
    def __init__(self, settings: VisionSettings, device: torch.device) -> None:
        """`settings` are `pinned`."""
        self.settings, self.device = settings, device
        self.number_format = precision.resolve(settings["precision"], device)
        if self.number_format == "int8":
            raise InputError("The precision int8 is for QA encoders only. Use auto.")
        self.dtype = precision.DTYPES[self.number_format]
        precision.keep_freed_memory()
        self.kept: dict[str, Tensor] = {}  # phrases that will be needed again and again
        self.recent: dict[str, Tensor] = {}

    @cached_property
    def grounder(self) -> Grounder:
        name, revision = self.settings["grounder"], str(self.settings["grounder_revision"])
        grounder = OwlViT(name, revision, self.dtype).to(self.device)
        precision.announce(name, self.device, self.number_format)
        return grounder

    @cached_property
    def backbone(self) -> Backbone | None:
        name, revision = self.settings["backbone"], str(self.settings["backbone_revision"])
        return Backbone(name, revision, self.dtype).to(self.device) if name else None

    def see(self, images: Sequence[Image.Image]) -> list[Scene]:
        with self._frozen():
            looks, salience = self.backbone(images) if self.backbone else ([None] * len(images), None)
            proposed = self.grounder.propose(images, salience, self.settings["focus"])
        # Rounded as the feature store rounds them, so that a photo scores the same in a run and after it.
        return [Scene.from_arrays(Scene(*parts).arrays(), self.device) for parts in zip(proposed, looks, strict=True)]

    def embed(self, phrases: Sequence[str]) -> Tensor:
        """(phrases, dim). There must be at least one."""
        if len(self.recent) > RECENT:
            self.recent.clear()
        if new := [
            phrase for phrase in dict.fromkeys(phrases) if phrase not in self.kept and phrase not in self.recent
        ]:
            with self._frozen():
                self.recent.update(zip(new, self.grounder.embed(new), strict=True))
        return torch.stack([(self.kept if phrase in self.kept else self.recent)[phrase] for phrase in phrases])

    @contextmanager
    def _frozen(self) -> Iterator[None]:
        """The precision is our own setting, whatever the Trainer's is, and loading a model disturbs no seed."""
        with (
            torch.inference_mode(False),
            torch.no_grad(),
            torch.autocast(self.device.type, enabled=False),
            torch.random.fork_rng(devices=[]),
        ):
            yield
