"""The settings of selection that are chosen on dev photos."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from datamodules.explain.chunker import Phrases
from lightning_modules.explain.judge import Judge, is_right
from lightning_modules.explain.reward import SentenceClassifier
from lightning_modules.explain.selection import Method, Reading, Selector

FLUENCIES = (-5.0, -8.0, -11.0, -14.0, -18.0)  # the paper's first
TELLINGS = (0.0, 0.02, 0.04, 0.06, 0.08, 0.11, 0.15, 0.2, 0.3, 0.5)
DENIALS = (0.3, 0.2, 0.15, 0.1, 0.07, 0.05)
AS_GOOD = 0.005  # a stricter fluency threshold is preferred, unless it costs more CS than this
AHEAD = 0.01  # of the baseline in identifying the class, since dev is small
RIGHTLY_DENIED = 0.93

Dev = Sequence[tuple[Reading, Judge]]


def choose_fluency(selector: Selector, method: Method, dev: Dev) -> float:
    """Mending would hide what the threshold does to the sentences that are kept, so it is left out here."""
    unmended: Method = method if method in ("critic", "grounder") else "claims"

    def cs(threshold: float) -> float:
        trying = replace(selector, fluency=threshold)
        return mean(is_right(judge.strict(trying.choose(unmended, reading).phrases)) for reading, judge in dev)

    scores = {threshold: cs(threshold) for threshold in FLUENCIES}
    return next(threshold for threshold, score in scores.items() if score >= max(scores.values()) - AS_GOOD)


def choose_telling(selector: Selector, method: Method, dev: Dev, reader: SentenceClassifier) -> float:
    """The least weight at which sentences give their class away as often as the most fluent ones do."""

    def identified(trying: Selector, way: Method) -> float:
        guesses = reader.read([trying.choose(way, reading).text for reading, _ in dev]).argmax(dim=1).tolist()
        return mean(guess == reading.label for guess, (reading, _) in zip(guesses, dev, strict=True))

    baseline, weighed = min(1, identified(selector, "fluent") + AHEAD), method if method == "claims" else "mended"
    enough = (weight for weight in TELLINGS if identified(replace(selector, telling=weight), weighed) >= baseline)
    return next(enough, TELLINGS[-1])


def choose_denial(selector: Selector, dev: Dev, others: Sequence[Phrases]) -> float:
    """The highest chance at which denied phrases are still almost never in the photo's captions."""
    for below in DENIALS:
        denied = [
            (selector.absent(p, reading.chances, below), judge) for (reading, judge), p in zip(dev, others, strict=True)
        ]
        right = [judge.unsaid(phrase) for phrase, judge in denied if phrase]
        if sum(right) >= RIGHTLY_DENIED * len(right):
            return below
    return DENIALS[-1]
