"""Teach 20 wrongly decided test pairs: are they right afterwards, also reworded, and what moves elsewhere?"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from benchmarks.tables import measured, print_table, spread
from fieldmark.cli.lessons import teach
from fieldmark.qa.measures import average_precision, mean_over_questions
from fieldmark.qa.pairs import Pair
from fieldmark.qa.predictor import QAPredictor

TAUGHT = 20


def without_a_short_word(question: str) -> str:
    words = question.split()
    del words[min(range(1, len(words)), key=lambda i: len(words[i]), default=0)]
    return " ".join(words)


REWORDINGS: dict[str, Callable[[str], str]] = {
    "as taught": str,
    "after “Can you tell me”": "Can you tell me {}".format,
    "without its shortest word": without_a_short_word,
}


def right(model: QAPredictor, pairs: Sequence[Pair], reword: Callable[[str], str]) -> int:
    rows = model.embed([replace(pair, question=reword(pair.question)) for pair in pairs])
    return int(((model.scorer.decide(rows.embedded).logit > 0) == rows.labels).sum())


def study(model: QAPredictor, seed: int, split: str = "test") -> list[float]:
    rows = model.splits[split]
    is_wrong = (model.scorer.decide(rows.embedded).logit > 0) != rows.labels
    pairs = [rows.pairs[i] for i in random.Random(seed).sample(is_wrong.nonzero()[0].tolist(), TAUGHT)]
    before = [right(model, pairs, reword) for reword in REWORDINGS.values()]

    taught, seconds = model, []
    for pair in pairs:
        start = time.perf_counter()
        taught = teach(taught, [pair], "the benchmark").model
        seconds.append(time.perf_counter() - start)
    after = [right(taught, pairs, reword) for reword in REWORDINGS.values()]

    questions = {pair.question for pair in pairs}
    others = rows.take([i for i, pair in enumerate(rows.pairs) if pair.question not in questions])
    old, new = (
        mean_over_questions(
            average_precision, own.scorer.decide(others.embedded).logit, others.labels, others.questions
        )
        for own in (model, taught)
    )
    return [*before, *after, new - old, 1000 * median(seconds)]


def main() -> None:
    names = [f"Right {when}, {how}" for when in ("before", "after") for how in REWORDINGS]
    names += ["Change in MAP on the other questions", "Milliseconds a row, one at a time"]
    columns = {}
    for experiment in ("qa/wikiqa", "qa/trecqa"):
        (group,) = measured(experiment)
        figures = [study(QAPredictor.load(run.main), run.config["seed"]) for run in group.runs]
        by_name = zip(names, zip(*figures, strict=True), strict=True)
        columns[experiment] = [spread(values, 4 if "MAP" in name else 1) for name, values in by_name]
    print_table(f"Teaching {TAUGHT} wrong test pairs", ["", *columns], zip(names, *columns.values(), strict=True))
