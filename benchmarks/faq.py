"""FAQs and intents: accuracy beside three baselines, no answer, teaching, and `ask TABLE`."""

import json
import random
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

import fieldmark
from benchmarks.faq_data import STACKFAQ, few_shot, intents, stackfaq, written
from benchmarks.tables import RUNS, SEEDS, print_table, spread
from fieldmark.encoders.text_encoder import default_text_encoder
from fieldmark.evidence.neighbours import unit
from fieldmark.faq.evaluation import labels_of, unseen
from fieldmark.faq.measures import auroc
from fieldmark.faq.tables import read_entries
from fieldmark.runs.config.compose import compose
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.runner import run

LOGISTIC_C = 30  # the inverse penalty of the logistic regression
NINE_THRESHOLDS = np.arange(1, 10) / 10
TAUGHT, DRAWS = 100, 10

encoder = cache(default_text_encoder)


def run_on(name: str, seed: int, train: Path, *settings: str, recipe: str = "qa/faq") -> RunFolder:
    out = RUNS / recipe.removeprefix("qa/") / f"{name}-{seed}"
    overrides = [f"data.train={train}", f"seed={seed}", "wandb.mode=disabled", *settings]
    return RunFolder(out) if RunFolder(out).finished else run(compose(recipe, overrides), out, overwrite=True)


def files(name: str, seed: int) -> tuple[Path, Path]:
    """Its training and its test file."""
    if name == "stackfaq":
        return STACKFAQ, written("stackfaq-queries", stackfaq()[1])
    if name == "banking77-10-shot":
        shots = few_shot(read_entries(intents("banking77", "train")), 10, seed)
        return written(f"{name}-{seed}", shots), intents("banking77", "test")
    return intents(name, "train"), intents(name, "test")


def trained(name: str, seed: int, recipe: str = "qa/faq") -> RunFolder:
    train, test = files(name, seed)
    return run_on(name, seed, train, f"data.test={test}", recipe=recipe)


def vectors(entries) -> np.ndarray:
    return unit(encoder().cached([entry.question for entry in entries]).features[:, 0])


@cache
def logistic_accuracy(train_file: str, test_file: str) -> float:
    from sklearn.linear_model import LogisticRegression

    train = read_entries(train_file)
    model = LogisticRegression(C=LOGISTIC_C, max_iter=300).fit(vectors(train), labels_of(train))
    test = [entry for entry in read_entries(test_file) if entry.label in set(model.classes_)]
    test = list(compress(test, unseen(train, test)))
    return model.score(vectors(test), labels_of(test))


def predictions(folder: RunFolder) -> list[dict]:
    return [json.loads(line) for line in (folder.main / "predictions.jsonl").read_text().splitlines()]


def accuracy(names=("banking77", "banking77-10-shot", "sofmattress", "curekart", "stackfaq"), seeds=SEEDS) -> None:
    def row(name: str) -> list[str]:
        runs = [trained(name, seed) for seed in (seeds[:1] if name == "stackfaq" else seeds)]  # nothing is trained
        logistic = [logistic_accuracy(r.config["data"]["train"], r.config["data"]["test"]) for r in runs]
        figures = [spread(r.metrics[metric] for r in runs) for metric in metrics]
        return [name, figures[0], spread(logistic), *figures[1:]]

    metrics = [f"test/{prefix}accuracy" for prefix in ("", "nearest_row/", "bm25/", "shuffled_labels/", "memory_off/")]
    metrics += ["memory/rows_read", "test/calibration/error"]
    columns = ["", "vote", "logistic", "nearest row", "BM25", "shuffled", "every row", "rows read", "calibration error"]
    print_table("Right answer first, on answerable test questions", columns, map(row, names))


def no_answer(seeds=SEEDS) -> None:
    def row(name: str) -> list[str]:
        runs, best = [trained(name, seed) for seed in seeds], []
        known = {entry.label for entry in read_entries(intents(name, "train"))}
        for records in map(predictions, runs):
            scores = np.array([record["score"] for record in records])
            right = np.array([record["label"] == record["true_label"] for record in records])
            outside = np.array([record["true_label"] not in known for record in records])
            best.append(max(np.where(scores < threshold, outside, right).mean() for threshold in NINE_THRESHOLDS))
        names = "accuracy", "in_scope_right", "out_of_scope_refused", "auroc"
        figures = [spread(r.metrics[f"test/no_answer/{metric}"] for r in runs) for metric in names]
        return [name, spread(best), *figures, f"{outside.mean():.3f}"]

    columns = ["", "best of nine", "own threshold", "in scope", "out of scope", "AUROC", "refusing all"]
    print_table("HINT3: all test rows", columns, map(row, ("sofmattress", "curekart")))


def teaching(seeds=SEEDS) -> None:
    test, table = read_entries(intents("banking77", "test")), []
    features = encoder().cached([entry.question for entry in test]).features
    for seed in seeds:
        model, counts = fieldmark.load(trained("banking77", seed).path), []
        queries = model.predictor.metric.keys(features)  # `ask` would encode the questions each time

        def wrong(model=model, queries=queries) -> set[int]:
            return set(np.flatnonzero(model.predictor.evidence.vote(queries).leaders().label != labels_of(test)))

        before = wrong()
        for draw in range(DRAWS):
            taught = set(random.Random(draw).sample(sorted(before), TAUGHT))
            model.teach([(test[i].question, test[i].label) for i in sorted(taught)])
            after = wrong()
            model.undo()
            counts.append((len(taught - after), len(before - taught), len(after - taught), len(after - before)))
        table.append([str(seed), *(spread(column, 1) for column in zip(*counts, strict=True))])
    columns = ["seed", "right afterwards", "other errors before", "after", "of which new"]
    print_table(f"Teaching {TAUGHT} wrong test rows of BANKING77", columns, table)


def untrained_table() -> None:
    """A fifth of StackFAQ's entries are left out of the table, and their queries kept."""
    (faq, queries), table = stackfaq(), []
    sets = {
        "stackfaq": ([entry for entry in faq if entry.row % 5], queries),
        "sofmattress": (read_entries(intents("sofmattress", "train")), read_entries(intents("sofmattress", "test"))),
    }
    for name, (rows, asked) in sets.items():
        found = fieldmark.load_table(written(f"{name}-table", rows)).ask([entry.question for entry in asked])
        cosines = vectors(asked) @ vectors(rows).T
        known = np.isin(labels_of(asked), labels_of(rows))
        results = {
            "`ask TABLE`": (np.array([r["label"] for r in found]), np.array([r["score"] for r in found])),
            "nearest row": (labels_of(rows)[cosines.argmax(axis=1)], cosines.max(axis=1)),
        }
        for scorer, (labels, scores) in results.items():
            figures = (labels == labels_of(asked))[known].mean(), auroc(scores[known], scores[~known])
            table.append([name, scorer, *(f"{figure:.3f}" for figure in figures)])
    print_table("Asking a table, with no training", ["", "", "right first", "AUROC"], table)


def main() -> None:
    for part in (accuracy, no_answer, teaching, untrained_table):
        part()
