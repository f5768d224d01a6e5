"""The audit of an FAQ's rows, and the trace of a model's errors to them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from fieldmark.evidence.audit import VectorAudit, audit_vectors
from fieldmark.faq.entries import Entry
from fieldmark.faq.predictor import FAQPredictor, Record

SHOWN = 3  # rows that disagree
STRONG, MODERATE = 0.5, 0.1  # a trace's strength


def judge(entries: Sequence[Entry], features: np.ndarray) -> VectorAudit:
    """`features` are the encoder's. A learnt metric would have fitted the wrong labels too."""
    return audit_vectors(features[:, 0], np.array([entry.label for entry in entries], object))


def suspects(entries: Sequence[Entry], audit: VectorAudit) -> list[Record]:
    """A record for every row, the most suspect first."""
    twins = defaultdict(list)
    for a, b in audit.near_duplicates:
        twins[a].append(b)
        twins[b].append(a)
    overlapping = {frozenset(overlap.labels) for overlap in audit.overlaps}
    sizes = Counter(entry.label for entry in entries)

    def record(i: int) -> Record:
        entry, suggested = entries[i], audit.suggested[i]
        disagreeing = [entries[j] for j in twins.get(i) or audit.neighbours[i] if entries[j].label != entry.label]
        if i in twins:
            same = "the same" if disagreeing[0].key == entry.key else "nearly the same"
            reason = f"row {disagreeing[0].row} asks {same}, and has another label"
        elif sizes[entry.label] == 1:
            reason = "its label has no other row to judge it by"
        else:
            reason = "the label fits" if suggested == entry.label else "reads like the suggested label"
        return entry.quote() | {
            "answer": entry.answer,
            "suspicion": float(audit.suspicion[i]),
            "suggested_label": suggested,
            "conflict": i in twins,
            "overlap": frozenset((entry.label, suggested)) in overlapping,
            "reason": reason,
            "disagreeing": [other.quote() for other in disagreeing[:SHOWN]],
        }

    records = [record(i) for i in range(len(entries))]
    return sorted(records, key=lambda found: (-found["suspicion"], not found["conflict"]))


def trace(model: FAQPredictor, audit: VectorAudit, top: int) -> list[Record]:
    """The cross-validation's errors under today's labels, the strongest link first.

    No weight depends on a label, so a voter's effect is exact: what moving its weight does to the winner's lead.
    """
    records = []
    for asked, voters, weights in zip(*model.held_out, strict=True):
        ballot: dict[int, float] = defaultdict(float)
        for voter, weight in zip(voters.tolist(), weights.tolist(), strict=True):
            ballot[voter] += weight
        labels = {voter: model.entries[voter].label for voter in ballot}
        if _winner(_tally(ballot, labels)) != model.entries[asked].label:
            records.append(_traced(model.entries, audit, asked, ballot, labels, top))
    return sorted(records, key=lambda record: -record["strength"])


def _traced(
    entries: Sequence[Entry], audit: VectorAudit, asked: int, ballot: dict[int, float], labels: dict[int, str], top: int
) -> Record:
    wanted, shares = entries[asked].label, _tally(ballot, labels)
    voted = _winner(shares)
    lead = max(shares[voted] - shares[wanted], 1e-9)
    causes: dict[int, dict[str, Any]] = {}
    for voter, weight in ballot.items():
        if labels[voter] != wanted and weight:
            effect = weight * (2 if labels[voter] == voted else 1) / lead
            suspicion = 0.0 if entries[voter].taught else float(audit.suspicion[voter])
            blame = min(effect, 1) * suspicion * (audit.suggested[voter] == wanted)
            figures = {"weight": weight, "effect": effect, "suspicion": suspicion, "score": float(blame)}
            causes[voter] = entries[voter].quote() | {"answer": entries[voter].answer} | figures
    blamed = sorted(causes, key=lambda voter: (-causes[voter]["score"], -causes[voter]["effect"]))[:top]
    strength = sum(causes[voter]["score"] for voter in blamed)
    return entries[asked].quote() | {
        "answer": entries[asked].answer,
        "voted": voted,
        "score": shares[wanted],
        "suspicion": float(audit.suspicion[asked]),
        "strength": strength,
        "link": "strong" if strength >= STRONG else "moderate" if strength >= MODERATE else "weak",
        "would_turn": _winner(_tally(ballot, labels | dict.fromkeys(blamed, wanted))) == wanted,
        "causes": [causes[voter] for voter in blamed],
    }


def _tally(ballot: dict[int, float], labels: dict[int, str]) -> dict[str, float]:
    shares: dict[str, float] = defaultdict(float)
    for voter, weight in ballot.items():
        shares[labels[voter]] += weight
    return shares


def _winner(shares: dict[str, float]) -> str:
    return max(shares, key=shares.__getitem__)
