"""The audit of an FAQ's rows: which labels look wrong, and why."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from fieldmark.evidence.audit import VectorAudit, audit_vectors
from fieldmark.evidence.rows import Record
from fieldmark.faq.entries import Entry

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
