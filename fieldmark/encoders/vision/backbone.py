"""The frozen backbone, and its vectors behind the feature store. With a warm cache, no model is loaded.

One pass over a photo finds the subject, and a second encodes a crop round it.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.vision.pixels import IMAGENET_MEAN, IMAGENET_STD, as_pixels, read_preprocessing
from fieldmark.encoders.vision.scene import BackboneFeatures
from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError, PhotoError, first_line
from fieldmark.io.photos import photo_key, read_photo
from fieldmark.io.store import SKIPPED, FeatureStore

PHOTO_SIDE = 12  # patches of DINOv2, which takes any size
CROP_SIDE = 16  # patches of DINOv2
THUMBNAIL_SIDE = 64  # pixels
MINIATURE_SIDE = 24  # pixels
PHOTOS_PER_BATCH = 8
PHOTOS_PER_SHARD = 64


class Encoding(NamedTuple):
    pooled: Tensor  # (photos, dim)
    patches: Tensor  # (photos, side, side, dim)
    attention: Tensor | None  # (photos, side, side): the class token's in the last layer, if it was asked for


class Backbone(nn.Module):
    """Any model of transformers that gives a grid of features: a transformer, a CNN, or a vision tower."""

    def __init__(self, name: str, revision: str, dtype: torch.dtype) -> None:
        import transformers

        super().__init__()
        config = pretrained.load(transformers.AutoConfig, name, revision)
        unusable = f"{name} is a {config.model_type}, which cannot be the backbone"
        advice = "Use a vision model such as DINOv2, ViT, ResNet, ConvNeXt, Swin or SigLIP."
        if config.model_type == "vit_mae":
            raise InputError(f"{unusable}: it hides and shuffles its patches.\n{advice}")
        self.is_dinov2 = config.model_type.startswith("dinov2")
        attention = "eager" if self.is_dinov2 else None  # only this one gives its weights
        model = pretrained.load(
            transformers.AutoModel, name, revision, may_lack=["mask_token"], dtype=dtype, attn_implementation=attention
        )
        self.model = getattr(model, "vision_model", model)
        if self.model.main_input_name != "pixel_values":
            raise InputError(f"{unusable}: it does not take photos.\n{advice}")

        if self.is_dinov2:
            self.mean, self.std = IMAGENET_MEAN, IMAGENET_STD
            self.photo_size, self.crop_size = PHOTO_SIDE * config.patch_size, CROP_SIDE * config.patch_size
            return
        self.mean, self.std, size = read_preprocessing(name, revision, self.model.config)
        self.photo_size = self.crop_size = size
        try:
            self._encode([Image.new("RGB", (1, 1))], size)
        except (TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise InputError(f"{unusable}: {first_line(error)[:160]}\n{advice}") from None

    def forward(self, images: Sequence[Image.Image]) -> tuple[list[BackboneFeatures], Tensor | None]:
        """Each photo's features, and its salience: where DINOv2 attended, (photos, PHOTO_SIDE, PHOTO_SIDE).

        Other models give no salience. Their guess at the subject serves for the crop, but is too rough to drop patches.
        """
        photo = self._encode(images, self.photo_size, with_attention=self.is_dinov2)
        heats = _like_the_middle(photo.patches) if photo.attention is None else photo.attention

        windows = [_window(heat.cpu(), image.size) for heat, image in zip(heats, images, strict=True)]
        crops = [crop_to(image, window) for image, window in zip(images, windows, strict=True)]
        crop = self._encode(crops, self.crop_size)

        pooled = torch.cat([photo.pooled, crop.pooled], dim=1)
        thumbnails = [each.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX) for each in crops]
        colours = [torch.from_numpy(np.array(thumbnail)) for thumbnail in thumbnails]
        parts = zip(pooled, windows, crop.patches, colours, strict=True)
        return [BackboneFeatures(*each) for each in parts], photo.attention

    def pool_windows(self, images: Sequence[Image.Image], window: Tensor) -> Tensor:
        """The crop's half of `pooled` for each image, with this `window` in place of its own: (images, dim)."""
        return self._encode([crop_to(image, window.cpu()) for image in images], self.crop_size).pooled

    def _encode(self, images: Sequence[Image.Image], size: int, *, with_attention: bool = False) -> Encoding:
        pixels = as_pixels(images, size, self.mean, self.std)
        return self.encode_pixels(pixels, with_attention=with_attention)

    def encode_pixels(self, pixels: Tensor, *, with_attention: bool = False) -> Encoding:
        pixels = pixels.to(self.model.device, self.model.dtype)
        output = self.model(pixel_values=pixels, **({"output_attentions": True} if with_attention else {}))
        states = output.last_hidden_state.float()
        if states.ndim == 4:  # a CNN's (photos, dim, side, side)
            states = states.flatten(2).transpose(1, 2)
        side = math.isqrt(
            int(states.shape[1])
        )  # any tokens beyond a square are the class token and registers, in front
        patches = states[:, -(side**2) :].unflatten(1, (side, side))
        attention = None
        if with_attention:
            attention = output.attentions[-1][:, :, 0, -(side**2) :].float().mean(dim=1).unflatten(1, (side, side))
        return Encoding(self._pooled(output, states, has_class_token=states.shape[1] > side**2), patches, attention)

    def _pooled(self, output: Any, states: Tensor, *, has_class_token: bool) -> Tensor:
        """The model's own summary. ViT's pooler is passed over: a classifier's checkpoint leaves its weights random."""
        has_dense_pooler = hasattr(getattr(self.model, "pooler", None), "dense")
        if output.get("pooler_output") is not None and not has_dense_pooler:
            return output.pooler_output.float().flatten(1)
        return states[:, 0] if has_class_token else states.mean(dim=1)


