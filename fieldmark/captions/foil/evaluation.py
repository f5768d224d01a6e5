"""FOIL's three tasks and SugarCrepe's one, for any scorer, and the figures that add up from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fieldmark.captions.foil.batches import GroundedPairs
from fieldmark.captions.foil.checker import QuickChecker
from fieldmark.captions.foil.measures import GroundedPhoto
from fieldmark.captions.foil.pairs import ChunkedPair, PhotoPairs
from fieldmark.captions.foil.paper_critic import rank_wrong_words
from fieldmark.captions.foil.scorers import METHODS, CaptionScorer, Method, PlattScaling
from fieldmark.captions.verdicts import Checked
from fieldmark.io.files import digest
from fieldmark.io.photos import photo_key, photo_size
from fieldmark.io.results import write_per_example, write_predictions
from fieldmark.text.noun_phrases import CaptionChunker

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
    """A tie counts as half right."""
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


@dataclass
class PhotoResults:
    tasks: dict[Method, TaskResults]
    verdicts: list[tuple[Checked, Checked]]  # of each FOIL pair's true caption and foil, as `check --run` gives them


def evaluate_pairs(own: GroundedPairs, tasks: Mapping[Method, FoilTasks], checker: QuickChecker | None) -> PhotoResults:
    """With no `checker` there are no verdicts."""
    results = PhotoResults({method: task.evaluate(own) for method, task in tasks.items()}, [])
    if checker:
        pairs = [pair.text for pair in own.pairs if pair.text.part == "foil"]
        records = check_captions(checker, own, (caption for pair in pairs for caption in (pair.true, pair.foil)))
        results.verdicts = list(zip(records[0::2], records[1::2], strict=True))
    return results


def check_captions(checker: QuickChecker, own: GroundedPairs, captions: Iterable[str]) -> list[Checked]:
    size = photo_size(own.path)
    return [{"image": str(own.path), **checker.check_grounded(own.photo, size, caption)} for caption in captions]


def foil_metrics(photos: Sequence[PhotoResults], main: Method) -> dict[str, float]:
    """Each method's metrics under its name, and those of `main` also under none."""
    figures = {method: _figures([photo.tasks[method] for photo in photos]) for method in METHODS}
    metrics = {f"test/{name}": value for name, value in figures[main].items()}
    for method in METHODS:
        metrics |= {f"test/{method}/{name}": value for name, value in figures[method].items()}
    return metrics


def write_foil_results(folder: Path, photos: Sequence[PhotoResults], main: Method, items: Sequence[PhotoPairs]) -> None:
    """Each caption's verdict, and each pair's accuracy, from which `compare` tells a real difference from noise."""
    pairs = [pair for photo in photos for pair in photo.verdicts]
    write_predictions(folder, ({**pair[is_foil], "foil": is_foil} for pair in pairs for is_foil in (False, True)))
    accuracies = [hit for photo in photos for hit in photo.tasks[main].hits.get("foil_accuracy", [])]
    data = digest([(photo_key(item.photo), item.pairs) for item in items])
    write_per_example(folder, "test/foil_accuracy", data, accuracies)


def _figures(photos: Sequence[TaskResults]) -> dict[str, float]:
    sugarcrepe = {name for photo in photos for name in photo.hits if name.startswith("sugarcrepe/")}
    figures = {}
    for name in (*FOIL_METRICS, "long_true", *sorted(sugarcrepe)):
        hits = [hit for photo in photos for hit in photo.hits.get(name, [])]
        figures[name] = sum(hits) / len(hits) if hits else 0.0
    figures["precision_at_5_percent"] = precision_when_rare([pair for photo in photos for pair in photo.logits])
    return figures
