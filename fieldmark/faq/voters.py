"""An FAQ's evidence: its rows vote, and so do its labels' names and its answers' texts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldmark.evidence.core import Evidence
from fieldmark.evidence.neighbours import nearest
from fieldmark.evidence.vote import Rule
from fieldmark.faq.entries import Entry, descriptions
from fieldmark.faq.labels import NoAnswerLabels

KeysOf = Callable[[Sequence[str]], np.ndarray]
READ_WHOLE = 1000  # keys; among so few, the cells save no time and could only lose a voter
ANSWER_WEIGHT = 0.5  # of an answer's text beside a question, if every answer is nearest to its own questions


def answer_weight(entries: Sequence[Entry], keys_of: KeysOf) -> float:
    """How much an answer's text counts. Answers that share boilerplate, or stray to other subjects, count little."""
    answers = {entry.label: entry.answer for entry in entries if " " in entry.answer}
    labels = [label for label, texts in descriptions(entries).items() if answers.get(label) in texts]
    if not labels:
        return 1.0
    hits = nearest(keys_of([answers[label] for label in labels]), keys_of([entry.question for entry in entries]), 1)
    is_own = [entries[place].label == label for label, ((place, _),) in zip(labels, hits, strict=True)]
    return ANSWER_WEIGHT * max(float(np.mean(is_own)), 0.02)


def faq_evidence(
    entries: Sequence[Entry], keys_of: KeysOf, addresses: np.ndarray | None, settings: Mapping[str, Any]
) -> Evidence[Entry]:
    """`settings` are a predictor's."""
    evidence = undescribed(entries, keys_of([entry.question for entry in entries]), addresses, settings)
    return described(evidence, keys_of, settings)


def undescribed(
    entries: Sequence[Entry], keys: np.ndarray, addresses: np.ndarray | None, settings: Mapping[str, Any]
) -> Evidence[Entry]:
    rule = Rule(**settings["rule"], read_whole=READ_WHOLE)
    if addresses is not None:  # the cells ignore the labels' coordinates
        addresses = np.pad(addresses, [(0, 0), (0, keys.shape[1] - addresses.shape[1])])
    return Evidence(entries, keys, rule, addresses, abstaining=NoAnswerLabels(tuple(settings["no_answer_labels"])))


def described(evidence: Evidence[Entry], keys_of: KeysOf, settings: Mapping[str, Any]) -> Evidence[Entry]:
    texts = _description_texts(evidence, settings)
    if not (every := [text for own in texts.values() for text in own]):
        return replace(evidence, descriptions={})
    keys_of = lookup(every, keys_of(every))  # so that new texts are encoded together
    answers = {entry.answer for entry in evidence.rows if " " in entry.answer}
    return replace(
        evidence,
        descriptions={label: keys_of(own) for label, own in texts.items()},
        description_weights={
            label: [settings["answer_weight"] if text in answers else 1 for text in own] for label, own in texts.items()
        },
    )


def _description_texts(evidence: Evidence[Entry], settings: Mapping[str, Any]) -> dict[str, list[str]]:
    texts = descriptions(evidence.rows) if settings["descriptions_vote"] else {}
    return {label: own for label, own in texts.items() if own and label not in evidence.abstaining}


def keys_by_text(evidence: Evidence[Entry], settings: Mapping[str, Any]) -> dict[str, np.ndarray]:
    texts = _description_texts(evidence, settings)
    return {
        text: key for label, own in texts.items() for text, key in zip(own, evidence.descriptions[label], strict=True)
    }


def lookup(texts: Sequence[str], vectors: np.ndarray) -> KeysOf:
    """A function that gives any of these texts their vectors."""
    positions = {text: position for position, text in enumerate(texts)}
    return lambda wanted: vectors[[positions[text] for text in wanted]]
