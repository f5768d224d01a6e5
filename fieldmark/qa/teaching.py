"""Changing a vote's evidence, with no training. Each function gives a new model, and leaves the old one as it was."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldmark.encoders.pair_features import PairArrays
from fieldmark.evidence.neighbours import unit
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import Pair, conflicts, plain_text
from fieldmark.qa.predictor import QAPredictor, Record
from fieldmark.qa.rows import Rows
from fieldmark.qa.scorers import VoteScorer

SAME_VECTOR = 0.999  # the cosine from which a cell is a copy of one row

Content = tuple[str, str]


class Change(NamedTuple):
    """The pairs are as the user gave them."""

    model: QAPredictor
    added: Sequence[Pair] = ()
    corrected: Sequence[Pair] = ()
    forgotten: Sequence[Pair] = ()


def teach(model: QAPredictor, pairs: Sequence[Pair], source: object) -> Change:
    """Add each pair, or give its label to the copies that are there. `source` names the pairs in an error."""
    if contradictions := conflicts(pairs):
        rows = {pairs[i].label: pairs[i].row for i in contradictions[0]}
        raise InputError(f"{source}: row {rows[1]} labels a pair 1, and row {rows[0]} labels it 0. Keep one of them.")
    given = _by_content(pairs)
    train, copies = model.train, _copies(model.train, given)
    changed = {i: pair for i, pair in copies.items() if pair.label != train.pairs[i].label}
    present = {_content(pair) for pair in copies.values()}
    added = [pair for content, pair in given.items() if content not in present]

    splits = {name: _relabelled(rows, _copies(rows, given)) for name, rows in model.splits.items() if name != "train"}
    train, scorer = _relabelled(train, changed), vote_scorer(model)
    labels = scorer.vote.labels.copy()
    labels[list(changed)] ^= 1
    vote = scorer.vote.relabel(labels)
    if added:
        new = model.embed([replace(pair, other={}, taught=True) for pair in added])
        vote = vote.add(scorer.keys(new.x), new.labels)
        train = Rows(train.pairs + new.pairs, PairArrays.cat([train.embedded, new.embedded]))
    corrected = list(_by_content(changed.values()).values())
    return Change(_with(model, scorer.by(vote), {"train": train} | splits, source), added, corrected)


def forget(model: QAPredictor, pairs: Sequence[Pair], source: object) -> Change:
    """Remove every copy of each pair: from the evidence, and from the dev and test rows that the model carries."""
    given = _by_content(pairs)
    copies = {name: _copies(rows, given) for name, rows in model.splits.items()}
    present = {_content(pair) for found in copies.values() for pair in found.values()}
    if absent := [pair for content, pair in given.items() if content not in present]:
        others = f", nor {len(absent) - 1} more of them" if absent[1:] else ""
        raise InputError(f"{source}, row {absent[0].row}: the model does not have this pair{others}.")

    splits = {
        name: rows.take([i for i in range(len(rows.pairs)) if i not in copies[name]])
        for name, rows in model.splits.items()
    }
    scorer, gone = vote_scorer(model), np.array(list(copies["train"]), np.int64)
    scorer = _without_cells_at(model.train.x[gone], scorer.by(scorer.vote.remove(gone)), splits["train"])
    return Change(_with(model, scorer, splits, source), forgotten=list(given.values()))


def changed_decisions(before: QAPredictor, after: QAPredictor) -> list[Record]:
    """The dev rows whose score has crossed 0.5."""
    old = before.scorer.decide(after.dev.embedded).score.tolist()
    new = after.dev_decisions.score.tolist()
    return [
        pair.quote() | {"score_before": was, "score": now}
        for pair, was, now in zip(after.dev.pairs, old, new, strict=True)
        if (was > 0.5) != (now > 0.5)
    ]


def vote_scorer(model: QAPredictor) -> VoteScorer:
    if not isinstance(model.scorer, VoteScorer):
        raise InputError(
            "This run has the paper's head, whose scores no row decides. Train with head=vote to teach it."
        )
    return model.scorer


def _content(pair: Pair) -> Content:
    return plain_text(pair.question), plain_text(pair.answer)


def _by_content(pairs: Iterable[Pair]) -> dict[Content, Pair]:
    found: dict[Content, Pair] = {}
    for pair in pairs:
        found.setdefault(_content(pair), pair)
    return found


def _copies(rows: Rows, given: Mapping[Content, Pair]) -> dict[int, Pair]:
    """The given pair that each position holds a copy of."""
    wanted = {question for question, _ in given}
    questions = {text for text in {pair.question for pair in rows.pairs} if plain_text(text) in wanted}
    contents = {i: _content(pair) for i, pair in enumerate(rows.pairs) if pair.question in questions}
    return {i: given[content] for i, content in contents.items() if content in given}


def _relabelled(rows: Rows, given: Mapping[int, Pair]) -> Rows:
    pairs = list(rows.pairs)
    for i, pair in given.items():
        pairs[i] = replace(pairs[i], label=pair.label, mined=False, taught=True)
    return Rows(pairs, rows.embedded)


def _without_cells_at(forgotten: np.ndarray, scorer: VoteScorer, train: Rows) -> VoteScorer:
    """A cell that few rows wrote can be a copy of one. It moves to the mean of the rows that it still has."""
    if not scorer.has_memory:
        return scorer
    is_copy = (unit(scorer.cells) @ unit(forgotten).T > SAME_VECTOR).any(axis=1)
    if not is_copy.any():
        return scorer
    cells = scorer.cells.copy()
    for cell in np.flatnonzero(is_copy):
        members = unit(train.x[scorer.vote.cells[cell].rows])
        cells[cell] = members.sum(axis=0) / max(len(members), 1)
    return VoteScorer(scorer.settings, {**scorer.weights, "memory.cells": cells}).reading(train.x, train.labels)


def _with(model: QAPredictor, scorer: VoteScorer, splits: Mapping[str, Rows], source: object) -> QAPredictor:
    for name, rows in splits.items():
        if len({pair.label for pair in rows.pairs}) < 2:
            raise InputError(f"{source} would leave the model's {name} rows without both correct and wrong answers.")
    return QAPredictor(model.settings, model.encoders, scorer, splits)
