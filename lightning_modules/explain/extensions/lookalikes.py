"""What captions say of photos like this one. A female or a young bird is not like the rest of its class."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_modules.explain.features import subject_features
from lightning_modules.logistic import fit_logistic
from lightning_modules.vision.saved import SavedNetwork

ANCHORS = 2000  # training photos that a photo is compared with, at most
SHARPNESS, RIDGE = 2.0, 2.0


class LookAlikes(SavedNetwork):
    """Kernel ridge regression of how many captions make each claim, joined with the class's prior into a logit."""

    mean: Tensor  # of the anchors' features
    anchors: Tensor
    weight: Tensor
    usual: Tensor  # each claim's mean target
    link: Tensor  # the logistic regression that joins the two

    def __init__(self, width: int, anchors: int, claims: int) -> None:
        super().__init__(width=width, anchors=anchors, claims=claims)
        shapes = {
            "mean": [width],
            "anchors": [anchors, width],
            "weight": [anchors, claims],
            "usual": [claims],
            "link": [4],
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, photos: Tensor, prior: Tensor) -> Tensor:
        with torch.autocast(photos.device.type, enabled=False):
            expected = self._kernel(photos) @ self.weight + self.usual
            return _link_features(expected, prior) @ self.link  # (photos, claims)

    def _kernel(self, photos: Tensor) -> Tensor:
        cosines = normalize(subject_features(photos) - self.mean) @ self.anchors.T
        return (SHARPNESS * (cosines - 1)).exp()  # (photos, anchors)

    @classmethod
    def fit(cls, photos: Tensor, mentions: Tensor, prior: Tensor) -> tuple["LookAlikes", Tensor]:
        """Also gives each training photo's logits as if it had been left out, as `prior` must be too."""
        stride = math.ceil(len(photos) / ANCHORS)
        chosen = subject_features(photos)[::stride]
        model = cls(chosen.shape[1], len(chosen), mentions.shape[1])
        model.mean = chosen.mean(dim=0)
        model.usual = mentions.sqrt().mean(dim=0)
        model.anchors = normalize(chosen - model.mean)
        kernel = model._kernel(photos).double()
        target = (mentions.sqrt() - model.usual).double()
        anchor_kernel = kernel[::stride] + 1e-4 * torch.eye(len(chosen))
        solved = torch.linalg.solve(kernel.T @ kernel + RIDGE * anchor_kernel, kernel.T)  # (anchors, photos)
        model.weight = (solved @ target).float()
        leverage = (kernel * solved.T).sum(dim=1, keepdim=True)
        fitted = kernel @ model.weight.double()
        left_out = ((fitted - leverage * target) / (1 - leverage)).float() + model.usual
        features = _link_features(left_out, prior)
        model.link = fit_logistic(features.flatten(0, 1), (mentions > 0).flatten().float())
        return model, features @ model.link


def _link_features(expected: Tensor, prior: Tensor) -> Tensor:
    expected = expected.clamp(min=0)
    return torch.stack([expected, (expected + 0.05).log(), prior.logit(), torch.ones_like(prior)], dim=-1)
