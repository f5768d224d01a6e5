"""What is usually said of photos like this one. A female or a young bird is not like the rest of its class."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_modules.explain.classifier import close
from lightning_modules.logistic import fit_logistic
from lightning_modules.vision.saved import SavedNetwork

ANCHORS = 2000  # training photos that a photo is compared with, at most
SHARPNESS, RIDGE = 2.0, 2.0


class LookAlikes(SavedNetwork):
    """Kernel ridge regression of how many captions make each claim, joined with the class's prior into a logit."""

    mean: Tensor
    anchors: Tensor
    weight: Tensor
    usual: Tensor
    link: Tensor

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
            return _features(self._likeness(photos) @ self.weight + self.usual, prior) @ self.link  # (photos, claims)

    def _likeness(self, photos: Tensor) -> Tensor:
        return (SHARPNESS * (normalize(close(photos) - self.mean) @ self.anchors.T - 1)).exp()  # (photos, anchors)

    @classmethod
    def fit(cls, photos: Tensor, times: Tensor, prior: Tensor) -> tuple["LookAlikes", Tensor]:
        """Also gives each training photo's logits as if it had been left out, as `prior` must be too."""
        chosen = close(photos)[:: -(-len(photos) // ANCHORS)]
        model = cls(chosen.shape[1], len(chosen), times.shape[1])
        model.mean, model.usual = chosen.mean(dim=0), times.sqrt().mean(dim=0)
        model.anchors = normalize(chosen - model.mean)
        kernel, target = model._likeness(photos).double(), (times.sqrt() - model.usual).double()
        among = kernel[:: -(-len(photos) // ANCHORS)] + 1e-4 * torch.eye(len(chosen))
        solved = torch.linalg.solve(kernel.T @ kernel + RIDGE * among, kernel.T)  # (anchors, photos)
        model.weight = (solved @ target).float()
        leverage = (kernel * solved.T).sum(dim=1, keepdim=True)
        left_out = ((kernel @ model.weight.double() - leverage * target) / (1 - leverage)).float() + model.usual
        features = _features(left_out, prior)
        model.link = fit_logistic(features.flatten(0, 1), (times > 0).flatten().float())
        return model, features @ model.link


def _features(expected: Tensor, prior: Tensor) -> Tensor:
    expected = expected.clamp(min=0)
    return torch.stack([expected, (expected + 0.05).log(), prior.logit(), torch.ones_like(prior)], dim=-1)
