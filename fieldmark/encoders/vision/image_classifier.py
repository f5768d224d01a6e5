"""A Hugging Face image classifier, as a function from photos to probabilities."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.pixels import PROCESSOR_FILES, as_pixels, read_preprocessing
from fieldmark.io.errors import InputError

log = logging.getLogger(__name__)


def check_image_classifier(name: str, revision: str | None = None) -> None:
    config = pretrained.read_config(name, revision)
    if not any("ForImageClassification" in architecture for architecture in config.get("architectures") or []):
        raise InputError(f"{name} is not an image classifier: it has no head that names classes.")
    if config.get("problem_type") == "regression":
        raise InputError(f"{name} predicts a quantity, not a class: its config.json has the problem_type 'regression'.")
    folder = Path(name).expanduser()
    if folder.is_dir() and not any((folder / file).exists() for file in PROCESSOR_FILES):
        raise InputError(
            f"{name} has no {PROCESSOR_FILES[0]}, which says how it takes its pixels. Save its image processor there."
        )


class ImageClassifier:
    """It scores a photo as transformers' pipeline does: through the model's own processor, which may crop.

    Attributes:
        is_multi_label: Whether each class has a probability of its own, so that they need not sum to 1.
    """

    def __init__(self, name: str, revision: str, device: torch.device) -> None:
        import transformers

        check_image_classifier(name, revision)
        self.processor = pretrained.load(transformers.AutoImageProcessor, name, revision)
        self.model, self.labels = _load(name, revision, device)
        self.is_multi_label = self.model.config.problem_type == "multi_label_classification" or len(self.labels) == 1

    def __call__(self, images: Sequence[Image.Image]) -> list[dict[str, float]]:
        logits = _logits(self.model, self.processor(images=list(images), return_tensors="pt"))
        rows = (logits.sigmoid() if self.is_multi_label else logits.softmax(dim=1)).tolist()
        # Of two classes with one name, as ImageNet's "crane", the likelier comes last and stays.
        return [dict(sorted(zip(self.labels, row, strict=True), key=lambda pair: pair[1])) for row in rows]


class SqueezedClassifier:
    """The classifier of a run that was built without its processor. It sees the whole photo, squeezed."""

    def __init__(self, name: str, revision: str, device: torch.device) -> None:
        log.warning(f"This run squeezes photos for {name}. To use its own processor, pass --classifier {name}")
        self.model, self.labels = _load(name, revision, device)
        self.mean, self.std, self.size = read_preprocessing(name, revision, self.model.config)

    def __call__(self, images: Sequence[Image.Image]) -> list[dict[str, float]]:
        rows = _logits(self.model, {"pixel_values": as_pixels(images, self.size, self.mean, self.std)}).softmax(dim=1)
        found = [dict.fromkeys(self.labels, 0.0) for _ in rows]
        for probabilities, row in zip(found, rows.tolist(), strict=True):
            for label, probability in zip(self.labels, row, strict=True):
                probabilities[label] += probability
        return found


def _load(name: str, revision: str, device: torch.device) -> tuple[Any, list[str]]:
    import transformers

    model = pretrained.place(pretrained.load(transformers.AutoModelForImageClassification, name, revision), device)
    return model, [str(model.config.id2label[number]) for number in range(model.config.num_labels)]


@torch.no_grad()
def _logits(model: Any, inputs: Mapping[str, Tensor]) -> Tensor:
    with torch.autocast(model.device.type, enabled=False):
        on_device = {
            key: each.to(model.device, model.dtype if each.is_floating_point() else None)
            for key, each in inputs.items()
        }
        return model(**on_device).logits.cpu().double()
