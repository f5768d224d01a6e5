"""FOIL's three tasks, for any scorer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch

from datamodules.captions.chunker import Caption, CaptionChunker, Word, replaced
from datamodules.captions.foil import Pair
from lightning_modules.captions.corrections import best_stand_in
from lightning_modules.captions.evidence import Evidence, claims_of
from lightning_modules.captions.scorers import Scorer, WordByWord
from lightning_modules.logistic import fit_logistic

TASKS = (
    "accuracy",
    "accuracy_true",
    "accuracy_foil",
    "detection",
    "detection_nouns",
    "correction",
    "pairwise",
    "all_three",
)


class Trial(NamedTuple):
    """A pair, chunked."""

    pair: Pair
    true: Caption
    foil: Caption

    @property
    def wrong(self) -> Word | None:
        """The foil word, or the compound that it is in. None if the chunker missed it, which fails the tasks."""
        start, end = self.pair.wrong_span or (0, 0)
        words = (word for phrase in self.foil for word in phrase.nouns + phrase.modifiers)
        return next((word for word in words if word.start < end and start < word.end), None)

    def corrections(self, names: Sequence[str]) -> list[Caption]:
        return [replaced(self.foil, wrong, name) for name in names] if (wrong := self.wrong) else []


class Exam(NamedTuple):
    """The tasks as one calibrated scorer is given them."""

    scorer: Scorer
    calibration: Sequence[float]
    targets: Sequence[str]
    chunker: CaptionChunker

    def sit(self, evidence: Evidence, trials: Sequence[Trial]) -> tuple[dict[str, list[float]], list[list[float]]]:
        """One photo's hits in each task, and the logits of its FOIL pairs."""
        scale, shift = self.calibration
        hits: dict[str, list[float]] = defaultdict(list)
        foils, said = [], {}
        scored = self.scorer([(evidence, caption) for trial in trials for caption in (trial.true, trial.foil)])
        for trial, scores in zip(trials, scored.view(-1, 2).tolist(), strict=True):
            if trial.pair.part != "foil":
                hits[f"sugarcrepe/{trial.pair.part}"].append(pairwise(*scores))
                continue
            foils.append([scale * score + shift for score in scores])
            said[trial.pair.true] = trial.true
            for task, hit in attempt(self.scorer, evidence, trial, foils[-1], self.targets).items():
                hits[f"foil_{task}"].append(hit)
        if len(said) > 1:
            (joined,) = self.chunker(["\n".join(said)])
            hits["long_true"].append(scale * float(self.scorer([(evidence, joined)])) + shift >= 0)
        return hits, foils


def pairwise(true: float, foil: float) -> float:
    """A tie is a coin toss."""
    return 0.5 if abs(true - foil) < 1e-6 else float(true > foil)


def attempt(
    scorer: Scorer, evidence: Evidence, trial: Trial, logits: Sequence[float], targets: Sequence[str]
) -> dict[str, float]:
    """How the scorer does on each of the `TASKS`. `logits` are the two captions', with the threshold at 0."""
    true, foil = logits
    found = detect(scorer, evidence, trial.foil)
    nouns = {noun for phrase in trial.foil for noun in phrase.nouns}
    done = {
        "accuracy_true": true >= 0,
        "accuracy_foil": foil < 0,
        "detection": bool(found) and found[0] == trial.wrong,
        "detection_nouns": bool(trial.wrong) and next((word for word in found if word in nouns), None) == trial.wrong,
        "correction": correct(scorer, evidence, trial, targets) == trial.pair.target_word.lower(),
    }
    return {name: float(hit) for name, hit in done.items()} | {
        "accuracy": (done["accuracy_true"] + done["accuracy_foil"]) / 2,
        "pairwise": pairwise(true, foil),
        "all_three": done["accuracy_foil"] and done["detection"] and done["correction"],
    }


def detect(scorer: Scorer, evidence: Evidence, caption: Caption) -> list[Word]:
    """The words, by how much the caption gains when each is held out. One outside every phrase changes nothing."""
    words = list(claims_of(caption))
    if not words:
        return []
    scores = scorer([(evidence, replaced(caption, word, None)) for word in words])
    return [words[place] for place in scores.argsort(descending=True, stable=True)]


def correct(scorer: Scorer, evidence: Evidence, trial: Trial, targets: Sequence[str]) -> str | None:
    """Given the wrong word, the best target. The paper's way is the one that makes the caption score highest."""
    if not (wrong := trial.wrong):
        return None
    if isinstance(scorer, WordByWord):
        return best_stand_in(evidence, claims_of(trial.foil)[wrong], targets)
    others = [target for target in targets if target != trial.pair.foil_word.lower()]
    captions = trial.corrections(list(map(evidence.things.name, others)))
    return others[int(scorer([(evidence, caption) for caption in captions]).argmax())] if others else None


def calibrate(scores: Sequence[Sequence[float]]) -> list[float]:
    """The scale and shift that turn (true, foil) scores into logits. Steadier than the threshold that scores best."""
    x = torch.tensor(scores).clamp(-10, 10).flatten()
    spread = x.std().clamp(min=1e-6)
    weight = fit_logistic(
        torch.stack([x / spread, torch.ones_like(x)], dim=1), torch.tensor([1.0, 0.0]).repeat(len(scores))
    )
    return [max(float(weight[0] / spread), 1e-3), float(weight[1])]


def precision_when_rare(scores: Sequence[Sequence[float]], share: float = 0.05) -> float:
    """If only `share` of a file's captions were foils: how many of that many most doubted ones would be?"""
    weighted = [(s, w, foil) for pair in scores for s, w, foil in zip(pair, (1 - share, share), (0, 1), strict=True)]
    room, wrong = share * len(scores), 0.0
    for _, weight, is_foil in sorted(weighted, key=lambda row: (row[0], row[2])):  # a tie goes against us
        taken = min(weight, room)
        room, wrong = room - taken, wrong + taken * is_foil
    return wrong / (share * len(scores))
