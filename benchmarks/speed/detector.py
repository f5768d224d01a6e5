"""OWL-ViT as transformers' own docs call it: the peer of `explain` and `check`."""

from collections.abc import Iterable

import torch
import transformers
from PIL import Image


class Detector:
    def __init__(self, name: str) -> None:
        self.pipeline = transformers.pipeline("zero-shot-object-detection", model=name, device="cpu")
        self.processor = transformers.AutoProcessor.from_pretrained(name)

    @torch.inference_mode()
    def call(self, image: Image.Image, phrases: Iterable[str]) -> dict[str, float]:
        """Each phrase's best score, from one call of the model."""
        phrases = list(dict.fromkeys(phrases))
        inputs = self.processor(text=[phrases], images=image, truncation=True, return_tensors="pt")
        return dict(zip(phrases, self.pipeline.model(**inputs).logits[0].amax(dim=0).sigmoid().tolist(), strict=True))

    def pipe(self, image: Image.Image, phrases: Iterable[str]) -> dict[str, float]:
        """The same from the pipeline, which looks at the photo again for each phrase."""
        found = self.pipeline(image, candidate_labels=list(phrases))  # the best first, and none below 0.1
        return dict.fromkeys(phrases, 0.0) | {box["label"]: box["score"] for box in reversed(found)}
