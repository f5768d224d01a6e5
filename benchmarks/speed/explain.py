"""`explain` beside plain OWL-ViT calls that choose among the same 100 candidates by their mean score."""

import random
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import torch
from fieldmark.datamodules.explain import CubDataModule

from benchmarks.explaining import with_verifier
from benchmarks.speed.detector import Detector
from benchmarks.speed.race import Laps, race, summary
from benchmarks.tables import print_table
from fieldmark.explain.judge import judges_for
from fieldmark.explain.paper_critic import Candidate
from fieldmark.explain.predictor import ExplanationPredictor
from fieldmark.io.photos import read_photo
from fieldmark.runs.config.plan import plan
from fieldmark.runs.model_folder import saved_model
from fieldmark.text.attribute_phrases import Phrases

PHOTOS = 48
CALLS = 4  # a photo needs dozens of calls that all take alike, so this many are timed and the rest are counted


def main() -> None:
    run = with_verifier().runs[0]
    model = ExplanationPredictor.load(saved_model(run.path), torch.device("cpu"), "auto")
    data = CubDataModule(**plan(run.config)[-1].data)
    warm_up, *examples = random.Random(0).sample(data.test, PHOTOS + 1)
    photos = [example.photo for example in examples]

    model.explain(read_photo(warm_up.photo))
    contenders = {
        "explain": lambda photo: model.explain(read_photo(photo)),
        "quick": lambda photo: model.explain(read_photo(photo), quick=True),
        "encoders": lambda photo: model.encoder.encode([read_photo(photo).image])[0],
    }
    whole, ours, encoders = race(contenders, photos).values()
    analyses = {
        photo: model.analyse(model.analyser.observe(scene, read_photo(photo).image.copy, quick=True))
        for photo, scene in zip(photos, encoders.results, strict=True)
    }
    chosen = [model.selector.choose(model.settings.selector.method, analysis).phrases for analysis in analyses.values()]

    detector = Detector(model.settings.vision["grounder"])

    def choose(photo: Path, candidates: Sequence[Candidate]) -> Phrases:
        scores = detector.call(read_photo(photo).image, (phrase.text for each in candidates for phrase in each.phrases))
        passing = model.selector.passing(candidates)
        return max(passing, key=lambda each: mean(scores[phrase.text] for phrase in each.phrases)).phrases

    different = {photo: [each for each in analysis.candidates if each.phrases] for photo, analysis in analyses.items()}
    (single,) = race({"": lambda photo: choose(photo, different[photo][:1])}, photos[:CALLS]).values()
    (batched,) = race({"": lambda photo: choose(photo, different[photo])}, photos).values()
    one_by_one = Laps([min(single.seconds) * len(different[photo]) for photo in photos])

    judges = judges_for(examples, model.analyser.chunker)

    def row(name: str, laps: Laps, sentences: Sequence[Phrases]) -> list[str]:
        verdicts = [right for judge, own in zip(judges, sentences, strict=False) for right in judge.strict(own)]
        return [name, summary(laps.seconds), laps.over(ours), f"{mean(verdicts):.2f}" if verdicts else ""]

    rows = [
        row("`explain`", whole, []),
        row("`explain --quick`", ours, chosen),
        row("Its image encoders alone", encoders, []),
        row("OWL-ViT for each different candidate", one_by_one, batched.results),
        row("OWL-ViT, all phrases in one call", batched, batched.results),
    ]
    print_table(f"`explain` on {PHOTOS} test photos", ["", "Seconds a photo", "Times as long", "Strict CNP"], rows)
