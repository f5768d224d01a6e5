"""Explanations with no captions in training: flowers from class folders, and CUB judged by people's captions."""

import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import yaml

import fieldmark
from benchmarks.tables import measured, metric, print_table
from datamodules.io.download import data_root
from fieldmark.report.models.explain import COLUMNS, METHOD_NAMES
from fieldmark.run_folder import RunFolder

METHODS = ("fluent", "prior_mended", "quick", "mended")
FIGURES = ("class_accuracy", "linear/class_accuracy", "deletion/named", "deletion/elsewhere", "deletion/unnamed")
SPECIES, TEST_PHOTOS = 20, 200
CHECKED = 40  # sentences that are put to `check`


def predictions(run: RunFolder) -> list[dict]:
    return [json.loads(line) for line in (run.main / "predictions.jsonl").read_text().splitlines()]


def petal_colours(run: RunFolder) -> None:
    """A sentence is right if it gives the petals a colour, and only colours that they have."""
    labels = yaml.safe_load(Path(__file__).with_name("petal_colours.yaml").read_text())
    records = [(record, labels[stem]) for record in predictions(run) if (stem := Path(record["image"]).stem) in labels]
    main_colours = defaultdict(set)
    for record, colours in records:
        main_colours[record["true_class"]].add(colours[0])
    varied = [each for each in records if len(main_colours[each[0]["true_class"]]) > 1]

    def share(some, method: str, right) -> str:
        said = [
            ([text.split()[:-1] for text in record["methods"][method] if "petal" in text], own) for record, own in some
        ]
        return f"{fmean(bool(phrases) and right(set(phrases[0]) - {'and'}, own) for phrases, own in said):.2f}"

    rows = (
        [
            METHOD_NAMES[method],
            share(records, method, lambda words, own: True),
            share(records, method, lambda words, own: words <= set(own)),
            share(varied, method, lambda words, own: words <= set(own)),
            share(records, method, lambda words, own: words == {own[0]}),
        ]
        for method in METHODS
    )
    columns = ["", "Gives a colour", "Right", f"… in classes of several colours ({len(varied)})", "The main colour"]
    print_table(f"The petals of {len(records)} test photos (model-labelled)", columns, rows)


def passed_by_check(run: RunFolder) -> None:
    """The whole sentence, class name and all. The control gives each sentence to the next photo."""
    records = random.Random(0).sample(predictions(run), CHECKED)
    rows = []
    for name, photos in (("Its own photo", records), ("Control: another photo", records[1:] + records[:1])):
        verdicts = [
            fieldmark.check(photo["image"], own["sentence"])["ok"] for photo, own in zip(photos, records, strict=True)
        ]
        rows.append([name, f"{fmean(ok is not False for ok in verdicts):.2f}"])
    print_table(f"`check` on {CHECKED} of `explain`'s sentences", ["", "Passed"], rows)


def main() -> None:
    folders = data_root() / "flowers20"
    (flowers,) = measured("explain/custom", f"data.train={folders}", "data.subject=flower", seeds=[0], name="flowers")
    petal_colours(flowers.runs[0])
    passed_by_check(flowers.runs[0])

    (birds,) = measured("cub/no_captions", f"data.species={SPECIES}", f"data.test_photos={TEST_PHOTOS}", seeds=[0])
    rows = ([METHOD_NAMES[method], *(metric(birds, f"test/{method}/{key}") for key in COLUMNS)] for method in METHODS)
    print_table(f"{SPECIES} species of CUB, judged by people's captions", ["", *COLUMNS.values()], rows)
    both = {"flowers20": flowers, "CUB": birds}
    rows = ([name, *(metric(group, f"test/{figure}") for figure in FIGURES)] for name, group in both.items())
    print_table("The vote, and the deletion test", ["", *FIGURES], rows)
