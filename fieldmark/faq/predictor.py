"""A trained FAQ model. Everything after the text encoder is NumPy."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from fieldmark.encoders.own import OwnVectors
from fieldmark.encoders.text_features import EncodesTexts, check_questions, warn_about
from fieldmark.evidence.core import Evidence
from fieldmark.evidence.left_out import LeftOut
from fieldmark.evidence.predictor import Difference, Encodings, Known, Predictor, remembered
from fieldmark.evidence.rows import Record
from fieldmark.evidence.stored import TRAIN, Stored
from fieldmark.evidence.vote import Cell
from fieldmark.faq.calibration import SIGNALS, Calibration, OperatingPoint, default_for, signals
from fieldmark.faq.entries import Entry, descriptions, passages, split_by_scope
from fieldmark.faq.label_vote import LabelVote
from fieldmark.faq.labels import members
from fieldmark.faq.later_rows import check_labels, fitted_to, with_known_answers, with_latest_answers
from fieldmark.faq.metric import Metric
from fieldmark.faq.off_topic import messages, ordinary_features, unrelated
from fieldmark.faq.suspects import judge, suspects
from fieldmark.faq.tables import Layout
from fieldmark.faq.voters import (
    KeysOf,
    answer_weight,
    described,
    faq_evidence,
    keys_by_text,
    lookup,
    undescribed,
)
from fieldmark.io.arrays import Arrays, under
from fieldmark.io.errors import InputError
from fieldmark.text.spelling import Speller

DESCRIPTION = "\n"  # begins the name of a description's key. No row's identity does
LONG_ROW = 40  # words. Where most rows are longer, a message is a document, and its clauses are like no row
SMALL_TALK = "Hello", "How are you?", "Thanks", "Goodbye", "Yes", "No"  # among the built-in courtesies
SAME_MEANING = 0.5  # a distance between keys
AUDITED = 1024  # rows that an audit encodes at once


class CrossValidation(NamedTuple):
    """How the rows were voted on while they were held out. Rows are given by their position in the evidence."""

    asked: np.ndarray  # (asked,)
    voters: np.ndarray  # (asked, voters)
    weights: np.ndarray  # (asked, voters)

    @classmethod
    def none(cls) -> "CrossValidation":
        return cls(np.zeros(0, np.int32), np.zeros((0, 1), np.int32), np.zeros((0, 1), np.float32))

    def among(self, kept: np.ndarray) -> "CrossValidation":
        """The ballots of the `kept` rows, with only those as voters. Positions stay as they are."""
        weights = self.weights * kept[self.voters]
        stays = kept[self.asked] & weights.any(axis=1)
        weights = weights[stays]
        return CrossValidation(self.asked[stays], self.voters[stays], weights / weights.sum(axis=1, keepdims=True))

    def renumbered(self, kept: np.ndarray) -> "CrossValidation":
        """The same, once the other rows are gone."""
        left, moved = self.among(kept), (kept.cumsum() - 1).clip(min=0)
        return CrossValidation(moved[left.asked], moved[left.voters], left.weights)


@dataclass
class Reused:
    """What a predictor shares with those that lessons make of it, so that a lesson costs little."""

    courtesies: np.ndarray | None = None
    speller: Speller | None = None  # the latest of any of them, as is `left_out`
    left_out: LeftOut | None = None


def faq_settings(
    encoder: Mapping[str, Any] | None,
    own: OwnVectors | None,
    model: Mapping[str, Any],
    no_answer_labels: Sequence[str],
    columns: Mapping[str, Any] | None,
    layout: Layout | None,
    entries: Sequence[Entry],
) -> dict[str, Any]:
    """What model.json holds beside the calibration. `model` has the arguments of `MemoryFAQ`."""
    return {
        "kind": "faq",
        "encoder": encoder,
        "own_encoder": own.path if own else None,
        "tuned": "",
        "rule": {name: model[name] for name in ("voters", "power", "probes")},
        "descriptions_vote": not (own and isinstance(own.source, Mapping)),  # a mapping has only the questions
        "reads_clauses": model["reads_clauses"] and not own and not has_long_rows(entries),
        "votes_for_each_label": False,
        "answer_weight": 1.0,
        "no_answer_labels": list(no_answer_labels),
        "columns": columns,
        "layout": layout,
    }


def has_long_rows(entries: Sequence[Entry]) -> bool:
    return 2 * sum(len(entry.question.split()) > LONG_ROW for entry in entries) > len(entries)


def cached_keys(encoder: EncodesTexts, metric: Metric, texts: Sequence[str]) -> np.ndarray:
    return metric.keys(encoder.cached(texts).features, texts)


def signals_of(texts: Sequence[str], keys_of: KeysOf, evidence: Evidence[Entry]) -> np.ndarray:
    return signals(evidence.vote(keys_of(texts)).leaders()) if texts else np.zeros((0, SIGNALS))


def label_vote_of(evidence: Evidence[Entry], metric: Metric, settings: Mapping[str, Any]) -> LabelVote | None:
    return LabelVote(evidence, metric.coordinates) if metric.coordinates and settings["votes_for_each_label"] else None


def default_calibration(evidence: Evidence[Entry], off_topic: np.ndarray) -> Calibration:
    voting = evidence.voters.owners[: evidence.voters.own_keys]
    return default_for(evidence.vectors[voting], evidence.labels[voting], off_topic)


@dataclass(frozen=True, eq=False)
class FAQPredictor(Predictor[Entry]):
    """An out-of-scope row never votes. It lowers the score of a question that lies near it.

    Attributes:
        description_keys: By text, the keys of the labels' names and answers.
    """

    ROW = Entry

    encoder: EncodesTexts
    metric: Metric
    cross_validation: CrossValidation
    description_keys: Mapping[str, np.ndarray]
    reused: Reused = field(default_factory=Reused)

    @classmethod
    def of(
        cls,
        settings: dict[str, Any],
        evidence: Evidence[Entry],
        encoder: EncodesTexts,
        metric: Metric,
        cross_validation: CrossValidation,
    ) -> Self:
        return cls(settings, evidence, {}, encoder, metric, cross_validation, keys_by_text(evidence, settings))

    @classmethod
    def untrained(cls, entries: Sequence[Entry], encoder: EncodesTexts, settings: dict[str, Any]) -> Self:
        """The encoder's own cosine is the metric, and the calibration is the default."""
        in_scope, out_of_scope = split_by_scope(entries, settings["no_answer_labels"])
        texts = [passage.text for passage in passages(in_scope)] + [entry.question for entry in out_of_scope]
        embedded = encoder.cached(texts)
        check_questions(texts[: len(in_scope)], [entry.row for entry in in_scope], embedded)
        ordinary = ordinary_features(encoder, embedded.features)
        metric = Metric.untrained(embedded.features[: len(in_scope)], ordinary)
        keys_of = lookup(texts, metric.keys(embedded.features))
        settings = settings | {"answer_weight": answer_weight(in_scope, keys_of)}
        evidence = faq_evidence(entries, keys_of, None, settings)
        off_topic = signals_of(unrelated(ordinary, embedded.features), partial(cached_keys, encoder, metric), evidence)
        calibration = asdict(default_calibration(evidence, off_topic))
        return cls.of(settings | {"calibration": calibration}, evidence, encoder, metric, CrossValidation.none())

    @classmethod
    def read(cls, stored: Stored, encoder: EncodesTexts) -> Self:
        settings, arrays, train = stored.settings, stored.arrays, stored.splits(Entry)[TRAIN]
        texts = json.loads(arrays["descriptions.texts"].tobytes())
        evidence = undescribed(train.rows, train.vectors, arrays.get("addresses"), settings)
        evidence = described(evidence, lookup(texts, arrays["descriptions.keys"]), settings)
        ballots = CrossValidation(**under("cross_validation.", arrays))
        return cls.of(settings, evidence, encoder, Metric.read(under("weights.", arrays)), ballots)

    def stored(self) -> Stored:
        stored, keys = super().stored(), self.description_keys
        arrays = {f"cross_validation.{name}": array for name, array in self.cross_validation._asdict().items()}
        arrays["descriptions.texts"] = np.frombuffer(json.dumps(list(keys), ensure_ascii=False).encode(), np.uint8)
        arrays["descriptions.keys"] = np.array(list(keys.values()), np.float32)
        return replace(stored, arrays={**stored.arrays, **arrays})

    @property
    def weights(self) -> Arrays:
        return self.metric.weights

    @cached_property
    def calibration(self) -> Calibration:
        saved = self.settings["calibration"]
        return Calibration(**saved | {"curve": [OperatingPoint(*point) for point in saved["curve"]]})

    @cached_property
    def in_scope(self) -> np.ndarray:
        """For each row, whether it has an answer."""
        return np.array([entry.label not in self.evidence.abstaining for entry in self.evidence.rows])

    @cached_property
    def entries(self) -> list[Entry]:
        """The rows that have an answer."""
        return list(compress(self.evidence.rows, self.in_scope))

    @cached_property
    def answers(self) -> dict[str, str]:
        """By label. One that only occurs among others has the answer of such a row, or else is its own."""
        answers = {
            name: name if entry.answer == entry.label else entry.answer
            for entry in self.entries
            for name in members(entry.label)
        }
        return answers | {entry.label: entry.answer for entry in self.entries if entry.label in answers}

    @cached_property
    def details(self) -> dict[str, dict[str, str]]:
        """By label, the other columns of its answer. A lesson's come last."""
        found: dict[str, dict[str, str]] = {}
        for entry in sorted((entry for entry in self.entries if entry.details), key=lambda entry: entry.taught):
            found[entry.label] = found.get(entry.label, {}) | (entry.details or {})
        return found

    @cached_property
    def identities(self) -> set[str]:
        return {entry.identity for entry in self.evidence.rows}

    @cached_property
    def speller(self) -> Speller:
        texts = [entry.question for entry in self.evidence.rows]
        self.reused.speller = found = Speller(texts, self.encoder.words, self.description_keys, self.reused.speller)
        return found

    @cached_property
    def courtesies(self) -> np.ndarray:
        """The keys of the built-in ones."""
        if self.reused.courtesies is None:
            self.reused.courtesies = self._keys(messages("courtesies"))
        return self.reused.courtesies

    @cached_property
    def small_talk(self) -> set[str]:
        """A bot's labels for hello, thanks, goodbye, yes and no, if it has any."""
        leaders = self.evidence.vote(self.courtesies[list(map(messages("courtesies").index, SMALL_TALK))]).leaders()
        return set(leaders.label[leaders.distance < SAME_MEANING])

    @cached_property
    def objectors(self) -> Cell | None:
        """The out-of-scope rows."""
        positions = np.flatnonzero(~self.in_scope)
        return Cell.of(positions, self.evidence.vectors[positions]) if len(positions) else None

    @cached_property
    def label_vote(self) -> LabelVote | None:
        return label_vote_of(self.evidence, self.metric, self.settings)

    def encodings(self, rows: Sequence[Entry]) -> Encodings:
        texts = [entry.question for entry in rows]
        embedded = self.encoder(texts)
        warn_about(texts, embedded)
        return Encodings(self.metric.keys(embedded.features, texts), embedded.unreadable)

    def difference(self, given: Sequence[Entry], source: object, *, confirms: bool = False) -> Difference[Entry]:
        """A new answer to a label replaces the old one."""
        answers = {entry.label: entry.answer for entry in self.evidence.rows}
        given = with_known_answers(given, self.evidence.rows)
        new = {entry.label: entry.answer for entry in given if answers.get(entry.label) != entry.answer}
        return super().difference(given, source, confirms=confirms)._replace(answers=new)

    def teach(self, rows: Sequence[Entry], answers: Mapping[str, str], known: Known) -> Self:
        def keys_of(texts: Sequence[str]) -> np.ndarray:
            keys = dict(self.description_keys)
            if new := [text for text in texts if text not in keys]:
                keys.update(zip(new, remembered(known, lambda text: DESCRIPTION + text, self._keys, new), strict=True))
            return np.stack([keys[text] for text in texts])

        evidence = super().teach(rows, answers, known).evidence
        evidence = described(
            replace(evidence, rows=with_latest_answers(evidence.rows, answers)), keys_of, self.settings
        )
        return replace(self, evidence=evidence, description_keys=keys_by_text(evidence, self.settings))

    def vector_names(self) -> set[str]:
        return super().vector_names() | {DESCRIPTION + text for text in self.description_keys}

    def check(self, source: object) -> None:
        if len({entry.label for entry in self.entries}) < 2:
            raise InputError(f"{source} would leave the model fewer than two answers to choose from.")

    def changed_since(self, before: Self) -> list[Record]:
        """The untaught rows to which the other rows now give another label."""
        old, new = before._left_out, self._left_out
        return [
            entry.quote() | {"voted_before": was, "voted": new[entry.identity]}
            for entry in self.entries
            if not entry.taught and (was := old.get(entry.identity, new[entry.identity])) != new[entry.identity]
        ]

    def suspects(self) -> list[Record]:
        questions = [entry.question for entry in self.entries]
        parts = (self.encoder.cached(questions[start : start + AUDITED]) for start in range(0, len(questions), AUDITED))
        return suspects(self.entries, judge(self.entries, np.vstack([part.features[:, :1].copy() for part in parts])))

    def prepare(self) -> None:
        reading = ("speller", "small_talk") if self.settings["reads_clauses"] else ()
        for name in ("answers", "details", "identities", "objectors", "label_vote", *reading):
            getattr(self, name)
        self.evidence.vote(self.evidence.vectors[:1])

    @cached_property
    def _left_out(self) -> dict[str, Any]:
        self.reused.left_out = found = LeftOut.of(self.evidence, self.reused.left_out)
        return found.labels

    def _keys(self, texts: Sequence[str]) -> np.ndarray:
        return self.metric.keys(self.encoder(texts).features, texts)

    def _labelled(self, rows: list[Entry], source: object, *, new_labels: bool) -> list[Entry]:
        stored, refused = self.evidence.rows, self.evidence.abstaining
        if not new_labels:
            check_labels(rows, stored, refused, source)
        rows, renamed = fitted_to(stored, rows, self.settings.get("layout"), refused, source)
        given, teachers = {entry.identity for entry in rows}, {entry.label: entry for entry in reversed(rows)}
        others = (entry for entry in stored if entry.label in renamed and entry.identity not in given)
        rows += [replace(teachers[renamed[entry.label]], question=entry.question) for entry in others]
        siblings = {e.label: e for e in reversed(self.entries) if e.label in teachers and e.identity not in given}
        return [replace(row, sibling=siblings[row.label].mark) if row.label in siblings else row for row in rows]

    def _differs(self, stored: Entry, given: Entry) -> bool:
        has_new_details = bool(given.details) and given.details != stored.details
        return (stored.label, stored.answer) != (given.label, given.answer) or has_new_details

    def _keep(self, kept: np.ndarray) -> Self:
        """A label's name and answer go with its last question."""
        if kept.all():
            return self
        evidence = self.evidence.keep(kept)
        in_use = {text for texts in descriptions(evidence.rows).values() for text in texts}
        keys = {text: key for text, key in self.description_keys.items() if text in in_use}
        return replace(
            self, evidence=evidence, description_keys=keys, cross_validation=self.cross_validation.renumbered(kept)
        )
