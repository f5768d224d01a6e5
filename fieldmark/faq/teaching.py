"""Changing an FAQ model's rows, with no training. Each function gives a new model, and leaves the old one as it was."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldmark.faq.entries import Entry, resolved, split_by_scope
from fieldmark.faq.predictor import FAQPredictor, Record
from fieldmark.faq.voters import Voters
from fieldmark.io.errors import InputError


class Lesson(NamedTuple):
    """The entries are as the user gave them."""

    model: FAQPredictor
    added: Sequence[Entry] = ()
    corrected: Sequence[Entry] = ()
    forgotten: Sequence[Entry] = ()


def teach(model: FAQPredictor, entries: Sequence[Entry], source: object) -> Lesson:
    """Add each question, or give its label to the copies that are there. A new answer to a label replaces the old.

    An entry whose label and answer are the same names either. `source` names the entries in an error.
    """
    given: dict[str, Entry] = {}
    for entry in resolved(entries, model.voters.answers):
        if (first := given.setdefault(entry.key, entry)).label != entry.label:
            raise InputError(f"{source}: rows {first.row} and {entry.row} give one question two answers. Keep one.")
    answers = model.voters.answers | {entry.label: entry.answer for entry in given.values()}
    rows, corrected = [], {}
    for old in model.entries + model.out_of_scope.entries:
        label = given.get(old.key, old).label
        is_changed = label != old.label or answers.get(label, old.answer) != old.answer
        is_corrected = is_changed and old.key in given
        rows.append(
            replace(old, label=label, answer=answers[label], taught=old.taught or is_corrected) if is_changed else old
        )
        if is_corrected:
            corrected[old.key] = given[old.key]
    present = {entry.key for entry in rows}
    added = [entry for entry in given.values() if entry.key not in present]
    rows += [replace(entry, taught=True, other={}) for entry in added]
    return Lesson(_with_rows(model, rows, source), added, list(corrected.values()))


def forget(model: FAQPredictor, entries: Sequence[Entry], source: object) -> Lesson:
    """Remove every copy of each question. An answer goes with its last question."""
    rows = model.entries + model.out_of_scope.entries
    present = {entry.key for entry in rows}
    if absent := [entry for entry in entries if entry.key not in present]:
        others = f", nor {len(absent) - 1} more of them" if absent[1:] else ""
        raise InputError(f"{source}, row {absent[0].row}: the model does not have this question{others}.")
    given = {entry.key: entry for entry in entries}
    kept = [entry for entry in rows if entry.key not in given]
    return Lesson(_with_rows(model, kept, source), forgotten=list(given.values()))


def changed_decisions(before: FAQPredictor, after: FAQPredictor) -> list[Record]:
    """The untaught rows to which the other rows now give another label."""
    old = {entry.key: label for entry, label in zip(before.entries, before.voters.leave_one_out(), strict=True)}
    return [
        entry.quote() | {"voted_before": old[entry.key], "voted": label}
        for entry, label in zip(after.entries, after.voters.leave_one_out(), strict=True)
        if not entry.taught and old[entry.key] != label
    ]


def _with_rows(model: FAQPredictor, rows: Sequence[Entry], source: object) -> FAQPredictor:
    """The old rows come first, in their order. Only texts that the model has no key for are encoded."""
    entries, refused = split_by_scope(rows, model.out_of_scope.labels)
    if len({entry.label for entry in entries}) < 2:
        raise InputError(f"{source} would leave the model fewer than two answers to choose from.")
    keys = dict(zip(model.voters.texts, model.voters.keys, strict=True))
    keys.update(zip((entry.question for entry in model.out_of_scope.entries), model.out_of_scope.keys, strict=True))

    def keys_of(texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in keys]:
            keys.update(zip(new, model.metric.keys(model.encode(new).features), strict=True))
        return np.array([keys[text] for text in texts], np.float32).reshape(len(texts), model.voters.keys.shape[1])

    staying = {entry.question for entry in entries}
    return replace(
        model,
        voters=Voters(entries, keys_of, model.voters.addresses, model.voters.rule),
        out_of_scope=model.out_of_scope._replace(entries=refused, keys=keys_of([entry.question for entry in refused])),
        held_out=model.held_out.among(np.array([entry.question in staying for entry in model.entries])),
    )
