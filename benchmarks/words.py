"""Whether the words that `--words` marks decided: how many decisions turn without the top two, and without any two."""

import random

import numpy as np

import fieldmark
from benchmarks.faq import trained
from benchmarks.faq_data import intents
from benchmarks.tables import DATA, SEEDS, measured, print_table, spread
from fieldmark.faq.tables import read_entries
from fieldmark.qa.pairs import read_pairs

SAMPLE, FEWEST_WORDS = 300, 5


def without(text: str, words) -> str:
    for start, end in sorted((word["span"] for word in words), reverse=True):
        text = text[:start].rstrip() + text[end:]
    return text


def turned(records, field: str, has_turned, rng: random.Random) -> list[float]:
    records = [record for record in records if len(record["words"]) >= FEWEST_WORDS]
    choices = lambda words: words[:2], lambda words: rng.sample(words, 2)
    return [np.mean([has_turned(r, without(r[field], choose(r["words"]))) for r in records]) for choose in choices]


def asking(seed: int) -> list[float]:
    rng, model = random.Random(seed), fieldmark.load(trained("banking77", seed).path)
    questions = [entry.question for entry in rng.sample(read_entries(intents("banking77", "test")), SAMPLE)]
    records = model.ask(questions, words=True)
    return turned(records, "question", lambda record, text: model.ask(text)["label"] != record["label"], rng)


def ranking(run, seed: int) -> list[float]:
    """A decision is a question's first answer, and it turns if that falls below the second."""
    model, candidates, firsts = fieldmark.load(run.path), {}, []
    for pair in read_pairs(DATA / "wikiqa" / "WikiQA-test.tsv", None, "auto"):
        candidates.setdefault(pair.question, []).append(pair)
    for question, pairs in candidates.items():
        if pairs[1:] and any(pair.label for pair in pairs):
            first, second, *_ = model.rank(question, [pair.answer for pair in pairs])
            firsts.append(model.rank(question, [first["answer"]], words=True)[0] | {"second": second["score"]})
    return turned(
        firsts,
        "answer",
        lambda r, text: model.rank(r["question"], [text])[0]["score"] < r["second"],
        random.Random(seed),
    )


def main() -> None:
    (group,) = measured("qa/wikiqa")
    found = {"ask, BANKING77": list(map(asking, SEEDS)), "rank, WikiQA": list(map(ranking, group.runs, SEEDS))}
    rows = [[name, *map(spread, zip(*own, strict=True))] for name, own in found.items()]
    print_table("Decisions that turn", ["", "without the top two words", "without two at random"], rows)
