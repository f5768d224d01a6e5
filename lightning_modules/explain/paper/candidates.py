"""Figure 2: sample sentences, chunk them into phrases, ground those, and have the critic score each sentence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from datamodules.explain.chunker import Chunker, Phrases
from lightning_modules.backends.scene import Scene
from lightning_modules.explain.paper.generator import SentenceGenerator
from lightning_modules.explain.paper.grounding import Locator
from lightning_modules.vision.critic import CriticNetwork

ALWAYS_KEPT = 10  # of the most fluent sentences, however low their fluency
MAX_CACHED = 100_000  # sentences whose phrases are remembered


class Candidate(NamedTuple):
    text: str
    phrases: Phrases
    fluency: float  # S_f
    grounder: float = -math.inf  # its phrases' mean score, s
    critic: float = -math.inf  # S_r


class CandidateSampler:
    """`floor` is the lowest fluency threshold that will be used, so sampling can give up on a sentence below it."""

    def __init__(self, generator: SentenceGenerator, chunker: Chunker, temperature: float, floor: float) -> None:
        self.generator, self.chunker = generator, chunker
        self.temperature, self.floor = temperature, floor
        self._phrases: dict[str, Phrases] = {}

    def __call__(self, features: Tensor, label: Tensor, count: int, seed: int) -> list[Candidate]:
        """The different sentences among `count` samples for one photo and class, the most fluent first."""
        context = self.generator.context(features[None], label[None]).expand(count, -1)
        fluencies = self._sample(context, seed, self.floor)
        if sum(fluency > self.floor for fluency in fluencies.values()) < ALWAYS_KEPT:
            fluencies = self._sample(context, seed, -math.inf)  # some below the floor will be kept, so finish them
        ranked = sorted(fluencies, key=lambda text: -fluencies[text])
        kept = [text for place, text in enumerate(ranked) if fluencies[text] > self.floor or place < ALWAYS_KEPT]
        chunked = self._chunk(kept)
        return [Candidate(text, phrases, fluencies[text]) for text, phrases in zip(kept, chunked, strict=True)]

    def _sample(self, context: Tensor, seed: int, floor: float) -> dict[str, float]:
        sentences, fluency = self.generator.sample(context, self.temperature, seed, floor)
        return dict(zip(self.generator.vocabulary.decode(sentences), fluency.tolist(), strict=True))

    def _chunk(self, texts: Sequence[str]) -> list[Phrases]:
        if len(self._phrases) > MAX_CACHED:
            self._phrases = {}  # a new one, since another thread may be reading the old
        cache = self._phrases
        new = [text for text in texts if text not in cache]
        cache.update(zip(new, self.chunker(new), strict=True))
        return [cache[text] for text in texts]


def score_candidates(
    critic: CriticNetwork, locator: Locator, scene: Scene, candidates: list[Candidate]
) -> list[Candidate]:
    """The candidates with S_r and their mean s. Each different phrase is grounded and encoded once."""
    distinct = list(dict.fromkeys(phrase for candidate in candidates for phrase in candidate.phrases))
    if not distinct:
        return candidates
    row_of = {phrase: row for row, phrase in enumerate(distinct)}
    sentences = [[row_of[phrase] for phrase in candidate.phrases] for candidate in candidates]

    vectors, regions, scores = locator(scene, distinct)
    encoded = critic.encode(vectors, regions, scores[:, None])
    relevances = critic(encoded, [rows or [0] for rows in sentences]).tolist()
    grounder_scores = scores.cpu().numpy()

    scored = []
    for candidate, rows, relevance in zip(candidates, sentences, relevances, strict=True):
        if rows:  # a sentence with no phrase keeps its scores of -inf
            candidate = candidate._replace(grounder=float(grounder_scores[rows].mean()), critic=relevance)
        scored.append(candidate)
    return scored
