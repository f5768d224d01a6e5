"""The frozen backbone. It glances at a photo to find the subject, then looks at the subject closely."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from datamodules.io.errors import InputError
from lightning_modules.backends import pretrained
from lightning_modules.backends.grounder import as_pixels
from lightning_modules.backends.scene import Look

GLANCE, CLOSE = 12, 16  # patches along a side
COLOURS = 64  # pixels along a side
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nn.Module):
    def __init__(self, name: str, revision: str, dtype: torch.dtype) -> None:
        import transformers

        super().__init__()
        if not (kind := pretrained.load(transformers.AutoConfig, name, revision).model_type).startswith("dinov2"):
            raise InputError(f"The backbone must be a DINOv2 model, and {name} is a {kind}.")
        self.model = pretrained.load(transformers.AutoModel, name, revision, dtype=dtype, attn_implementation="eager")

    def forward(self, images: Sequence[Image.Image]) -> tuple[list[Look], Tensor]:
        """Each photo's look, and where the first token attended: its salience, (photos, GLANCE, GLANCE)."""
        glance = self.model(self._pixels(images, GLANCE), output_attentions=True)
        salience = glance.attentions[-1][:, :, 0, -(GLANCE**2) :].float().mean(dim=1).unflatten(1, (GLANCE, GLANCE))
        windows = [_window(heat.cpu(), image.size) for heat, image in zip(salience, images, strict=True)]
        crops = [_crop(image, window) for image, window in zip(images, windows, strict=True)]
        close = self.model(self._pixels(crops, CLOSE)).last_hidden_state.float()
        whole = torch.cat([glance.last_hidden_state[:, 0].float(), close[:, 0]], dim=1)
        patches = close[:, -(CLOSE**2) :].unflatten(1, (CLOSE, CLOSE))
        colours = [torch.from_numpy(np.array(crop.resize((COLOURS, COLOURS), Image.Resampling.BOX))) for crop in crops]
        return [Look(*parts) for parts in zip(whole, windows, patches, colours, strict=True)], salience

    def _pixels(self, images: Sequence[Image.Image], side: int) -> Tensor:
        pixels = as_pixels(images, side * self.model.config.patch_size, MEAN, SPREAD)
        return pixels.to(self.model.device, self.model.dtype)


def _window(salience: Tensor, size: tuple[int, int]) -> Tensor:
    """A box round the salient cells with a cell to spare, as square as the photo allows."""
    mass = (salience - salience.mean()).clamp(min=0) + 1e-9
    below = torch.stack([mass.sum(dim=0), mass.sum(dim=1)]).cumsum(dim=1) / mass.sum()  # (x and y, cells)
    start, end = ((below < 0.03).sum(dim=1) - 1) / len(mass), ((below < 0.97).sum(dim=1) + 2) / len(mass)
    extent = (((end - start) * torch.tensor(size)).max() / torch.tensor(size)).clamp(max=1)
    corner = ((start + end - extent) / 2).clamp(min=0).minimum(1 - extent)
    return torch.cat([corner, corner + extent])


def _crop(image: Image.Image, window: Tensor) -> Image.Image:
    x0, y0, x1, y1 = (window * torch.tensor(image.size * 2)).tolist()
    return image.crop((int(x0), int(y0), max(round(x1), int(x0) + 1), max(round(y1), int(y0) + 1)))
