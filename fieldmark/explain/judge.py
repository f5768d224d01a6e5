"""The judges: of sentences by the photo's captions (Table 1), of boxes by keypoints (Table 2), and of samples."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from fieldmark.explain.cub import AttributeLabels
from fieldmark.explain.examples import Example, chunk_captions
from fieldmark.io.photos import in_pixels
from fieldmark.text.attribute_phrases import AttributeClaim, Chunker, Phrase, Phrases, claims_in, words_of
from fieldmark.text.lexicon import Lexicon

KEYPOINT_PARTS = ("beak", "head", "belly", "eye")
SMOOTHING = 0.1  # added to each count of `NaiveBayes`


class Judge:
    """Judges phrases about one photo. `labels` says of some (attribute, part) pairs whether they are present."""

    def __init__(self, lexicon: Lexicon, captions: Sequence[Phrases], labels: AttributeLabels) -> None:
        self.lexicon = lexicon
        self.mentioned = claims_in(captions)
        self.labels: dict[AttributeClaim, bool] = {}
        for (attribute, part), present in labels.items():
            main_attribute = lexicon.attribute_names.get(attribute, attribute)
            claim = AttributeClaim(main_attribute, lexicon.part_names.get(part, part))
            self.labels[claim] = present or self.labels.get(claim, False)  # two labels can be one claim

    def strict(self, phrases: Phrases) -> list[bool]:
        """For each (colour, part) pair: does a caption say so?"""
        claims = dict.fromkeys(claim for phrase in phrases for claim in phrase.claims)
        return [claim in self.mentioned for claim in claims if claim.is_colour(self.lexicon)]

    def broad(self, phrases: Phrases) -> list[bool]:
        """For each phrase that can be judged: is something in it confirmed, and nothing contradicted?"""
        verdicts = ({self._verdict(claim) for claim in phrase.claims} - {None} for phrase in phrases)
        return [all(known) for known in verdicts if known]

    def is_unmentioned(self, phrase: Phrase) -> bool:
        """Whether it makes a claim that no caption does."""
        return not self.mentioned.issuperset(phrase.claims)

    def _verdict(self, claim: AttributeClaim) -> bool | None:
        if claim in self.mentioned or self.labels.get(claim):
            return True
        rivals = {AttributeClaim(rival, claim.part) for rival in self.lexicon.rivals(claim.attribute)}
        if claim in self.labels or rivals & self.mentioned:
            return False
        return None


def judges_for(
    examples: Sequence[Example], chunker: Chunker, labels: Mapping[Path, AttributeLabels] | None = None
) -> list[Judge]:
    labels = labels or {}
    return [
        Judge(chunker.lexicon, captions, labels.get(example.photo, {}))
        for example, captions in zip(examples, chunk_captions(examples, chunker), strict=True)
    ]


def is_right(verdicts: Sequence[bool]) -> bool:
    """A sentence in which nothing can be judged counts as wrong."""
    return bool(verdicts) and all(verdicts)


def cnp_and_cs(sentences: Sequence[Sequence[bool]]) -> tuple[float, float]:
    """From the verdicts on each sentence's phrases: the shares of correct noun phrases and of correct sentences."""
    phrases = [verdict for sentence in sentences for verdict in sentence]
    return sum(phrases) / max(len(phrases), 1), sum(map(is_right, sentences)) / len(sentences)


def by_both_judges(broad: Sequence[Sequence[bool]], strict: Sequence[Sequence[bool]]) -> dict[str, float]:
    names = ("cnp", "cs", "strict_cnp", "strict_cs")
    return dict(zip(names, (*cnp_and_cs(broad), *cnp_and_cs(strict)), strict=True))


class KeypointMatch(NamedTuple):
    part: str
    inside: bool  # is the keypoint in the box?
    distance: float  # from it to the box's centre, in pixels
    area: float  # of the box, as a fraction of the photo


def match_keypoints(
    example: Example, size: tuple[int, int], phrases: Sequence[Phrase], boxes: Sequence[list[float]]
) -> list[KeypointMatch]:
    """For each phrase whose part has a keypoint. Of two, such as the eyes, either will do."""
    matches = []
    for phrase, box in zip(phrases, boxes, strict=True):
        points = example.keypoints.get(phrase.part)
        if phrase.part not in KEYPOINT_PARTS or not points:
            continue
        x0, y0, x1, y1 = in_pixels(box, size)
        centre = (x0 + x1) / 2, (y0 + y1) / 2
        inside = any(x0 <= x <= x1 and y0 <= y <= y1 for x, y in points)
        distance = min(math.dist(point, centre) for point in points)
        area = (box[2] - box[0]) * (box[3] - box[1])
        matches.append(KeypointMatch(phrase.part, inside, distance, area))
    return matches


def keypoint_samples(prefix: str, matches: Sequence[KeypointMatch]) -> dict[str, Sequence[float]]:
    """For each metric, the values whose mean it is."""
    samples: dict[str, Sequence[float]] = {}
    for part in KEYPOINT_PARTS:
        if own := [match for match in matches if match.part == part]:
            samples[f"{prefix}/{part}_inside"] = [match.inside for match in own]
            samples[f"{prefix}/{part}_distance"] = [match.distance for match in own]
            samples[f"{prefix}/{part}_area"] = [match.area for match in own]
            samples[f"{prefix}/{part}_boxes"] = [len(own)]
    return samples


class SampledSentence(NamedTuple):
    text: str
    label: str
    reward: float


class NaiveBayes:
    """Guesses a sentence's class from its words and word pairs. Unlike the reward model, training never sees it."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.counts: dict[str, Counter[str]] = {example.label: Counter() for example in examples}
        for example in examples:
            self.counts[example.label].update(term for caption in example.captions for term in _terms(caption))
        different_terms = len(set().union(*self.counts.values()))
        self.totals = {label: counts.total() + SMOOTHING * different_terms for label, counts in self.counts.items()}

    def classify(self, sentence: str) -> str:
        terms = _terms(sentence)

        def log_likelihood(label: str) -> float:
            return sum(math.log((self.counts[label][term] + SMOOTHING) / self.totals[label]) for term in terms)

        return max(self.counts, key=log_likelihood)


def summarise_samples(samples: Sequence[SampledSentence], train: Sequence[Example]) -> dict[str, float]:
    classifier = NaiveBayes(train)
    totals = {
        "reward": sum(sample.reward for sample in samples),
        "identifies": sum(classifier.classify(sample.text) == sample.label for sample in samples),
        "different_sentences": len({sample.text for sample in samples}),
    }
    return {name: total / len(samples) for name, total in totals.items()}


def _terms(sentence: str) -> list[str]:
    words = words_of(sentence)
    return words + [" ".join(pair) for pair in pairwise(words)]
