"""A trained FAQ model and its export. Everything after the text encoder is NumPy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from fieldmark.encoders.text_features import Encode, warn_about
from fieldmark.evidence.vote import SOFTENING, Rule
from fieldmark.faq.calibration import Calibration, OperatingPoint, sigmoid, signals
from fieldmark.faq.entries import Entry
from fieldmark.faq.metric import Metric
from fieldmark.faq.voters import KeysOf, Voters
from fieldmark.io.arrays import read_arrays, write_arrays
from fieldmark.io.files import read_json, write_json

if TYPE_CHECKING:
    from fieldmark.encoders.settings import TextEncoderSettings


Record = dict[str, Any]

NOTABLE_OBJECTION = 0.05  # an out-of-scope row that takes less off a score is not listed


class HeldOut(NamedTuple):
    """How the rows were voted on in cross-validation. Rows are given by their position among the entries."""

    asked: np.ndarray  # (asked,)
    voters: np.ndarray  # (asked, voters)
    weights: np.ndarray  # (asked, voters)

    def among(self, kept: np.ndarray) -> "HeldOut":
        """The same ballots once only the `kept` entries are left."""
        weights = self.weights * kept[self.voters]
        stays = kept[self.asked] & weights.any(axis=1)
        moved = (kept.cumsum() - 1).clip(min=0)
        weights = weights[stays]
        return HeldOut(
            moved[self.asked[stays]], moved[self.voters[stays]], weights / weights.sum(axis=1, keepdims=True)
        )


class OutOfScope(NamedTuple):
    """Rows that should get no answer. They choose none, but lower the score of a question that lies near one."""

    labels: list[str]  # that mark such rows
    entries: list[Entry]
    keys: np.ndarray  # (entries, dim)

    def objections(self, queries: np.ndarray, distances: np.ndarray, power: float) -> tuple[np.ndarray, np.ndarray]:
        """Each query's nearest such row, and its weight in a vote of two with a voter at that distance."""
        if not self.entries:
            return np.zeros(len(queries), int), np.zeros(len(queries))
        cosines = queries @ self.keys.T
        own = np.log((2 - 2 * cosines.max(axis=1)).clip(min=0) + SOFTENING)
        log_odds = power * (np.log(distances**2 + SOFTENING) - own)
        return cosines.argmax(axis=1), sigmoid(log_odds)


@dataclass(frozen=True)
class FAQPredictor:
    """It never changes, so threads can share it; teaching gives a new one."""

    encoder: "TextEncoderSettings"
    encode: Encode
    metric: Metric
    voters: Voters
    out_of_scope: OutOfScope
    calibration: Calibration
    held_out: HeldOut

    @property
    def entries(self) -> list[Entry]:
        return self.voters.entries

    def ask(self, questions: Sequence[Entry], evidence: int, threshold: float | None = None) -> list[Record]:
        """A record for each question, of which there must be at least one."""
        texts = [entry.question for entry in questions]
        embedded = self.encode(texts)
        warn_about(texts, embedded)
        return self.answer(questions, self.metric.keys(embedded.features), evidence, threshold)

    def answer(
        self, questions: Sequence[Entry], queries: np.ndarray, evidence: int, threshold: float | None = None
    ) -> list[Record]:
        """As `ask`, from the questions' keys."""
        threshold = self.calibration.threshold if threshold is None else threshold
        decisions = self.voters.decide(queries)
        objector, objection = self.out_of_scope.objections(queries, decisions.distance, self.voters.rule.power)
        scores = (self.calibration.scores(signals(decisions)) * (1 - objection)).tolist()
        answers, records = self.voters.answers, []
        for i, entry in enumerate(questions):
            label, rival = decisions.label[i], decisions.runner_up[i]
            runner_up = {"label": rival, "answer": answers.get(rival), "weight": float(decisions.runner_up_share[i])}
            record = {
                "row": entry.row,
                "question": entry.question,
                "label": label,
                "answer": answers[label],
                "score": scores[i],
                "no_answer": scores[i] < threshold,
                "weight": float(decisions.share[i]),
                "runner_up": runner_up if rival else None,
                "cell": None if self.voters.addresses is None else int(decisions.cell[i]),
                "evidence": self.voters.evidence(decisions, i)[:evidence],
            }
            if objection[i] >= NOTABLE_OBJECTION:
                record["objection"] = self.out_of_scope.entries[objector[i]].quote() | {"weight": float(objection[i])}
            other = {f"input_{name}" if name in record else name: cell for name, cell in entry.other.items()}
            records.append(record | other)
        return records

    def save(self, folder: Path) -> None:
        arrays = {"centre": self.metric.centre, "matrix": self.metric.matrix, "keys": self.voters.keys}
        arrays["out_of_scope.keys"] = self.out_of_scope.keys
        arrays |= {f"held_out.{name}": array for name, array in self.held_out._asdict().items()}
        if self.voters.addresses is not None:
            arrays["addresses"] = self.voters.addresses
        write_arrays(folder / "arrays.safetensors", arrays)
        texts = {
            "rows": [entry.quote() | {"answer": entry.answer} for entry in self.entries],
            "answer_texts": self.voters.texts[len(self.entries) :],  # their keys follow the rows'
            "out_of_scope": [entry.quote() for entry in self.out_of_scope.entries],
        }
        write_json(folder / "rows.json", texts)
        settings = {
            "kind": "faq",
            "encoder": self.encoder,
            "rule": asdict(self.voters.rule),
            "no_answer_labels": self.out_of_scope.labels,
            "calibration": asdict(self.calibration),
        }
        write_json(folder / "model.json", settings)

    @classmethod
    def load(cls, folder: Path, encode: Encode) -> Self:
        """The model in an export folder. `encode` is the encoder that `exported_encoder` describes."""
        settings, texts = read_json(folder / "model.json"), read_json(folder / "rows.json")
        arrays = read_arrays(folder / "arrays.safetensors")
        entries, refused = ([Entry(**row) for row in texts[name]] for name in ("rows", "out_of_scope"))
        keys_of = lookup([entry.question for entry in entries] + texts["answer_texts"], arrays["keys"])
        curve = [OperatingPoint(*point) for point in settings["calibration"]["curve"]]
        return cls(
            settings["encoder"],
            encode,
            Metric(arrays["centre"], arrays["matrix"]),
            Voters(entries, keys_of, arrays.get("addresses"), Rule(**settings["rule"])),
            OutOfScope(settings["no_answer_labels"], refused, arrays["out_of_scope.keys"]),
            Calibration(**settings["calibration"] | {"curve": curve}),
            HeldOut(*(arrays[f"held_out.{name}"] for name in HeldOut._fields)),
        )


def exported_encoder(folder: Path) -> "TextEncoderSettings":
    return read_json(folder / "model.json")["encoder"]


def lookup(texts: Sequence[str], vectors: np.ndarray) -> KeysOf:
    """A function that gives any of these texts their vectors."""
    positions = {text: position for position, text in enumerate(texts)}
    return lambda wanted: vectors[[positions[text] for text in wanted]]
