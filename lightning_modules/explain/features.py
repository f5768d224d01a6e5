"""A scene's one feature vector: I in the paper."""

from torch import Tensor
from torch.nn.functional import layer_norm, normalize

from lightning_modules.backends.scene import Scene


def photo_features(scene: Scene) -> Tensor:
    """The backbone's features of the photo and then of the crop round its subject, with entries of size 1."""
    assert scene.backbone, "explaining needs a backbone"
    features = scene.backbone.pooled
    return layer_norm(features, features.shape)


def subject_features(photos: Tensor) -> Tensor:
    """From rows of `photo_features`, the crop's half, at unit length."""
    _, crop = photos.chunk(2, dim=1)
    return normalize(crop, dim=1)
