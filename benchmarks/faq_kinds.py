"""Other kinds of training file: several labels a message, long tickets, other languages, and one row an answer."""

import random
from collections import defaultdict
from dataclasses import replace

import numpy as np

import fieldmark
from benchmarks.faq import LOGISTIC_C, run_on
from benchmarks.faq_data import intents, stackfaq
from benchmarks.tables import DATA, SEEDS, print_table, spread
from fieldmark.encoders.reading import MULTILINGUAL
from fieldmark.encoders.text_encoder import text_encoder
from fieldmark.evidence.neighbours import unit
from fieldmark.faq.entries import Entry
from fieldmark.faq.evaluation import labels_of, unseen
from fieldmark.faq.labels import in_words, members
from fieldmark.faq.measures import micro_f1
from fieldmark.faq.tables import read_entries
from fieldmark.io.defaults import defaults

MESSAGES = DATA / "messages"
BOILERPLATE = (
    "Thank you for contacting us. {} If this did not help, please call our support team, who are available every day, "
    "or see the help centre for the latest guidance on your account."
)
MOST_ASKED = 1000


def vectors(entries, name: str | None = None, recipe: str = "qa/faq") -> np.ndarray:
    settings = defaults(recipe, "model.encoder")
    settings = defaults("qa/faq", "model.encoder") | settings | {"name": name or settings["name"]}
    return unit(text_encoder(settings).cached([entry.question for entry in entries]).features[:, 0])


def logistic(train_file, test_file, *encoder: str | None) -> float:
    """On the same encoder's vectors: the accuracy or, with several labels a row, the micro F1."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    train, test = read_entries(train_file), read_entries(test_file)
    known, model = set(labels_of(train)), LogisticRegression(C=LOGISTIC_C, max_iter=300)
    test = [entry for entry, is_new in zip(test, unseen(train, test), strict=True) if is_new]
    if all(len(members(label)) == 1 for label in known):
        test = [entry for entry in test if entry.label in known]
        return model.fit(vectors(train, *encoder), labels_of(train)).score(vectors(test, *encoder), labels_of(test))
    sets, model = MultiLabelBinarizer(), OneVsRestClassifier(model.set_params(C=100, class_weight="balanced"))
    model.fit(vectors(train), sets.fit_transform(map(members, labels_of(train))))
    return micro_f1(sets.inverse_transform(model.predict(vectors(test))), map(members, labels_of(test)))


def trained_kinds() -> None:
    nlupp = [MESSAGES / "nlupp" / f"banking_{split}.jsonl" for split in ("train", "test")]
    issues = [MESSAGES / "issues" / f"{split}.csv" for split in ("train", "test")]
    kinds = {
        "nlupp": (nlupp, "micro_f1", []),
        "nlupp-no-coordinates": (nlupp, "micro_f1", ["coordinates=never"]),
        "issues": (issues, "accuracy", []),
        "issues-no-coordinates": (issues, "accuracy", ["coordinates=never"]),
        "issues-titles": (issues, "accuracy", ["data.columns.question=title"]),
    }
    for language in ("de", "ja", "tr"):
        paths = [MESSAGES / "xsid" / f"{language}_{split}.csv" for split in ("train", "test")]
        kinds[f"xsid-{language}"] = paths, "accuracy", []
    rows = []
    for name, ((train, test), metric, settings) in kinds.items():
        runs = [run_on(name, seed, train, f"data.test={test}", *settings) for seed in SEEDS]
        own, *others = (
            spread(r.metrics[f"test/{s}{metric}"] for r in runs) for s in ("", "nearest_row/", "shuffled_labels/")
        )
        baseline = "" if settings else f"{logistic(train, test, MULTILINGUAL if 'xsid' in name else None):.3f}"
        rows.append([name, metric, own, baseline, *others])
    print_table("Other kinds of file", ["", "", "vote", "logistic", "nearest row", "shuffled"], rows)


def one_row_faqs(seed: int):
    """Each kind's FAQ and its queries. Intents stand for questions that are near one another."""
    rng, (faq, queries) = random.Random(seed), stackfaq()
    yield "StackFAQ", faq, queries
    yield "… with boilerplate", [replace(entry, answer=BOILERPLATE.format(entry.answer)) for entry in faq], queries
    banking, bot = read_entries(intents("banking77", "test")), read_entries(MESSAGES / "rasa")

    def other() -> str:
        return rng.choice(banking).question

    answers = {
        "BANKING77, answers that name their subject": lambda entry: f"This is about {in_words(entry.label)}.",
        "… that also stray to others": lambda entry: (
            f"For {in_words(entry.label)} see below. See also: {other()} {other()}"
        ),
        "… that say nothing of it": lambda entry: f"See article {entry.row}. {other()}",
    }
    for name, answer in answers.items():
        faq, asked = one_each(banking, rng)
        yield name, [replace(entry, answer=BOILERPLATE.format(answer(entry))) for entry in faq], asked
    yield "Rasa's FAQ, with its own answers", *one_each([entry for entry in bot if entry.answer != entry.label], rng)


def one_each(rows: list[Entry], rng: random.Random) -> tuple[list[Entry], list[Entry]]:
    by_label = defaultdict(list)
    for entry in rows:
        by_label[entry.label].append(entry)
    faq = [rng.choice(own) for own in by_label.values()]
    asked = [entry for entry, is_new in zip(rows, unseen(faq, rows), strict=True) if is_new]
    return faq, rng.sample(asked, min(len(asked), MOST_ASKED))


def one_row_an_answer() -> None:
    found = defaultdict(list)
    for seed in SEEDS:
        for name, faq, asked in one_row_faqs(seed):
            model, labels = (
                fieldmark.load_table([(e.question, e.answer) for e in faq]),
                {e.answer.strip(): e.label for e in faq},
            )
            voted = [labels[record["answer"]] for record in model.ask([entry.question for entry in asked], evidence=0)]
            nearest = labels_of(faq)[(vectors(asked) @ vectors(faq).T).argmax(axis=1)]
            found[name].append([(np.array(own, object) == labels_of(asked)).mean() for own in (voted, nearest)])
    rows = [[name, *map(spread, zip(*own, strict=True))] for name, own in found.items()]
    print_table("One row an answer: right first", ["", "vote", "nearest question, by cosine"], rows)


def main() -> None:
    one_row_an_answer()
    trained_kinds()
