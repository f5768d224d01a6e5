"""`check --quick --file` from an empty cache, beside transformers' detector given each caption's noun phrases."""

import json
import os
import tempfile
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from fieldmark.datamodules.foil import FoilDataModule
from sklearn.metrics import roc_auc_score

import fieldmark
from benchmarks.speed.detector import Detector
from benchmarks.speed.race import race, summary
from benchmarks.tables import print_table
from fieldmark.captions.foil.measures import prompt
from fieldmark.io.photos import read_photo
from fieldmark.runs.config.compose import compose
from fieldmark.runs.config.plan import plan
from fieldmark.text.noun_phrases import CaptionChunker, judged
from fieldmark.text.objects import built_in_objects

PHOTOS, CAPTIONS = 16, 5
PIPED = 4  # photos that the pipeline gets, since it looks at each a dozen times


def main() -> None:
    config = compose("foil/critic")
    grounder = config["model"]["vision"]["grounder"]
    data, detector = FoilDataModule(**plan(config)[1].data), Detector(grounder)
    chunker, truths, queries = CaptionChunker(built_in_objects(), data.tagger), {}, {}
    for item in data.test:
        said = {text: side == 0 for pair in item.pairs if pair.part == "foil" for side, text in enumerate(pair[:2])}
        queries |= {
            text: [prompt(p.query) for p in judged(own)] for text, own in zip(said, chunker(list(said)), strict=True)
        }
        if len(usable := [text for text in said if queries[text]]) >= CAPTIONS:
            truths[item.photo] = {text: said[text] for text in usable[:CAPTIONS]}
    warm_up, *photos = list(truths)[: PHOTOS + 1]

    def check(photo: Path) -> list[float]:
        file.write_text(json.dumps([{"image": str(photo), "caption": text} for text in truths[photo]]))
        return [record["score"] for record in fieldmark.check_file(file, quick=True, grounder=grounder, device="cpu")]

    def pipeline(photo: Path) -> list[float]:
        image = read_photo(photo).image
        return [mean(detector.pipe(image, queries[text]).values()) for text in truths[photo]]

    def one_call(photo: Path) -> list[float]:
        scores = detector.call(read_photo(photo).image, (query for text in truths[photo] for query in queries[text]))
        return [mean(scores[query] for query in queries[text]) for text in truths[photo]]

    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ, FIELDMARK_CACHE=scratch):
        file = Path(scratch, "captions.json")
        contenders = {"`check --quick --file`": check, "OWL-ViT, all of a photo's phrases in one call": one_call}
        race(contenders, [warm_up])
        laps = race(contenders, photos) | race({"The pipeline for each caption": pipeline}, photos[:PIPED])

    def auc(results: list[list[float]]) -> str:
        true = [truth for photo in photos[: len(results)] for truth in truths[photo].values()]
        return f"{roc_auc_score(true, [score for own in results for score in own]):.2f} ({len(true)})"

    rows = (
        [name, summary(own.seconds), own.over(laps["`check --quick --file`"]), auc(own.results)]
        for name, own in laps.items()
    )
    columns = ["", "Seconds a photo", "Times as long", "AUC, true against foil (captions)"]
    print_table(f"`check --quick --file`, {CAPTIONS} captions a photo", columns, rows)
