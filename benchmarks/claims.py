"""The claim checker: pairs by kind, FOIL-mini, models' descriptions, and photos that are not COCO's.

python -m benchmarks.claims [pairs foil generated birds flowers] [--photos N]
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import torch
import yaml
from sklearn.metrics import roc_auc_score

from benchmarks.claim_data import bird_pairs, flipped, shuffled, training_table
from benchmarks.tables import DATA, measured, print_table
from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.corrector import Corrector, Doubt
from fieldmark.captions.claims.evaluation import THRESHOLDS
from fieldmark.captions.claims.pairs import PairedPhoto
from fieldmark.captions.claims.scorer import caption_score
from fieldmark.captions.claims.verifiers import Views
from fieldmark.captions.foil.pairs import read_foil
from fieldmark.io.labelled_photos import read_photo_table
from fieldmark.io.photos import read_photo
from fieldmark.io.progress import progress
from fieldmark.text.english import singular

TESTED_BIRDS = 40  # photos
METHODS = {
    "`check`": "",
    "Without SigLIP": "unmatched/",
    "With OWL-ViT": "both/",
    "OWL-ViT alone": "grounder/",
    "One question, no claims": "one_question/",
    "Blind": "blind/",
}


def pairs(checker: ClaimChecker, photos: int | None) -> None:
    """Fits the weights again. Copy the run's claims/export/model.json to fieldmark/captions/claims to ship them."""
    sample = [f"data.max_photos={photos}"] if photos else []
    (group,) = measured("claims/fit", f"data.train={training_table()}", *sample, seeds=[0], name=str(photos or ""))
    metrics = group.runs[0].metrics
    kinds = [name.removeprefix("test/pairwise") for name in sorted(metrics) if name.startswith("test/pairwise")]
    for figure in ("pairwise", "accuracy"):
        rows = (
            [kind[1:] or "mean", *(f"{metrics[f'test/{method}{figure}{kind}']:.3f}" for method in METHODS.values())]
            for kind in kinds
        )
        print_table(figure.capitalize(), ["", *METHODS], rows)
    names = ("recall", "false_alarms", "precision", "precision_at_5_percent")
    suffixes = {threshold: "" if threshold == 0.5 else f"/below_{threshold}" for threshold in THRESHOLDS}
    rows = ([str(at), *(f"{metrics[f'test/{name}{suffix}']:.3f}" for name in names)] for at, suffix in suffixes.items())
    print_table(f"Calibration error {metrics['test/calibration_error']:.3f}", ["Threshold", *names], rows)


def foil(checker: ClaimChecker, photos: int | None, split: str = "test") -> None:
    """FOIL's three tasks, with no list of its words. Each is scored whatever the verdict was, as in the paper."""
    hits: dict[str, list[bool]] = {
        name: [] for name in ("classify", "pairwise", "detect", "correct", "offered", "right")
    }
    for item in sampled(read_foil(DATA / f"foil_mini/foil_{split}.json", DATA / "foil_mini/images"), photos):
        views = look(checker, item.photo)
        judged = iter(checker.judge(views, [text for pair in item.pairs for text in (pair.true, pair.foil)]))
        corrector = Corrector(views, checker.weights, checker.tagger)
        for pair, true, false in zip(item.pairs, judged, judged, strict=True):
            scores = [0.5 if score is None else score for score in map(caption_score, (true, false))]
            hits["classify"] += [scores[0] >= 0.5, scores[1] < 0.5]
            hits["pairwise"].append(scores[0] > scores[1])
            start, end = pair.wrong_span or (0, 0)
            worst = min(false, key=lambda judgement: judgement.score or 1)
            suspects = worst.suspects()
            on_word = [claim for claim in suspects if claim.span[0] < end and start < claim.span[1]]
            hits["detect"].append(bool(on_word) and suspects[0] in on_word)
            known = [Doubt(pair.foil, worst.sentence, claim) for claim in on_word[:1]]
            best = [words for own in corrector.candidates(known).values() for words in own[:1]]
            hits["correct"].append(best == [singular(pair.target_word.lower())])
            doubted = worst.doubted(0.5)
            offers = corrector.correct([Doubt(pair.foil, worst.sentence, claim) for claim in doubted[:1]], 0.5)
            offer = next(iter(offers.values()), None)
            hits["offered"].append(offer is not None)
            if offer:
                hits["right"].append(doubted[0] in on_word and offer == singular(pair.target_word.lower()))
    title = (
        f"FOIL-mini, {len(hits['detect'])} pairs. `right` is the share of the offered corrections with the very word"
    )
    print_table(title, list(hits), [[f"{fmean(values):.3f}" if values else "" for values in hits.values()]])


