"""The audit of an FAQ's rows, and the trace of a model's errors to them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from fieldmark.evidence.audit import VectorAudit, audit_vectors
from fieldmark.evidence.rows import Record
from fieldmark.evidence.tracing import Ballot, RecountEffects, count, trace, winner
from fieldmark.faq.entries import Entry
from fieldmark.faq.predictor import FAQPredictor

SHOWN = 3  # rows that disagree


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
            same = "the same" if disagreeing[0].identity == entry.identity else "nearly the same"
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


def trace_errors(model: FAQPredictor, features: np.ndarray, top: int) -> list[Record]:
    """The cross-validation's errors under today's labels. `features` are the encoder's, of `model.entries`."""
    entries, labels = model.entries, model.evidence.labels[model.in_scope]
    audit, ballots, errors = judge(entries, features), [], []
    for asked, voters, weights in zip(*model.cross_validation.renumbered(model.in_scope), strict=True):
        by_row: dict[int, float] = defaultdict(float)
        for voter, weight in zip(voters[weights > 0].tolist(), weights[weights > 0].tolist(), strict=True):
            by_row[voter] += weight
        ballot = Ballot(labels[asked], by_row)
        shares = count(ballot, labels)
        if (voted := winner(shares)) != ballot.truth:
            figures = {
                "voted": voted,
                "score": shares.get(ballot.truth, 0.0),
                "suspicion": float(audit.suspicion[asked]),
            }
            errors.append(entries[asked].quote() | {"answer": entries[asked].answer} | figures)
            ballots.append(ballot)
    suspicion = audit.suspicion * [not entry.taught for entry in entries]  # a taught label is trusted
    effects = RecountEffects(labels, ballots, suspicion, audit.suggested)

    def quote(error: int, row: int) -> Record:
        return entries[row].quote() | {"answer": entries[row].answer, "weight": ballots[error].weights[row]}

    return trace(errors, effects.blame(top), effects, quote)
