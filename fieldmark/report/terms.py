"""The measures in plain words, so that a summary can open with its result and define what it shows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Terms = dict[str, str]  # each term's meaning


class Measure(NamedTuple):
    term: str
    meaning: str
    result: str = ""  # a sentence, with a place for its value and one for the split's name


# By a metric's name without its split. The first that has a `result` speaks for a model.
MEASURES = {
    "map": Measure(
        "MAP", "mean average precision. It is 1 if every question's correct answers all rank above its wrong ones."
    ),
    "mrr": Measure(
        "MRR", "mean reciprocal rank. A question counts 1 if a correct answer is first, 1/2 if second, and so on."
    ),
    "p_at_1": Measure(
        "P@1",
        "the share of the questions whose first answer is correct.",
        "The answer that is ranked first is correct for {} of the {} questions.",
    ),
    "no_answer/accuracy": Measure(
        "handled rightly",
        "a question gets its right answer or, if the FAQ has none, it gets no answer.",
        "{} of the {} questions are handled rightly.",
    ),
    "class_accuracy": Measure(
        "class accuracy",
        "the share of the photos that get their own class.",
        "{} of the {} photos get the right class.",
    ),
    "foil_accuracy": Measure(
        "classification",
        "the share of the captions, true or with one word swapped, that get the right verdict.",
        "{} of the {} captions get the right verdict.",
    ),
    "accuracy": Measure(
        "accuracy",
        "the share of the examples that are decided rightly. An FAQ counts only the questions that it can answer.",
        "{} of the {} examples are decided rightly.",
    ),
    "pairwise": Measure("pairwise", "how often a true caption scores above its false twin."),
    "micro_f1": Measure("micro F1", "1 if each message gets all of its labels and no other."),
    "cnp": Measure("CNP", "correct noun phrases: the share of the phrases, such as “a red beak”, that are true."),
    "cs": Measure("CS", "correct sentences: the share of the sentences whose phrases are all true."),
    "strict_cnp": Measure("strict CNP", "as CNP, but a phrase is true only if a caption gives that part that colour."),
    "strict_cs": Measure("strict CS", "as CS, by the same strict judge."),
    "rows_read": Measure("rows read", "the training rows that a query is compared with, to find its voters."),
}
CONTROLS: Terms = {  # by the middle of a metric's name, as in `test/zero_shot/map`
    "zero_shot": "the pretrained encoder's own score, with no training.",
    "tuned_score": "the fine-tuned encoder's own score, with no vote.",
    "memory_off": "the same model without its memory.",
    "no_credence": "the same vote, believing even the training labels that the encoder finds unlikely.",
    "shuffled_labels": "the same vote, with the training labels shuffled.",
    "shuffled_rejudged": "as shuffled_labels, but the encoder judges again which labels to believe.",
    "random_order": "what chance would score.",
}
SPLITS: Terms = {
    "dev": "examples that are held out of training, to choose settings by.",
    "test": "examples that had no part in training or in any choice.",
}


def percent(share: float) -> str:
    """Never 100% or 0% for a share that only rounds to it."""
    return f"{share:.0%}" if 0.005 < share < 0.995 or share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def defined(*measures: str) -> Terms:
    """Those measures, by the terms that reports use."""
    return {MEASURES[name].term: MEASURES[name].meaning for name in measures}


def metric_terms(metrics: Iterable[str]) -> Terms:
    """For a table that goes by the metrics' own names, such as `test/map`: the parts of those that are known."""
    parts = [name.partition("/")[::2] for name in metrics]
    splits = {split: SPLITS[split] for split, _ in parts if split in SPLITS}
    measures = {name: MEASURES[name].meaning for _, name in parts if name in MEASURES}
    controls = (name.partition("/")[0] for _, name in parts)
    return splits | measures | {name: CONTROLS[name] for name in controls if name in CONTROLS}


def is_own_score(metric: str) -> bool:
    """Whether it is a model's own score on test, and not a baseline's or a detail."""
    split, _, name = metric.partition("/")
    return split == "test" and (name in MEASURES or "/" not in name)


def result_in_words(metrics: Mapping[str, float]) -> str:
    """How good a model is, in a sentence. It is empty if no metric is known."""
    for split in reversed(SPLITS):
        for name, measure in MEASURES.items():
            if measure.result and 0 <= metrics.get(f"{split}/{name}", -1) <= 1:
                return measure.result.format(percent(metrics[f"{split}/{name}"]), split)
    return ""
