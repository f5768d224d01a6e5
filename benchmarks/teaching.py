"""Teach 20 wrongly decided test pairs: are they right afterwards, also reworded, and what moves elsewhere?"""

import random
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

import fieldmark
from benchmarks.tables import measured, print_table, spread
from fieldmark.qa.measures import average_precision, mean_over_questions
from fieldmark.qa.pairs import Pair, question_numbers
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
    vectors = model.encode([replace(pair, question=reword(pair.question)) for pair in pairs])
    return int(((model.decide(vectors).logit > 0) == [pair.label for pair in pairs]).sum())


def study(run: Path, seed: int) -> list[float]:
    """The run is taught in place, so give it a copy."""
    model = fieldmark.load(run)
    untaught, test = model.predictor, model.predictor.held_out["test"]
    is_wrong = (untaught.decide(test.vectors).logit > 0) != test.labels
    pairs = [test.rows[i] for i in random.Random(seed).sample(is_wrong.nonzero()[0].tolist(), TAUGHT)]
    before = [right(untaught, pairs, reword) for reword in REWORDINGS.values()]

    teaching, saving = [], []
    for pair in pairs:
        teaching.append(seconds(model.teach, [(pair.question, pair.answer, pair.label)]))
        saving.append(seconds(model.save))
    taught = fieldmark.load(run).predictor
    after = [right(taught, pairs, reword) for reword in REWORDINGS.values()]

    questions = {pair.question for pair in pairs}
    others = test.keep(np.array([pair.question not in questions for pair in test.rows]))
    numbers = question_numbers(others.rows)
    old, new = (
        mean_over_questions(average_precision, own.decide(others.vectors).logit, others.labels, numbers)
        for own in (untaught, taught)
    )
    cost = 1000 * median(teaching), 1000 * median(saving), (run / "lessons.db").stat().st_size / 1000
    return [*before, *after, new - old, *cost]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main() -> None:
    names = [f"Right {when}, {how}" for when in ("before", "after") for how in REWORDINGS]
    names += ["Change in MAP on the other questions", "Milliseconds to teach a row", "Milliseconds to save it in place"]
    names += [f"Kilobytes written for the {TAUGHT} lessons"]
    columns = {}
    for experiment in ("qa/wikiqa", "qa/trecqa"):
        (group,) = measured(experiment)
        with tempfile.TemporaryDirectory() as scratch:
            copies = [shutil.copytree(run.path, Path(scratch, run.path.name)) for run in group.runs]
            figures = [study(copy, run.config["seed"]) for copy, run in zip(copies, group.runs, strict=True)]
        by_name = zip(names, zip(*figures, strict=True), strict=True)
        columns[experiment] = [spread(values, 4 if "MAP" in name else 1) for name, values in by_name]
    print_table(f"Teaching {TAUGHT} wrong test pairs", ["", *columns], zip(names, *columns.values(), strict=True))
