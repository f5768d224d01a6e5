"""Finding what a message asks for: the spans of it that the rows answer best.

A message is cut into clauses. Courtesies, and clauses that decline something, are set aside. The rest is voted on
as a whole and in runs of clauses, and the reading whose words are answered most surely wins.
"""

import math
import re
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from fieldmark.evidence.core import Tally
from fieldmark.text.clauses import Clause, clauses_of, unquoted
from fieldmark.text.declining import affirmed

Span = tuple[int, int]  # characters of the message

LONGEST_RUN = 3  # clauses, unless they are a whole sentence
SHORT = 400  # characters. Such a message is first voted on whole, which is often enough
SHARED_WORDS = 0.7  # it is, if its voters have this share of every clause's words
NEARLY = 0.8  # of the threshold. A whole message that scores this is not overruled by one of its parts
NEARER = 0.9  # a negation belongs to the request if it brings the nearest voter to this share of the distance
TERSE = 10  # characters. So short a span cannot answer for a message of three times its length


@dataclass(frozen=True)
class Finding:
    """The vote on one text, for one label."""

    text: str  # as the encoder read it
    key: np.ndarray
    label: str
    score: float
    weight: float  # the label's share of the vote
    distance: float  # to its nearest voter
    runner_up: tuple[str, float] | None
    tally: Tally
    place: int  # in `tally`
    objection: tuple[int, float]  # the nearest out-of-scope row, and the share of the score that it took
    is_unreadable: bool
    span: Span = (0, 0)


class Reading(NamedTuple):
    requests: list[Finding]  # at least one, the best first, each with another label
    declined: list[Finding]


Steps = Generator[list[str], list[Finding], Reading]  # it yields texts, and is sent the votes on them


@dataclass(frozen=True)
class Reader:
    """`threshold` is the trained one, so that a caller's own never changes which span is read."""

    mend: Callable[[str], str]
    voters: Callable[[Finding], list[str]]  # the texts of those that voted for its label
    is_courtesy: Callable[[Finding], bool]
    threshold: float

    def read(self, message: str) -> Steps:
        clauses, message = clauses_of(message) or [Clause(0, len(message), 0)], unquoted(message)
        texts = [self.mend(message[start:end]) for start, end, _ in clauses]
        negations = {place: own for place, own in enumerate(map(affirmed, texts)) if own}
        if clauses[1:] and not negations and (span := (clauses[0].start, clauses[-1].end))[1] - span[0] <= SHORT:
            (whole,) = _placed((yield [self.mend(message[slice(*span)])]), [span])
            if whole.score >= self.threshold and _have_the_words(self.voters(whole), texts):
                return Reading([whole], [])
        alone = _placed((yield texts), [clause[:2] for clause in clauses])
        declined = [
            place
            for place, other in zip(negations, (yield list(negations.values())), strict=True)
            if other.label == alone[place].label and alone[place].distance > NEARER * other.distance
        ]
        refusals = [alone[place] for place in declined]
        kept = [place for place in range(len(clauses)) if place not in declined]
        if len(clauses) > 1:
            asking = [place for place in kept if not self.is_courtesy(alone[place])]
            kept = asking if asking or declined else kept
        if not kept:
            return Reading([replace(max(refusals, key=_score), score=0.0)], refusals)
        if len(kept) == 1:
            return Reading([alone[kept[0]]], refusals)

        runs = _runs(clauses, kept, declined)
        spans = [(clauses[first].start, clauses[last].end) for first, last in runs]
        found = dict(zip(runs, _placed((yield [self.mend(message[a:b]) for a, b in spans]), spans), strict=True))
        found |= {(place, place): alone[place] for place in kept}
        widest = max(found.values(), key=lambda each: each.span[1] - each.span[0])
        chosen = self._best_reading(found, clauses, set(kept))
        if all(len(each.text) < min(TERSE, len(widest.text) / 3) for each in chosen):
            chosen = [widest]
        return Reading(self._in_order(chosen, widest), refusals)

    def _in_order(self, chosen: Sequence[Finding], whole: Finding) -> list[Finding]:
        """One for each label. A clause can mislead without its context, so the vote on the whole has the first say."""
        best = {each.label: each for each in sorted(chosen, key=_score)}
        enough = NEARLY * self.threshold if len(best) == 1 else min(map(_score, best.values()))
        if whole.label not in best and whole.score >= enough:
            return [whole]
        first = best.pop(whole.label, None) or best.pop(max(best.values(), key=_score).label)
        others = sorted(best.values(), key=_score, reverse=True)
        return [first, *(replace(each, score=min(each.score, first.score)) for each in others)]

    def _best_reading(self, found: dict[Span, Finding], clauses: Sequence[Clause], kept: set[int]) -> list[Finding]:
        """The runs that do not overlap and have the most log-odds above the threshold, for each character.

        `found` is by a run's first and last clause.
        """
        lengths = [(clause.end - clause.start) * (place in kept) for place, clause in enumerate(clauses)]
        ending: dict[int, list[tuple[int, float, Finding]]] = {}
        for (first, last), finding in found.items():
            gain, length = _log_odds(finding.score) - _log_odds(self.threshold), sum(lengths[first : last + 1])
            if gain > 0:
                ending.setdefault(last, []).append((first, gain * length, finding))
        best: list[tuple[float, list[Finding]]] = [(0.0, [])]  # of the first 0, 1, 2, … clauses
        for last in range(len(clauses)):
            options = [(best[first][0] + gain, [*best[first][1], own]) for first, gain, own in ending.get(last, [])]
            best.append(max([best[-1], *options], key=lambda option: option[0]))
        return best[-1][1]


