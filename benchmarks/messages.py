"""Messages as customers write them: typos, e-mails, two requests and negation, read by clauses and as written."""

import random
import re
from dataclasses import replace
from itertools import compress

import numpy as np

import fieldmark
from benchmarks import message_forms as forms
from benchmarks.faq import trained
from benchmarks.faq_data import intents
from benchmarks.tables import DATA, SEEDS, print_table, spread
from fieldmark.faq.entries import Entry
from fieldmark.faq.evaluation import unseen
from fieldmark.faq.tables import read_entries
from fieldmark.qa.pairs import read_pairs

SETS = ("banking77", "sofmattress", "curekart")
SAMPLE = 600  # messages of each kind, for each seed
NEGATED = re.compile(r"n't\b|\b(not|never|cannot)\b", re.IGNORECASE)


def other_subjects() -> list[str]:
    return sorted({pair.question for pair in read_pairs(DATA / "wikiqa" / "WikiQA-dev.tsv", None, "auto")})


def measure(model, entries: list[Entry], split: str, seed: int) -> dict[str, float]:
    """All at the model's own threshold. `entries` are tidy questions that it has not seen."""
    rng, known = random.Random(seed), [entry for entry in entries if entry.label in model.predictor.answers]
    sample = rng.sample(known, min(SAMPLE, len(known)))
    pairs = [pair for _ in range(SAMPLE) if (pair := rng.sample(known, 2))[0].label != pair[1].label]
    refusals, foreign = forms.refusals(known, split), other_subjects()
    refusals = rng.sample(refusals, min(SAMPLE, len(refusals)))

    def labels(texts) -> list[list[str]]:
        return [[own["label"] for own in record["labels"]] for record in model.ask(list(texts), evidence=0)]

    def right(found, asked=sample) -> float:
        return np.mean([own[:1] == [entry.label] for own, entry in zip(found, asked, strict=True)])

    clean, both = (
        labels(e.question for e in sample),
        labels(forms.together(a.question, b.question, rng, split) for a, b in pairs),
    )
    negated = [entry for entry in known if NEGATED.search(entry.question)]
    declined = [
        label not in own for own, (_, label) in zip(labels(text for text, _ in refusals), refusals, strict=True)
    ]
    return {
        "as published": right(clean),
        "two typos": right(labels(forms.with_typos(entry.question, rng) for entry in sample)),
        "in an e-mail": right(labels(forms.in_an_email(entry.question, rng, split) for entry in sample)),
        "two requests, both found": np.mean(
            [{a.label, b.label} <= set(own) for own, (a, b) in zip(both, pairs, strict=True)]
        ),
        "declined, and not taken for it": np.mean(declined) if declined else np.nan,
        "published, with a negation": right(labels(entry.question for entry in negated), negated),
        "one request, given a second label": np.mean([len(own) > 1 for own in clean]),
        "other subjects, refused": np.mean([not own for own in labels(foreign)]),
        "… in an e-mail": np.mean([not own for own in labels(forms.in_an_email(text, rng, split) for text in foreign)]),
    }


def as_written(run):
    model = fieldmark.load(run)
    model.predictor = replace(model.predictor, settings=model.predictor.settings | {"reads_clauses": False})
    return model


def main() -> None:
    columns = {}
    for name in SETS:
        test = read_entries(intents(name, "test"))
        test = list(compress(test, unseen(read_entries(intents(name, "train")), test)))
        for heading, load in {name: fieldmark.load, f"{name}, as written": as_written}.items():
            columns[heading] = [measure(load(trained(name, seed).path), test, "test", seed) for seed in SEEDS]
    rows = [[kind, *(spread(own[kind] for own in runs) for runs in columns.values())] for kind in columns[SETS[0]][0]]
    print_table("Messages as customers write them", ["", *columns], rows)
