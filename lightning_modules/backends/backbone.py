"""The frozen backbone. One pass over a photo finds the subject, and a second encodes a crop round it."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from datamodules.io.errors import InputError
from lightning_modules.backends import pretrained
from lightning_modules.backends.grounder import as_pixels
from lightning_modules.backends.scene import BackboneFeatures

PHOTO_SIDE = 12  # patches
CROP_SIDE = 16  # patches
THUMBNAIL_SIDE = 64  # pixels
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


class Backbone(nn.Module):
    def __init__(self, name: str, revision: str, dtype: torch.dtype) -> None:
        import transformers

        super().__init__()
        kind = pretrained.load(transformers.AutoConfig, name, revision).model_type
        if not kind.startswith("dinov2"):
            raise InputError(f"The backbone must be a DINOv2 model, and {name} is a {kind}.")
        self.model = pretrained.load(
            transformers.AutoModel, name, revision, may_lack=["mask_token"], dtype=dtype, attn_implementation="eager"
        )

    def forward(self, images: Sequence[Image.Image]) -> tuple[list[BackboneFeatures], Tensor]:
        """Each photo's features, and its salience: where the class token attended, (photos, PHOTO_SIDE, PHOTO_SIDE)."""
        photo_output = self.model(self._pixels(images, PHOTO_SIDE), output_attentions=True)
        attention = photo_output.attentions[-1][:, :, 0, -(PHOTO_SIDE**2) :]  # (photos, heads, patches)
        salience = attention.float().mean(dim=1).unflatten(1, (PHOTO_SIDE, PHOTO_SIDE))

        windows = [_window(heat.cpu(), image.size) for heat, image in zip(salience, images, strict=True)]
        crops = [_crop(image, window) for image, window in zip(images, windows, strict=True)]
        crop_states = self.model(self._pixels(crops, CROP_SIDE)).last_hidden_state.float()

        pooled = torch.cat([photo_output.last_hidden_state[:, 0].float(), crop_states[:, 0]], dim=1)
        patches = crop_states[:, -(CROP_SIDE**2) :].unflatten(1, (CROP_SIDE, CROP_SIDE))
        thumbnails = [crop.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BOX) for crop in crops]
        colours = [torch.from_numpy(np.array(thumbnail)) for thumbnail in thumbnails]
        return [BackboneFeatures(*parts) for parts in zip(pooled, windows, patches, colours, strict=True)], salience

    def _pixels(self, images: Sequence[Image.Image], side: int) -> Tensor:
        pixels = as_pixels(images, side * self.model.config.patch_size, MEAN, STD)
        return pixels.to(self.model.device, self.model.dtype)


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


def _crop(image: Image.Image, window: Tensor) -> Image.Image:
    x0, y0, x1, y1 = (window * torch.tensor(image.size * 2)).tolist()
    return image.crop((int(x0), int(y0), max(round(x1), int(x0) + 1), max(round(y1), int(y0) + 1)))
