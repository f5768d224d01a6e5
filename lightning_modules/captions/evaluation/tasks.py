"""FOIL's three tasks and SugarCrepe's one, for any scorer, a photo at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from datamodules.captions.chunker import CaptionChunker
from datamodules.captions.foil import ChunkedPair
from lightning_modules.captions.batches import GroundedPairs
from lightning_modules.captions.calibration import PlattScaling
from lightning_modules.captions.extensions.measures import GroundedPhoto
from lightning_modules.captions.paper.critic import rank_wrong_words
from lightning_modules.captions.scorer import CaptionScorer

FOIL_METRICS = (
    "foil_accuracy",
    "foil_accuracy_true",
    "foil_accuracy_foil",
    "foil_detection",
    "foil_detection_nouns",
    "foil_correction",
    "foil_pairwise",
    "foil_all_three",
)


@dataclass
class TaskResults:
    hits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # of each pair, in each metric
    logits: list[tuple[float, float]] = field(default_factory=list)  # of each FOIL pair's true caption and foil


@dataclass(frozen=True)
class FoilTasks:
    scorer: CaptionScorer
    calibration: PlattScaling
    targets: Sequence[str]  # the words among which a correction is chosen
    chunker: CaptionChunker

    def evaluate(self, own: GroundedPairs) -> TaskResults:
        results = TaskResults()
        scores = self.scorer(own.examples).view(-1, 2).tolist()
        for pair, (true, foil) in zip(own.pairs, scores, strict=True):
            if pair.text.part != "foil":
                results.hits[f"sugarcrepe/{pair.text.part}"].append(pairwise(true, foil))
                continue
            true, foil = self.calibration(true), self.calibration(foil)
            results.logits.append((true, foil))
            for name, hit in self._foil_hits(own.photo, pair, true, foil).items():
                results.hits[name].append(float(hit))

        true_captions = dict.fromkeys(pair.text.true for pair in own.pairs if pair.text.part == "foil")
        if len(true_captions) > 1:
            (joined,) = self.chunker(["\n".join(true_captions)])
            logit = self.calibration(float(self.scorer([(own.photo, joined)])))
            results.hits["long_true"].append(logit >= 0)
        return results

    def _foil_hits(self, photo: GroundedPhoto, pair: ChunkedPair, true: float, foil: float) -> dict[str, float]:
        """`true` and `foil` are the two captions' logits."""
        passed, caught = true >= 0, foil < 0
        wrong = pair.wrong
        words = rank_wrong_words(self.scorer, photo, pair.foil)
        nouns = [word for word in words if any(word in phrase.nouns for phrase in pair.foil)]
        detected = words[:1] == [wrong]
        corrected = self.scorer.correct(photo, pair, self.targets) == pair.text.target_word.lower()
        return {
            "foil_accuracy": (passed + caught) / 2,
            "foil_accuracy_true": passed,
            "foil_accuracy_foil": caught,
            "foil_detection": detected,
            "foil_detection_nouns": nouns[:1] == [wrong],
            "foil_correction": corrected,
            "foil_pairwise": pairwise(true, foil),
            "foil_all_three": caught and detected and corrected,
        }


def pairwise(true: float, foil: float) -> float:
    """A tie is a coin toss."""
    return 0.5 if abs(true - foil) < 1e-6 else float(true > foil)


def precision_when_rare(pairs: Sequence[Sequence[float]], share: float = 0.05) -> float:
    """If only `share` of a file's captions were foils: how many of that many most doubted ones would be?"""
    captions = [(true, False) for true, _ in pairs] + [(foil, True) for _, foil in pairs]
    budget = share * len(pairs)
    room, found = budget, 0.0
    for _, is_foil in sorted(captions):  # a tie goes against us
        taken = min(share if is_foil else 1 - share, room)
        room -= taken
        found += taken * is_foil
    return found / budget
