"""What λ does to the explainer's wording, measured on sampled sentences."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import log
from typing import NamedTuple

from datamodules.explain.chunker import words_of
from datamodules.explain.examples import Example

SMOOTHING = 0.1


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
            return sum(log((self.counts[label][term] + SMOOTHING) / self.totals[label]) for term in terms)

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
