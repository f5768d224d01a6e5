"""From messages to the records that `ask` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldmark.encoders.reading import UNREADABLE
from fieldmark.encoders.text_features import Encode, warn_about
from fieldmark.evidence.rows import Record, identity_of
from fieldmark.evidence.vote import SOFTENING, sigmoid
from fieldmark.evidence.words import Word, word_effects
from fieldmark.faq.calibration import signals
from fieldmark.faq.entries import Entry, fault_of
from fieldmark.faq.labels import members
from fieldmark.faq.predictor import FAQPredictor
from fieldmark.faq.requests import Finding, Reader, Reading, Span, Steps, as_written, read_together
from fieldmark.text.clauses import clauses_of, unquoted

CHUNK = 4096  # messages that are read together
NOTABLE_OBJECTION = 0.05  # an out-of-scope row that takes less off a score is not listed
NEAR_ENOUGH = 0.85  # a clause is a courtesy if a built-in one is this near, and nearer than its voters
UNANSWERED: Record = {
    **dict.fromkeys(("label", "answer", "runner_up", "cell")),
    **{"score": 0.0, "no_answer": True, "weight": 0.0},
}


@dataclass(frozen=True)
class Asker:
    """Puts messages to a model. `encode` takes the place of its encoder, as the encoder's cached form may."""

    model: FAQPredictor
    encode: Encode | None = None
    warns: bool = False  # of text that the encoder reads poorly

    def records(
        self, questions: Sequence[Entry], evidence: int = 3, threshold: float | None = None, *, words: bool = False
    ) -> list[Record]:
        """A record for each question. One that cannot be asked or read gets an `error`."""
        threshold = self.model.calibration.threshold if threshold is None else threshold
        records = []
        for start in range(0, len(questions), CHUNK):
            chunk = questions[start : start + CHUNK]
            readings = iter(self.readings([entry.question for entry in chunk if not fault_of(entry.question)]))
            for entry in chunk:
                record: Record = {"row": entry.row, "question": entry.question}
                if (fault := fault_of(entry.question)) or (reading := next(readings)).requests[0].is_unreadable:
                    record |= {**UNANSWERED, "evidence": [], "labels": [], "error": fault or UNREADABLE}
                    record |= {"words": []} if words else {}
                else:
                    record |= self._decided(entry.question, reading, evidence, threshold)
                    record |= {"words": self._words(entry.question, reading.requests[0])} if words else {}
                records.append(entry.with_other_columns(record))
        return records

    def readings(self, messages: Sequence[str]) -> list[Reading]:
        readings = read_together(list(map(self._steps, messages)), self._vote)
        return self._for_each_label(messages, readings) if self.model.label_vote else readings

    def _steps(self, message: str) -> Steps:
        """A stored question is taken as it stands, so that a lesson on it is followed."""
        model = self.model
        if not model.settings["reads_clauses"] or identity_of([message]) in model.identities:
            return as_written(message)
        if model.label_vote:
            return as_written(message, lambda text: model.speller(unquoted(text)))
        return self._reader.read(message)

    @cached_property
    def _reader(self) -> Reader:
        model, threshold = self.model, self.model.calibration.threshold_on_rows

        def is_courtesy(clause: Finding) -> bool:
            nearest = np.linalg.norm(model.courtesies - clause.key, axis=1).min()
            is_small_talk = clause.label in model.small_talk and clause.score >= threshold
            return is_small_talk or bool(nearest < min(clause.distance, NEAR_ENOUGH))

        def voters(finding: Finding) -> list[str]:
            rows = (model.evidence.rows[row] for row in finding.tally.ballots.rows[finding.place].tolist())
            return [row.question for row in rows if row.label == finding.label]

        return Reader(model.speller, voters, is_courtesy, threshold)

    def _keys(self, texts: Sequence[str], *, is_first: bool = False) -> tuple[np.ndarray, np.ndarray]:
        embedded = (self.encode or self.model.encoder)(texts)
        if is_first:
            warn_about(texts, embedded)
        return self.model.metric.keys(embedded.features, texts), embedded.unreadable

    def _vote(self, texts: list[str], is_first: bool) -> list[Finding]:
        keys, unreadable = self._keys(texts, is_first=is_first and self.warns)
        tally = self.model.evidence.vote(keys)
        leaders = tally.leaders()
        objectors, objections = self._objections(keys, leaders.distance)
        scores = self.model.calibration.scores(signals(leaders)) * (1 - objections) * ~unreadable
        return [
            Finding(
                text,
                keys[i],
                leaders.label[i],
                float(scores[i]),
                float(leaders.share[i]),
                float(leaders.distance[i]),
                (leaders.runner_up[i], float(leaders.runner_up_share[i])) if leaders.runner_up[i] else None,
                tally,
                i,
                (int(objectors[i]), float(objections[i])),
                bool(unreadable[i]),
            )
            for i, text in enumerate(texts)
        ]

    def _objections(self, keys: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's nearest out-of-scope row, and that row's weight against one voter at the given distance."""
        model = self.model
        if model.objectors is None:
            return np.zeros(len(keys), int), np.zeros(len(keys))
        squared = model.objectors.squared_distances(keys)
        own = np.log(squared.min(axis=1).clip(min=0) + SOFTENING)
        log_odds = model.settings["rule"]["power"] * (np.log(distances**2 + SOFTENING) - own)
        return model.objectors.rows[squared.argmin(axis=1)], sigmoid(log_odds)

    def _for_each_label(self, messages: Sequence[str], readings: Sequence[Reading]) -> list[Reading]:
        """Each label is voted on for the whole message. Its span is the clause that speaks most for it."""
        vote = self.model.label_vote
        assert vote
        spans = [[clause[:2] for clause in clauses_of(message)] or [(0, len(message))] for message in messages]
        texts = [message[a:b] for message, own in zip(messages, spans, strict=True) if own[1:] for a, b in own]
        keys = dict(zip(texts, self._keys(texts)[0], strict=True)) if texts else {}

        def span(message: str, own: list[Span], label: str) -> Span:
            if not own[1:]:
                return own[0]
            return own[vote.log_odds(np.stack([keys[message[a:b]] for a, b in own]), label).argmax()]

        found = []
        for message, own, ((whole,), _) in zip(messages, spans, readings, strict=True):
            votes = vote(whole.key)
            scores = self.model.calibration.scores(votes.signals)
            common = replace(whole, runner_up=None, tally=votes.tally, objection=(0, 0.0))
            requests = [
                replace(
                    common,
                    label=votes.labels[i],
                    score=float(scores[i]),
                    weight=float(votes.shares[i]),
                    place=i,
                    span=span(message, own, votes.labels[i]),
                )
                for i in np.argsort(-scores, kind="stable").tolist()
            ]
            found.append(Reading(requests, []))
        return found

    def _decided(self, message: str, reading: Reading, evidence: int, threshold: float) -> Record:
        model, best = self.model, reading.requests[0]
        labels: dict[str, Record] = {}
        for finding in reading.requests:
            if finding is best or model.calibration.on_traffic(finding.score) >= threshold:
                for label in members(finding.label):
                    labels.setdefault(label, self._labelled(label, finding, evidence))
        first, runner_up = next(iter(labels.values())), None
        if best.runner_up and best.runner_up[0] != first["label"]:
            rival, share = best.runner_up
            rival = next((name for name in members(rival) if name != first["label"]), rival)
            runner_up = {"label": rival, "answer": model.answers.get(rival), "weight": share}
        is_refused = first["score"] < threshold or any(own.span == best.span for own in reading.declined)
        has_cells = model.evidence.addresses is not None and not model.label_vote
        record = {name: first[name] for name in ("label", "answer", "details", "score") if name in first} | {
            "no_answer": is_refused,
            "weight": best.weight,
            "runner_up": runner_up,
            "cell": int(best.tally.ballots.cell[best.place]) if has_cells else None,
            "evidence": first["evidence"],
            "labels": [] if is_refused else list(labels.values()),
        }
        if best.objection[1] >= NOTABLE_OBJECTION:
            record["objection"] = model.evidence.rows[best.objection[0]].quote() | {"weight": best.objection[1]}
        if reading.declined:
            record["declined"] = [{"label": members(own.label)[0], "span": list(own.span)} for own in reading.declined]
        return record | ({"read_as": best.text} if best.text != message else {})

    def _labelled(self, label: str, finding: Finding, evidence: int) -> Record:
        model = self.model
        voters = model.evidence.quote_voters(finding.tally, finding.place)[:evidence]
        for voter in voters:
            if "labels" in voter:  # it is shown with the one that it voted for
                voter["label"] = label if label in voter["labels"] else voter["labels"][0]
        details = {"details": dict(model.details[label])} if label in model.details else {}
        decided = {"score": model.calibration.on_traffic(finding.score), "span": list(finding.span), "evidence": voters}
        return {"label": label, "answer": model.answers[label]} | details | decided

    def _words(self, message: str, best: Finding) -> list[Word]:
        model = self.model
        is_as_written = best.text == message[slice(*best.span)] and not model.label_vote

        def log_odds(texts: list[str]) -> np.ndarray:
            is_mended = model.settings["reads_clauses"] and not is_as_written
            keys, _ = self._keys(list(map(model.speller, texts)) if is_mended else texts)
            return (model.label_vote or model.evidence).log_odds(keys, best.label)

        return word_effects(message, log_odds, None if model.label_vote else best.span)