def generated(checker: ClaimChecker, photos: int | None, split: str = "test") -> None:
    """A sentence that is not judged passes, with a score of 1."""
    false = yaml.safe_load(Path(__file__).with_name("false_sentences.yaml").read_text())[f"generated_{split}"]
    rows, labels, scores = read_photo_table(DATA / f"claims/generated_{split}.csv", ("image", "caption")).rows, [], []
    for image in sampled(sorted({row.cells["image"] for row in rows}), photos):
        own = [row for row in rows if row.cells["image"] == image]
        judged = checker.judge(look(checker, DATA / "claims" / image), [row.cells["caption"] for row in own])
        for row, judgements in zip(own, judged, strict=True):
            labels += [number not in false.get(row.number, ()) for number in range(1, len(judgements) + 1)]
            scores += [1.0 if judgement.score is None else judgement.score for judgement in judgements]
    print_verdicts("Sentences of models' descriptions (model-labelled)", labels, scores)


def birds(checker: ClaimChecker, photos: int | None) -> None:
    """A person's caption of a CUB test photo, against the same with a colour that none of its ten captions names."""
    print_flips("CUB's captions", checker, bird_pairs(training=False, photos=photos or TESTED_BIRDS))


def flowers(checker: ClaimChecker, photos: int | None) -> None:
    """No flower, and no caption of one, took part in the fit."""
    parts, rng = yaml.safe_load(Path(__file__).with_name("flower_parts.yaml").read_text()), random.Random(0)
    items = [flipped(DATA / "flowers20/test" / name, [f"this flower has {text}"], rng) for name, text in parts.items()]
    print_flips("Flowers, part by part (model-labelled),", checker, items[:photos])


def print_flips(title: str, checker: ClaimChecker, items: Sequence[PairedPhoto]) -> None:
    scores = []
    for item in sampled([item for item in items if item.pairs], None):
        judged = checker.judge(look(checker, item.photo), [text for pair in item.pairs for text in pair[1:]])
        scores += [1.0 if score is None else score for score in map(caption_score, judged)]
    wins = fmean(true > false for true, false in zip(scores[::2], scores[1::2], strict=True))
    print_verdicts(f"{title} against a flipped colour: pairwise {wins:.3f}", [True, False] * (len(scores) // 2), scores)


def print_verdicts(title: str, labels: Sequence[bool], scores: Sequence[float]) -> None:
    def flagged(truth: bool) -> str:
        own = [score < 0.5 for label, score in zip(labels, scores, strict=True) if label == truth]
        return f"{sum(own)} of {len(own)}"

    row = [f"{roc_auc_score(labels, scores):.3f}", flagged(False), flagged(True)]
    print_table(title, ["AUC", "False ones flagged", "True ones flagged"], [row])


def look(checker: ClaimChecker, photo: Path) -> Views:
    image = read_photo(photo).image
    return Views(checker.verifiers, lambda: image)


def sampled(items, count):
    """A smaller sample is the start of a larger one."""
    chosen = shuffled(items)[:count]
    return progress("checking", len(chosen), "photo", iterable=chosen)


PARTS = {part.__name__: part for part in (pairs, foil, generated, birds, flowers)}


def main(parts: Sequence[str] = (), photos: int | None = None) -> None:
    checker = ClaimChecker.pretrained(torch.device("cpu"))
    for part in parts or PARTS:
        PARTS[part](checker, photos)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--photos", type=int, help="take a random sample of this many photos in each part")
    main(**vars(parser.parse_args()))