def _like_the_middle(patches: Tensor) -> Tensor:
    """How much each patch is like the middle of its photo and unlike the rim, favouring the middle itself."""
    patches = functional.normalize(patches, dim=-1)
    patches = functional.normalize(patches - patches.mean(dim=(1, 2), keepdim=True), dim=-1)
    places = torch.linspace(-1, 1, patches.shape[1], device=patches.device)
    middle = torch.exp(-2 * (places[:, None] ** 2 + places**2))
    subject = torch.einsum("pyxd,yx->pd", patches, middle - middle.mean())
    heats = torch.einsum("pyxd,pd->pyx", patches, subject).relu() * middle.sqrt()
    return functional.interpolate(heats[:, None], PHOTO_SIDE, mode="bilinear")[:, 0]


def _window(salience: Tensor, size: tuple[int, int]) -> Tensor:
    """A box round the salient cells with a cell to spare, as square as the photo allows."""
    mass = (salience - salience.mean()).clamp(min=0) + 1e-9
    cumulative = torch.stack([mass.sum(dim=0), mass.sum(dim=1)]).cumsum(dim=1) / mass.sum()  # (x and y, cells)
    start = ((cumulative < 0.03).sum(dim=1) - 1) / len(mass)
    end = ((cumulative < 0.97).sum(dim=1) + 2) / len(mass)
    longer_side = ((end - start) * torch.tensor(size)).max()  # in pixels
    extent = (longer_side / torch.tensor(size)).clamp(max=1)
    corner = ((start + end - extent) / 2).clamp(min=0).minimum(1 - extent)
    return torch.cat([corner, corner + extent])


def crop_to(image: Image.Image, window: Tensor) -> Image.Image:
    x0, y0, x1, y1 = (window * torch.tensor(image.size * 2)).tolist()
    return image.crop((int(x0), int(y0), max(round(x1), int(x0) + 1), max(round(y1), int(y0) + 1)))


class PhotoVectors(NamedTuple):
    """The arrays have a row for each photo that could be read, in their order."""

    pooled: np.ndarray  # (photos, 2 * dim): as in `BackboneFeatures`
    miniatures: np.ndarray  # (photos, side, side, 3) in uint8: the whole photo, squeezed
    errors: dict[Path, str]  # why each of the other photos could not be read


class PhotoEncoder:
    def __init__(self, name: str, revision: str | None, number_format: str, device: torch.device) -> None:
        self.name, self.revision = pretrained.pin(name, revision)
        self.device = device
        self.number_format = precision.resolve_float(number_format, device)
        key = {"kind": "photos", "revision": self.revision, "precision": self.number_format}
        self.store = FeatureStore(key, "photo", PHOTOS_PER_SHARD)

    @pretrained.loaded_once
    def backbone(self) -> Backbone:
        backbone = Backbone(self.name, self.revision, precision.DTYPES[self.number_format])
        precision.keep_freed_memory()
        precision.announce(self.name, self.device, self.number_format)
        return pretrained.place(backbone, self.device)

    def cached(self, photos: Sequence[Path]) -> PhotoVectors:
        keys: dict[Path, str] = {}
        errors: dict[Path, str] = {}
        for path in photos:
            try:
                keys[path] = photo_key(path)
            except PhotoError as error:
                errors[path] = str(error)
        found = [path for path in photos if path in keys]
        arrays = self.store.map(found, keys.__getitem__, lambda missing: self._encode(missing, errors))
        unreadable = {keys[path]: path for path in errors if path in keys}
        for path in found:
            if twin := unreadable.get(keys[path]):  # of identical files, only one was tried
                errors[path] = errors[twin].replace(str(twin), str(path))
        return PhotoVectors(arrays["pooled"], arrays["miniatures"], errors)

    @torch.no_grad()
    def _encode(self, photos: Sequence[Path], errors: dict[Path, str]) -> Arrays:
        """A photo that cannot be read is skipped, and added to `errors`."""
        pooled, miniatures = [], []
        for start in range(0, len(photos), PHOTOS_PER_BATCH):
            images = []
            for path in photos[start : start + PHOTOS_PER_BATCH]:
                try:
                    images.append(read_photo(path).image)
                except PhotoError as error:
                    errors[path] = str(error)
            if images:
                pooled += [features.pooled.cpu().numpy() for features in self.backbone(images)[0]]
                miniatures += [miniature(image) for image in images]
        skipped = np.array([path in errors for path in photos])
        return {"pooled": np.array(pooled), "miniatures": np.array(miniatures), SKIPPED: skipped}


def miniature(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR))
