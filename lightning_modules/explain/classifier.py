"""The classifier whose decisions are explained."""

import torch
from torch import Tensor, nn

from lightning_modules.vision.parts import Part
from lightning_modules.vision.scene import Scene


def whole(scene: Scene) -> Tensor:
    """The backbone's feature of the photo, scaled so that its entries are of size 1."""
    assert scene.look, "explaining needs a backbone"
    return nn.functional.layer_norm(scene.look.whole, scene.look.whole.shape)


class Classifier(Part):
    """Linear, on a frozen backbone."""

    def __init__(self, classes: list[str], width: int, dropout: float) -> None:
        super().__init__(locals())
        self.classes = classes
        self.dropout, self.linear = nn.Dropout(dropout), nn.Linear(width, len(classes))
        nn.init.zeros_(self.linear.weight)

    def forward(self, photos: Tensor) -> Tensor:
        with torch.autocast(photos.device.type, enabled=False):
            return self.linear(self.dropout(photos))  # (photos, classes)
