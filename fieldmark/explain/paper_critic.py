"""Figure 2 of "Grounding Visual Explanations": sample, chunk, ground, score and choose. Then Figure 5's sentences."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from torch import Tensor

from fieldmark.encoders.vision.scene import Scene
from fieldmark.encoders.vision.scene_encoder import SceneEncoder
from fieldmark.explain.paper_explainer import SentenceGenerator
from fieldmark.photos.critic import CriticNetwork
from fieldmark.text.attribute_phrases import Chunker, Phrase, Phrases
from fieldmark.text.english import article, indefinite
from fieldmark.text.lexicon import Lexicon

# `phrase` is the paper's. Asked for a `black beak`, a detector often boxes the whole black bird, so `part` asks it for
# the beak, and scores the phrase there.
Locate = Literal["part", "phrase"]

ALWAYS_KEPT = 10  # of the most fluent sentences, however low their fluency
MAX_CACHED = 100_000  # sentences whose phrases are remembered
MARGIN = 1  # in eq. 1


class GroundedPhrases(NamedTuple):
    """The paper's (A, R, s), a row for each phrase."""

    vectors: Tensor  # (phrases, text width)
    regions: Tensor  # (phrases, region width)
    scores: Tensor  # (phrases,)


class Locator:
    """Grounds phrases in a scene."""

    def __init__(self, encoder: SceneEncoder, lexicon: Lexicon, locate: Locate) -> None:
        self.encoder, self.lexicon, self.locate = encoder, lexicon, locate

    def __call__(self, scene: Scene, phrases: Sequence[Phrase]) -> GroundedPhrases:
        vectors, targets = self.encoder.embed(self.queries(phrases)).chunk(2)
        grounding = scene.ground(vectors, targets)
        return GroundedPhrases(vectors, grounding.features, grounding.scores)

    def targets(self, phrases: Sequence[Phrase]) -> list[str]:
        """What to look for, to find each phrase's region."""
        if self.locate == "phrase":
            return [phrase.text for phrase in phrases]
        return [self.lexicon.found_at.get(phrase.part, phrase.part) for phrase in phrases]

    def queries(self, phrases: Sequence[Phrase]) -> list[str]:
        """All that the grounder must embed: each phrase's text, and then its target."""
        return [phrase.text for phrase in phrases] + self.targets(phrases)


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


def ranking_loss(true: Tensor, flipped: Tensor) -> Tensor:
    """L_rank = max(0, S_r(flipped) - S_r(true) + 1), averaged over the pairs (eq. 1)."""
    return (MARGIN - (true - flipped)).relu().mean()


def fluent_enough(candidates: Sequence[Candidate], threshold: float) -> list[Candidate]:
    """The indicator 1(S_f > T) of eq. 2. If no sentence passes, the most fluent one does.

    The others are discarded, as the paper's text says, and not multiplied by 0: a zero would beat every negative score.
    """
    passing = [candidate for candidate in candidates if candidate.fluency > threshold]
    return passing or [max(candidates, key=lambda candidate: candidate.fluency)]


def best_sentence(candidates: Sequence[Candidate], threshold: float) -> Candidate:
    """The one with the highest S = 1(S_f > T) S_r (eq. 2)."""
    return max(fluent_enough(candidates, threshold), key=lambda candidate: candidate.critic)


def least_relevant(critic: CriticNetwork, locator: Locator, scene: Scene, phrases: Phrases) -> Phrase | None:
    """Of the other photo's phrases, the one that the critic scores lowest in this photo. The paper denies that one."""
    scored = score_candidates(critic, locator, scene, [Candidate(phrase.text, (phrase,), 0.0) for phrase in phrases])
    return min(scored, key=lambda candidate: candidate.critic).phrases[0] if phrases else None


def _with_article(name: str) -> str:
    return f"{article(name)} {name}"


def because(name: str, reason: str, doubtful: bool) -> str:
    has_verb = not {"is", "has"}.isdisjoint(reason.split())
    if reason.startswith(("a ", "an ")) and not has_verb:
        reason = f"this is {reason}"
    decision = f"This {'might be' if doubtful else 'is'} {_with_article(name)}"
    return f"{decision} because {reason}." if reason else f"{decision}."


def why_not(name: str, phrase: Phrase, subject: str, named: Callable[[str], str] = _with_article) -> tuple[str, str]:
    """The paper's two forms: the denial, and the conditional."""
    denied, would = ("is not", "been") if phrase.is_about(subject) else ("does not have", "had")
    thing = indefinite(phrase.text)
    return (
        f"It is not {named(name)} because it {denied} {thing}.",
        f"If this {subject} had been {named(name)}, it would have {would} {thing}.",
    )
