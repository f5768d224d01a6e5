"""A Hugging Face image classifier, as a function from photos to probabilities."""

from collections.abc import Sequence

import torch
from PIL import Image

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.pixels import as_pixels, read_preprocessing
from fieldmark.io.errors import InputError


def check_image_classifier(name: str, revision: str | None = None) -> None:
    architectures = pretrained.read_config(name, revision).get("architectures") or []
    if not any("ForImageClassification" in architecture for architecture in architectures):
        raise InputError(f"{name} is not an image classifier: it has no head that names classes.")


class ImageClassifier:
    """It sees the whole photo, squeezed to its size, so that every box which can be hidden is in its view."""

    def __init__(self, name: str, revision: str, device: torch.device) -> None:
        import transformers

        check_image_classifier(name, revision)
        model = pretrained.load(transformers.AutoModelForImageClassification, name, revision)
        self.model = pretrained.place(model, device)
        self.mean, self.std, self.size = read_preprocessing(name, revision, model.config)
        self.labels = [str(model.config.id2label[number]) for number in range(model.config.num_labels)]

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> list[dict[str, float]]:
        pixels = as_pixels(images, self.size, self.mean, self.std).to(self.model.device)
        with torch.autocast(pixels.device.type, enabled=False):
            rows = self.model(pixel_values=pixels).logits.cpu().double().softmax(dim=1).tolist()
        found = [dict.fromkeys(self.labels, 0.0) for _ in rows]
        for probabilities, row in zip(found, rows, strict=True):
            for label, probability in zip(self.labels, row, strict=True):
                probabilities[label] += probability  # ImageNet has two classes named "crane"
        return found
