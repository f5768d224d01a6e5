"""The calibration of an FAQ with one row an answer: fitting it on five such FAQs, and how each fares under it."""

import random
from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np

from benchmarks.faq_data import intents, stackfaq
from benchmarks.tables import print_table
from fieldmark.faq import calibration
from fieldmark.faq.entries import Entry
from fieldmark.faq.evaluation import labels_of
from fieldmark.faq.predictor import FAQPredictor, faq_settings
from fieldmark.faq.tables import read_entries
from fieldmark.io.defaults import PACKAGE, defaults

SIZES = (4, 8, 16, 32, 64, 128)  # the most answers in each FAQ that is drawn; at least a quarter is always left out
# Share against distance. It is within 0.002 of the best AUROC on each FAQ; a fit across them would confuse a short
# distance with a short text.
DIRECTION = np.array([1.0, -3.0, 0.0])
OTHER_ENCODERS = ("intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
QUESTIONS = 100  # from each draw: answerable ones, and as many of left-out answers and of other subjects together
SPLITS = [QUESTIONS, QUESTIONS * 7 // 4]  # between those three


def one_row_each(rows: list[Entry], rng: random.Random) -> tuple[list[Entry], list[Entry]]:
    by_label = defaultdict(list)
    for entry in rows:
        by_label[entry.label].append(entry)
    faq = [rng.choice(own) for own in by_label.values()]
    stored = {entry.identity for entry in faq}
    return faq, [entry for entry in rows if entry.identity not in stored]


class Draw(NamedTuple):
    signals: calibration.HeldOutSignals
    answered: np.ndarray  # for each of their questions, at the model's own threshold


def trials(faq: list[Entry], asked: list[Entry], foreign: list[Entry], size: int, rng, encoder) -> Draw:
    kept = rng.sample(faq, min(size, len(faq) * 3 // 4))
    settings = faq_settings(None, None, defaults("qa/faq", "model"), [], None, None, kept)
    model = FAQPredictor.untrained(kept, encoder, settings)
    known = rng.choices([entry for entry in asked if entry.label in model.answers], k=QUESTIONS)
    unknown = rng.choices([entry for entry in asked if entry.label not in model.answers], k=QUESTIONS * 3 // 4)
    unknown += rng.choices(foreign, k=QUESTIONS // 4)
    keys = model.metric.keys(encoder.cached([entry.question for entry in known + unknown]).features)
    decisions = model.evidence.vote(keys).leaders()
    signals, own, default = calibration.signals(decisions), model.calibration, calibration.DEFAULT
    answered = own.scores(signals) >= own.threshold
    signals[:, 1] += (own.weights[2] - default.weights[2]) / default.weights[1]  # against the FAQ's own spread
    answerable, left_out, off_topic = np.split(signals, SPLITS)
    right = decisions.label[:QUESTIONS] == labels_of(known)
    return Draw(calibration.HeldOutSignals(answerable, right, left_out, off_topic, off_topic[:0]), answered)


def on_five_faqs(encoder_name: str | None) -> dict[str, list[Draw]]:
    from fieldmark.encoders.text_encoder import default_text_encoder

    encoder, rng = default_text_encoder(encoder_name), random.Random(0)
    files = {name: intents(name, "train") for name in ("banking77", "sofmattress", "curekart")}
    files["the sample"] = PACKAGE / "samples/faq.csv"
    faq, queries = stackfaq()
    odd = {entry.label for entry in faq[::2]}  # the other rows' queries take part in no choice
    queries = [query for query in queries if query.label in odd]
    found = {}
    for name, path in files.items():
        rows = read_entries(path)
        found[name] = [trials(*one_row_each(rows, rng), queries, size, rng, encoder) for size in SIZES]
    foreign = read_entries(files["curekart"])
    found["StackFAQ"] = [trials(faq[::2], queries, foreign, size, rng, encoder) for size in SIZES]
    return found


def figures(draws: list[Draw]) -> list[str]:
    known, near, far = np.split(np.array([draw.answered for draw in draws]), SPLITS, axis=1)
    right = np.array([draw.signals.right for draw in draws])
    return [f"{share.mean():.2f}" for share in (right, right & known, ~near, ~far)]


def main() -> None:
    found = on_five_faqs(None)
    found["All five"] = every = list(chain(*found.values()))
    joined = calibration.HeldOutSignals(*map(np.concatenate, zip(*(draw.signals for draw in every), strict=True)))
    fitted = calibration.calibrate(joined, 0.5, DIRECTION)
    print(f"\nweights {np.round(fitted.weights, 2).tolist()}, threshold {fitted.threshold:.2f}")
    found |= {f"… with {name}": list(chain(*on_five_faqs(name).values())) for name in OTHER_ENCODERS}
    columns = ["", "Right first", "Answered rightly", "Near misses refused", "Other subjects refused"]
    print_table("One row an answer", columns, ([name, *figures(draws)] for name, draws in found.items()))
