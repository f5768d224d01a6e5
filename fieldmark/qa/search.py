"""Answering from a whole bank. Its questions and answers vote, as in an FAQ, and the ranker settles close calls."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldmark.encoders.text_features import EncodesTexts, warn_about
from fieldmark.faq.calibration import DEFAULT, sigmoid, signals_of
from fieldmark.faq.entries import Entry
from fieldmark.faq.untrained import untrained_predictor
from fieldmark.qa.pairs import Pair
from fieldmark.qa.predictor import QAPredictor, Record

log = logging.getLogger(__name__)

QUESTIONS_AT_ONCE = 64
CLOSE_CALL = 0.5  # in logits: answers so near the best one are reranked
RANKER_WEIGHT = 0.1  # of its logit, beside the match's


@dataclass
class Match:
    """One of the bank's answers, for one question."""

    pair: Pair  # its nearest row
    logit: float
    evidence: list[Record]
    ranked: Record | None = None


class BankIndex:
    """Pairs that are all right."""

    def __init__(self, pairs: Sequence[Pair], encoder: EncodesTexts) -> None:
        self.pairs, self.encoder = list(pairs), encoder
        entries = [Entry(pair.row, pair.question, pair.answer, pair.answer) for pair in pairs]
        self.faq = untrained_predictor(entries, encoder)

    def matches(self, questions: Sequence[str], count: int) -> Iterator[list[Match]]:
        """For each question, every answer that got a vote and at least `count` in all, the best first."""
        embedded, voters = self.encoder(questions), self.faq.voters
        warn_about(questions, embedded)
        queries = self.faq.metric.keys(embedded.features)
        ballots = voters.vote(queries)
        for cosines, passages, weights in zip(queries @ voters.keys.T, ballots.rows, ballots.weights, strict=True):
            weight_of = dict(zip(passages.tolist(), weights.tolist(), strict=True))
            answers: dict[str, dict[int, Record]] = {}  # each one's rows, the nearest first
            for place, passage in enumerate(np.argsort(-cosines, kind="stable")):
                owner = int(voters.owners[passage])
                if place < len(passages) or self.pairs[owner].answer not in answers:
                    row = self.pairs[owner].quote() | {"label": 1, "similarity": float(cosines[passage]), "weight": 0.0}
                    rows = answers.setdefault(self.pairs[owner].answer, {})
                    rows.setdefault(owner, row)["weight"] += weight_of.get(passage, 0)
                if place >= len(passages) - 1 and len(answers) >= count:
                    break
            yield sorted(map(self._match, answers.values()), key=lambda match: -match.logit)

    def _match(self, rows: dict[int, Record]) -> Match:
        owner, nearest = next(iter(rows.items()))
        share, distance = sum(row["weight"] for row in rows.values()), max(2 - 2 * nearest["similarity"], 0) ** 0.5
        logit = signals_of(np.array([share]), np.array([distance]))[0] @ DEFAULT.weights
        return Match(self.pairs[owner], float(logit), sorted(rows.values(), key=lambda row: -row["weight"]))


def search(
    model: QAPredictor,
    questions: Sequence[Pair],
    bank: BankIndex,
    shortlist: int,
    top: int,
    evidence: int,
    threshold: float | None,
) -> Iterator[Record]:
    """Each question's `top` answers, best first. `row` is the question's, and `answer_row` the bank's."""
    if threshold is None:
        threshold = DEFAULT.threshold
        log.info(f"No answer below a score of {threshold}. `run qa/faq` learns a bank, and fits the threshold to it.")
    for start in range(0, len(questions), QUESTIONS_AT_ONCE):
        asked = questions[start : start + QUESTIONS_AT_ONCE]
        found = list(bank.matches([question.question for question in asked], top))
        _rerank(model, asked, found, shortlist)
        for question, matches in zip(asked, found, strict=True):
            best = sorted(matches, key=lambda match: -match.logit)[:top]
            scores = sigmoid(np.array([match.logit for match in best])).tolist()
            for rank, (match, score) in enumerate(zip(best, scores, strict=True), 1):
                record = replace(question, answer=match.pair.answer).quote() | {
                    "score": score,
                    "rank": rank,
                    "cell": match.ranked and match.ranked["cell"],
                    "evidence": match.evidence[:evidence],
                    "answer_row": match.pair.row,
                    "no_answer": scores[0] < threshold,
                    "pair_score": match.ranked and match.ranked["score"],
                }
                yield record | {f"input_{key}" if key in record else key: cell for key, cell in question.other.items()}


def _rerank(model: QAPredictor, asked: Sequence[Pair], found: Sequence[list[Match]], shortlist: int) -> None:
    """Move each close call's answers apart by the ranker's logits. Their mean stays where it was."""
    close = [[match for match in own[:shortlist] if match.logit > own[0].logit - CLOSE_CALL] for own in found]
    calls = [(question, rivals) for question, rivals in zip(asked, close, strict=True) if len(rivals) > 1]
    if not calls:
        return
    pairs = [Pair(question.row, question.question, match.pair.answer) for question, rivals in calls for match in rivals]
    records = iter(model.rank(model.embed(pairs), 0))
    for _, rivals in calls:
        ranked = [next(records) for _ in rivals]
        scores = np.clip([record["score"] for record in ranked], 0.001, 0.999)
        logits = np.log(scores / (1 - scores))
        for match, record, shift in zip(rivals, ranked, logits - logits.mean(), strict=True):
            match.ranked = record
            match.logit += RANKER_WEIGHT * shift
