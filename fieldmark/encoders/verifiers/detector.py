"""The grounder as a verifier. It knows whether a thing is there, how many there are, and where."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from fieldmark.encoders import pretrained
from fieldmark.encoders.verifiers.protocol import COUNTS, YES_NO, Question
from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.encoders.vision.scene import Regions

CANDIDATES = 48  # the best regions, among which instances are sought
SAME_INSTANCE = 0.6  # the share of the smaller box that lies in the other
FAINTER = 1.0  # how far below the best instance, in logits, another is as likely as not
KEPT_PHRASES = 20_000


class Detector:
    def __init__(self, name: str, revision: str, device: torch.device, dtype: torch.dtype) -> None:
        self.grounder = pretrained.place(OwlViT(name, revision, dtype), device)
        self.phrases: dict[str, Tensor] = {}

    @torch.no_grad()
    def look(self, image: Image.Image, detail: float = 1.0) -> "DetectorView":
        return DetectorView(self, *self.grounder.propose([image], None, 1.0))

    @torch.no_grad()
    def embed(self, things: Sequence[str]) -> Tensor:
        """Unit vectors, (things, dim). There must be at least one."""
        if len(self.phrases) > KEPT_PHRASES:
            self.phrases = {}
        phrases = self.phrases  # another thread may start afresh meanwhile
        if new := [thing for thing in dict.fromkeys(things) if thing not in phrases]:
            phrases.update(zip(new, self.grounder.embed([f"a photo of a {thing}" for thing in new]), strict=True))
        return torch.stack([phrases[thing] for thing in things])


class DetectorView:
    def __init__(self, detector: Detector, regions: Regions) -> None:
        self.detector, self.regions = detector, regions

    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        found = self._match([question.thing for question in questions if question.thing])
        chosen = []
        for question in questions:
            logits = torch.zeros(len(question.answers))
            if question.thing and question.answers == YES_NO:
                logits[0] = found[question.thing].max()
            elif question.thing and question.answers == COUNTS:
                logits = self._count(found[question.thing])
            chosen.append(logits.log_softmax(dim=0))
        return chosen

    def answer(self, questions: Sequence[str], count: int) -> list[dict[str, float]]:
        return [{} for _ in questions]

    def locate(self, things: Sequence[str]) -> list[list[float]]:
        """Each thing's best box, in fractions of the photo."""
        found = self._match(things)
        return [self.regions.boxes[int(found[thing].argmax())].tolist() for thing in things]

    def _match(self, things: Sequence[str]) -> dict[str, Tensor]:
        """Each thing's logit at each region."""
        return dict(zip(things, self.regions.match(self.detector.embed(things)).cpu(), strict=True)) if things else {}

    def _count(self, logits: Tensor) -> Tensor:
        """The log-probability of each of `COUNTS`, taking the instances for independent."""
        best, places = logits.topk(min(CANDIDATES, len(logits)))
        boxes = self.regions.boxes.cpu()[places]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)
        shared = (boxes[:, None, 2:].minimum(boxes[:, 2:]) - boxes[:, None, :2].maximum(boxes[:, :2])).clamp(min=0)
        repeats = (shared.prod(dim=2) > SAME_INSTANCE * areas[:, None].minimum(areas)).triu(diagonal=1).any(dim=0)
        counts = torch.zeros(CANDIDATES + 1)
        counts[0] = 1
        for chance in (3 * (best[~repeats] - best[0] + FAINTER)).sigmoid():
            counts = counts * (1 - chance) + counts.roll(1) * chance
        last = len(COUNTS) - 1
        return (torch.cat([counts[:last], counts[last:].sum()[None]]) + 1e-4).log()