def as_written(message: str, mend: Callable[[str], str] = str) -> Steps:
    """The reading that takes a message for one request."""
    return Reading(_placed((yield [mend(message)]), [(0, len(message))]), [])


def read_together(readings: Sequence[Steps], vote: Callable[[list[str], bool], list[Finding]]) -> list[Reading]:
    """Take the readings step by step, so that each step's texts are encoded in one call.

    `vote` is also told whether the step is the first.
    """
    waiting = {number: next(steps) for number, steps in enumerate(readings)}
    found: dict[str, Finding] = {}
    done: dict[int, Reading] = {}
    is_first = True
    while waiting:
        texts = list(dict.fromkeys(text for own in waiting.values() for text in own if text not in found))
        found |= dict(zip(texts, vote(texts, is_first) if texts else [], strict=True))
        is_first = False
        for number, own in list(waiting.items()):
            try:
                waiting[number] = readings[number].send([found[text] for text in own])
            except StopIteration as stop:
                done[number] = stop.value
                del waiting[number]
    return [done[number] for number in range(len(readings))]


def _runs(clauses: Sequence[Clause], kept: list[int], declined: list[int]) -> list[Span]:
    """Each by its first and last clause: part of a sentence, one sentence, two, and all. None holds a declined one."""
    sentences = [list(own) for _, own in groupby(kept, lambda place: clauses[place].sentence)]
    runs = [(first, last) for own in sentences for i, first in enumerate(own) for last in own[i + 1 : i + LONGEST_RUN]]
    runs += [(own[0], own[-1]) for own in (*sentences, *(a + b for a, b in pairwise(sentences)), kept) if own[1:]]
    return [(first, last) for first, last in dict.fromkeys(runs) if not any(first < i < last for i in declined)]


def _have_the_words(voters: Sequence[str], clauses: Sequence[str]) -> bool:
    """A word counts by its length squared, so that `the` and `my` count for little."""
    known, *others = map(_words, (" ".join(voters), *clauses))
    return all(sum(len(w) ** 2 for w in own & known) >= SHARED_WORDS * sum(len(w) ** 2 for w in own) for own in others)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower()))


def _placed(findings: Sequence[Finding], spans: Sequence[Span]) -> list[Finding]:
    return [replace(finding, span=span) for finding, span in zip(findings, spans, strict=True)]


def _score(finding: Finding) -> float:
    return finding.score


def _log_odds(score: float) -> float:
    return math.log((score + 1e-6) / (1 - score + 1e-6))
