"""A day's unanswered messages in groups, and the sheet on which they are labelled and taught."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from fieldmark.evidence.neighbours import nearest, unit
from fieldmark.evidence.review import CORRECTED
from fieldmark.faq.asking import Asker
from fieldmark.faq.entries import Entry, fault_of
from fieldmark.faq.labels import label_in, members, plain_label
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.faq.requests import Finding
from fieldmark.io.errors import InputError
from fieldmark.io.tables.read import TableSource, read_table
from fieldmark.io.tables.roles import Roles
from fieldmark.io.tables.sheet import write_sheet

APART = 0.6  # groups are joined until their messages are this far apart on average, as 1 - cosine
MOST_CLUSTERED = 4000  # messages; each further one joins the group of the nearest
AGREEING = 0.85  # the share of a group that must lean to one label, if it is a new wording of that
APPEAL = 0.6  # and their mean score, as a share of the threshold
LEADING = 3  # a sheet begins with this many messages of each group, and a record shows them
ROLES = Roles({CORRECTED: ["correctedlabel"], **{n: [n] for n in ("group", "question", "answer")}}, key=CORRECTED)


class Group(TypedDict):
    group: int  # from 1, the largest first
    size: int
    label: str | None  # the answer that it resembles, or None for a new topic
    rows: list[int]  # the most typical first
    examples: list[str]


class Triage(NamedTuple):
    """Every message is answered, in a group, or set aside."""

    groups: list[Group]
    answered: int
    set_aside: dict[str, int]  # by the reason


def triage(model: FAQPredictor, messages: Sequence[Entry], threshold: float) -> tuple[Triage, list[list[Entry]]]:
    """Also gives each group's different messages, the most typical first."""
    asked = [entry for entry in messages if not fault_of(entry.question)]
    set_aside, answered = Counter({"empty or too long": len(messages) - len(asked)}), 0
    copies: dict[str, list[Entry]] = defaultdict(list)
    for entry in asked:
        copies[entry.identity].append(entry)
    unanswered = []
    for own, reading in zip(
        copies.values(), Asker(model).readings([own[0].question for own in copies.values()]), strict=True
    ):
        best = reading.requests[0]
        if best.is_unreadable:
            set_aside["unreadable"] += len(own)
        elif model.calibration.on_traffic(best.score) >= threshold:
            answered += len(own)
        elif best.objection[1] > 0.5:
            set_aside["like an out-of-scope row"] += len(own)
        else:
            unanswered.append((own, best))
    found = [[unanswered[place] for place in places] for places in _clusters(model, [best for _, best in unanswered])]
    found.sort(key=lambda own: -sum(len(entries) for entries, _ in own))
    groups = [
        Group(
            group=number,
            size=sum(len(entries) for entries, _ in own),
            label=_resembled(model, [best for _, best in own]),
            rows=[entry.row for entries, _ in own for entry in entries],
            examples=[entries[0].question for entries, _ in own[:LEADING]],
        )
        for number, own in enumerate(found, 1)
    ]
    return Triage(groups, answered, dict(+set_aside)), [[entries[0] for entries, _ in own] for own in found]


def _clusters(model: FAQPredictor, findings: Sequence[Finding]) -> list[list[int]]:
    """By average linkage. The learnt metric ignores much of a new topic, so the encoder's own cosine joins it."""
    if len(findings) < 2:
        return [[place] for place in range(len(findings))]
    from scipy.cluster.hierarchy import fcluster, linkage

    features = model.encoder([finding.text for finding in findings]).features
    learnt = np.stack([finding.key[: features.shape[2]] for finding in findings])
    vectors = unit(np.hstack([model.metric.inputs(features), learnt]))
    chosen = np.unique(np.linspace(0, len(vectors) - 1, MOST_CLUSTERED).astype(int))
    sample = vectors[chosen]
    distances = (1 - sample @ sample.T)[np.triu_indices(len(sample), 1)].clip(min=0)
    numbers = fcluster(linkage(distances, "average"), APART, "distance")
    numbers = numbers[[place for ((place, _),) in nearest(vectors, sample, 1)]]
    clusters = [np.flatnonzero(numbers == number) for number in dict.fromkeys(numbers.tolist())]
    return [own[_most_covering(vectors[own])].tolist() for own in clusters]


def _most_covering(vectors: np.ndarray) -> list[int]:
    """The most typical first. Each of the next few is the one that best stands for those that are still far."""
    order = np.argsort(-(vectors @ vectors.mean(axis=0)), kind="stable")
    cosines = vectors[order[:500]] @ vectors[order[:500]].T
    chosen = [0]
    while len(chosen) < min(LEADING, len(order)):
        gains = np.maximum(cosines, cosines[chosen].max(axis=0)).sum(axis=1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
    return [*order[chosen].tolist(), *np.delete(order, chosen).tolist()]


def _resembled(model: FAQPredictor, findings: Sequence[Finding]) -> str | None:
    ((label, count),) = Counter(members(finding.label)[0] for finding in findings).most_common(1)
    scores = [finding.score for finding in findings if label in members(finding.label)]
    is_near = np.mean(scores) >= APPEAL * model.calibration.threshold_on_rows
    return label if count >= AGREEING * len(findings) and is_near else None


def write_triage_sheet(path: Path, groups: Sequence[Group], messages: Sequence[Sequence[Entry]]) -> None:
    """A few messages of every group come first, since the first few of a group teach the most."""
    lines = [
        [[own["group"], own["size"], entry.row, entry.question, own["label"], None, None] for entry in entries]
        for own, entries in zip(groups, messages, strict=True)
    ]
    ordered = [*chain(*(own[:LEADING] for own in lines)), *chain(*(own[LEADING:] for own in lines))]
    write_sheet(path, ["group", "size", "row", "question", "suggested_label", CORRECTED, "answer"], ordered)


def read_triage_sheet(sheet: TableSource, answers: Mapping[str, str]) -> list[Entry] | None:
    """The rows that were given a label or an answer. None if this review sheet is an audit's.

    `answers` are the model's. A reply to one customer must not replace one of those.
    """
    table = read_table(sheet, ROLES)
    if not {"group", "question"} <= table.found.keys():
        return None
    entries, known = [], {plain_label(label): answer for label, answer in answers.items()}
    for row in table.rows:
        question, label, answer = (
            row.cells.get(table.found.get(role, ""), "") for role in ("question", CORRECTED, "answer")
        )
        if (label or answer) and (fault := fault_of(question)):
            raise table.error(row, fault)
        if answer and (old := known.get(plain_label(label))) and old != answer:
            raise table.error(row, f"'{label[:40]}' has an answer already. Empty this row's, or give a new label.")
        label = label if plain_label(label) in known else label_in(label, is_plural="|" in label)
        entries += [Entry(row.number, question, label, answer)] if label or answer else []
    if not entries:
        raise InputError(f"{sheet} is not filled in. Give a row a label under {CORRECTED}, an answer, or both.")
    return entries
