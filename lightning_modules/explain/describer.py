"""The four trained networks at work on one scene."""

import math
import zlib
from pathlib import Path

import numpy as np
from torch import Tensor

from datamodules.explain.chunker import Chunker, Phrases
from datamodules.io.files import seed_from
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.classifier import Classifier, whole
from lightning_modules.explain.explainer import SentenceGenerator
from lightning_modules.explain.locator import Locator
from lightning_modules.explain.lookalikes import LookAlikes
from lightning_modules.explain.prior import ClassPrior
from lightning_modules.explain.reward import SentenceClassifier
from lightning_modules.explain.selection import Candidate, Reading
from lightning_modules.vision.critic import CriticNetwork

FEW = 10  # sentences that are kept however low their fluency
PARTS = {
    "classifier": "classifier",
    "reward": "reward",
    "explainer": "explainer",
    "critic": "critic",
    "prior": "critic",
    "lookalikes": "critic",
}


class Describer:
    def __init__(self, folder: Path, locator: Locator, chunker: Chunker, temperature: float, seed: int) -> None:
        """`folder` holds the `PARTS`."""
        device = locator.encoder.device
        self.classifier = Classifier.load(folder / "classifier", device)
        self.reader = SentenceClassifier.load(folder / "reward", device)
        self.explainer = SentenceGenerator.load(folder / "explainer", device)
        self.critic = CriticNetwork.load(folder / "critic", device)
        self.prior = ClassPrior.load(folder / "prior", device)
        self.lookalikes = LookAlikes.load(folder / "lookalikes", device)
        self.locator, self.chunker, self.temperature, self.seed = locator, chunker, temperature, seed
        self.chunked: dict[str, Phrases] = {}

    def belief(self, scene: Scene) -> Tensor:
        return self.classifier(whole(scene)[None])[0].softmax(dim=0)

    def read(self, scene: Scene, belief: Tensor, count: int, floor: float) -> Reading:
        """Sample `count` sentences about the likeliest class."""
        label = belief.argmax()
        return Reading(int(label), self.sample(scene, label, count, floor), *self.chances(scene, belief))

    def sample(self, scene: Scene, label: Tensor, count: int, floor: float) -> list[Candidate]:
        """The different sentences, the most fluent first. Those below `floor` are left out, but for the first `FEW`."""
        assert scene.look
        seed = seed_from(self.seed, zlib.crc32(scene.look.colours.cpu().numpy().tobytes()))
        context = self.explainer.context(whole(scene)[None], label[None]).expand(count, -1)

        def draw(above: float) -> dict[str, float]:
            sentences, fluency = self.explainer.sample(context, self.temperature, seed, above)
            return dict(zip(self.explainer.vocabulary.decode(sentences), fluency.tolist(), strict=True))

        drawn = draw(floor)
        if sum(fluency > floor for fluency in drawn.values()) < FEW:
            drawn = draw(-math.inf)  # some below the floor will be kept, so they must be finished
        ranked = sorted(drawn, key=lambda text: -drawn[text])
        kept = [text for place, text in enumerate(ranked) if drawn[text] > floor or place < FEW]
        if len(self.chunked) > 100_000:
            self.chunked.clear()
        new = [text for text in kept if text not in self.chunked]
        self.chunked.update(zip(new, self.chunker(new), strict=True))
        return [Candidate(text, self.chunked[text], drawn[text]) for text in kept]

    def score(self, scene: Scene, candidates: list[Candidate]) -> list[Candidate]:
        """Each different phrase is grounded and encoded once, however many candidates have it."""
        distinct = list(dict.fromkeys(phrase for candidate in candidates for phrase in candidate.phrases))
        if not distinct:
            return candidates
        vectors, found = self.locator(scene, distinct)
        places, scores = {phrase: place for place, phrase in enumerate(distinct)}, found.scores.cpu().numpy()
        rows = [[places[phrase] for phrase in candidate.phrases] for candidate in candidates]
        encoded = self.critic.encode(vectors, found.features, found.scores[:, None])
        relevance = self.critic(encoded, [row or [0] for row in rows]).tolist()
        return [
            candidate._replace(grounder=float(scores[row].mean()), critic=critic) if row else candidate
            for candidate, row, critic in zip(candidates, rows, relevance, strict=True)
        ]

    def chances(self, scene: Scene, belief: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """For each common claim, the chance that a caption of this photo would make it; and that without the critic."""
        vectors, found = self.locator(scene, self.prior.phrases)
        logits = self.critic.each(self.critic.encode(vectors, found.features, found.scores[:, None]))
        (prior,) = self.lookalikes(whole(scene)[None], (belief @ self.prior())[None])
        if self.critic.alone:  # that head was trained beside the prior
            logits = logits + prior
        return logits.sigmoid().cpu().numpy(), prior.sigmoid().cpu().numpy()
