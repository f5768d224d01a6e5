"""The calibration of an FAQ with one row an answer: fitting it on five such FAQs, and how each fares under it."""

import random
from collections import defaultdict

import numpy as np

from benchmarks.faq_data import intents, stackfaq
from benchmarks.tables import print_table
from fieldmark.faq import calibration
from fieldmark.faq.entries import Entry, read_entries
from fieldmark.faq.evaluation import auroc, labels_of
from fieldmark.faq.predictor import FAQPredictor, faq_settings
from fieldmark.io.defaults import PACKAGE, defaults

SIZES = (4, 8, 16, 32, 64, 128)  # the most answers in each FAQ that is drawn; at least a quarter is always left out
# Share against distance. It is within 0.002 of the best AUROC on each FAQ; a fit across them would confuse a short
# distance with a short text.
DIRECTION = np.array([1.0, -3.0, 0.0])
QUESTIONS = 100  # from each draw: answerable ones, and as many of left-out answers and of other subjects together


def one_row_each(rows: list[Entry], rng: random.Random) -> tuple[list[Entry], list[Entry]]:
    by_label = defaultdict(list)
    for entry in rows:
        by_label[entry.label].append(entry)
    faq = [rng.choice(own) for own in by_label.values()]
    stored = {entry.identity for entry in faq}
    return faq, [entry for entry in rows if entry.identity not in stored]


def trials(
    faq: list[Entry], asked: list[Entry], foreign: list[Entry], size: int, rng, encoder
) -> calibration.HeldOutSignals:
    kept = rng.sample(faq, min(size, len(faq) * 3 // 4))
    model = FAQPredictor.untrained(kept, encoder, faq_settings(None, None, defaults("qa/faq", "model"), [], None))
    known = rng.choices([entry for entry in asked if entry.label in model.answers], k=QUESTIONS)
    unknown = rng.choices([entry for entry in asked if entry.label not in model.answers], k=QUESTIONS * 3 // 4)
    unknown += rng.choices(foreign, k=QUESTIONS // 4)
    keys = model.metric.keys(encoder.cached([entry.question for entry in known + unknown]).features)
    decisions = model.evidence.vote(keys).leaders()
    answerable, left_out = np.split(calibration.signals(decisions), 2)
    return calibration.HeldOutSignals(
        answerable, decisions.label[:QUESTIONS] == labels_of(known), left_out, left_out[:0]
    )


def joined(parts) -> calibration.HeldOutSignals:
    return calibration.HeldOutSignals(*map(np.concatenate, zip(*parts, strict=True)))


def main() -> None:
    from fieldmark.encoders.text_encoder import default_text_encoder

    encoder, rng = default_text_encoder(), random.Random(0)
    files = {name: intents(name, "train") for name in ("banking77", "sofmattress", "curekart")}
    files["the sample"] = PACKAGE / "samples/faq.csv"
    faq, queries = stackfaq()
    odd = {entry.label for entry in faq[::2]}  # the other rows' queries take part in no choice
    queries = [query for query in queries if query.label in odd]
    found = {}
    for name, path in files.items():
        rows = read_entries(path)
        found[name] = joined(trials(*one_row_each(rows, rng), queries, size, rng, encoder) for size in SIZES)
    foreign = read_entries(files["curekart"])
    found["StackFAQ"] = joined(trials(faq[::2], queries, foreign, size, rng, encoder) for size in SIZES)

    fitted = calibration.calibrate(joined(found.values()), 0.5, DIRECTION)
    print(f"\nweights {np.round(fitted.weights, 2).tolist()}, threshold {fitted.threshold:.2f}")
    print(np.round(fitted.curve[::20] + fitted.curve[-10::5], 2).tolist())
    table = []
    for name, own in found.items():
        known, unknown = (calibration.DEFAULT.scores(signals) for signals in (own.answerable, own.left_out))
        answered, refused = known >= calibration.DEFAULT.threshold, unknown < calibration.DEFAULT.threshold
        figures = own.right.mean(), known.mean(), (own.right & answered).mean(), refused.mean(), auroc(known, unknown)
        table.append([name, *(f"{figure:.2f}" for figure in figures)])
    columns = ["", "right first", "mean score", "answered rightly", "unanswerable refused", "AUROC"]
    print_table("One row an answer, under the default", columns, table)
