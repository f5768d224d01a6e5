"""Checking captions claim by claim, and correcting a doubted claim.

The verifier proposes a correction in its own words, and then verifies it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch

from fieldmark.captions.claims.questions import Probe, how_many, what_colour
from fieldmark.captions.claims.scorer import Judgement, Weights, caption_score, judge
from fieldmark.captions.claims.verifiers import Verifiers, VerifierSettings, Views, pin_verifiers
from fieldmark.captions.claims.weights import BUILT_IN_WEIGHTS, weights_for
from fieldmark.captions.verdicts import CheckedCaption, CheckedClaim, CheckedPhrase, CheckedSentence
from fieldmark.encoders.verifiers.protocol import Question
from fieldmark.io.files import read_json
from fieldmark.io.photos import Photo, read_photo
from fieldmark.io.saved import SavedModel
from fieldmark.text.claims.claim import Claim, Sentence, Thing, corrected, fits, inflected_for, with_words
from fieldmark.text.claims.parser import check_parser, parse
from fieldmark.text.claims.words import NUMBERS, colour_of
from fieldmark.text.english import indefinite, singular

ANSWERS = 8  # taken from each open question
TRIED = 2  # of the best candidates, each in the whole sentence
VERIFIED = 0.6  # the least score of a corrected sentence, whatever the threshold
UNLIKELY = -8.0  # the log-probability of an answer that was not among them
NAMED = 8.0  # what a candidate loses, in the same units, if the sentence names it already


class Corrector:
    def __init__(self, views: Views, weights: Weights, tagger: str) -> None:
        self.views, self.weights, self.tagger = views, weights, tagger

    def correct(self, caption: str, sentence: Sentence, claim: Claim, threshold: float) -> str | None:
        """Words for the claim's place with which the sentence passes, and still parses as it did."""
        for words in self.candidates(caption, sentence, claim)[:TRIED]:
            changed = with_words(caption, claim, words)
            start, end = sentence.span
            (parsed,) = parse([changed[: end + len(changed) - len(caption)]], self.tagger)
            if parsed and parsed[-1].span[0] == start and _kinds(parsed[-1]) == _kinds(sentence):
                (judgement,) = judge(parsed[-1:], self.views.log_odds, self.weights)
                if (judgement.score or 0) >= max(threshold, VERIFIED):
                    return words
        return None

    def candidates(self, caption: str, sentence: Sentence, claim: Claim) -> list[str]:
        """The best first. There are none for a relation or a negation, where one word seldom mends a sentence."""
        assert claim.thing
        found = []
        if claim.kind == "object":
            found = self._things(sentence, claim.thing)
        elif claim.kind == "attribute" and colour_of(claim.predicate):
            siblings = {colour_of(other.predicate) for other in sentence.judged if other.thing == claim.thing}
            found = [word for word in [self._best(what_colour(claim.thing))] if colour_of(word) not in siblings]
        elif claim.kind == "count" and claim.thing.plural and " " not in claim.predicate:
            number = self._best(how_many(claim.thing))  # "one" would need another noun and verb
            found = [NUMBERS[int(number)]] if number in ("2", "3", "4", "5") else []
        old = caption[slice(*claim.span)]
        return [words for words in found if fits(caption, claim, words) and inflected_for(caption, claim, words) != old]

    def _best(self, question: Question) -> str:
        return question.answers[int(self.views.verifier.choose([question])[0].argmax())]

    def _things(self, sentence: Sentence, wrong: Thing) -> list[str]:
        """A good one answers each "what?", is there, and is not in the sentence yet."""
        support: dict[str, float] = defaultdict(float)
        for question in open_questions(sentence, wrong):
            answers = self.views.verifier.answer(question, ANSWERS)
            for name, chance in {
                singular(text): answers[text] for text in sorted(answers, key=answers.__getitem__)
            }.items():
                if re.fullmatch(r"(?!no )[a-z]{2,}( [a-z]{2,})?", name) and name != singular(wrong.name):
                    support[name] += max(chance - UNLIKELY, 0)
        names = _nouns(list(support), self.tagger)
        probes = {name: Probe(Question(f"is there {indefinite(name)}?")) for name in names}
        there = self.views.log_odds(probes.values())
        named = {singular(claim.text).rpartition(" ")[2] for claim in sentence.judged if claim.kind == "object"}
        merits = {name: support[name] + there[probes[name]] - NAMED * (name in named) for name in names}
        return sorted(merits, key=lambda name: -merits[name])


def open_questions(sentence: Sentence, wrong: Thing) -> Iterator[str]:
    """Questions to which the wrong thing was the caption's answer."""
    relations = [claim for claim in sentence.judged if claim.kind == "relation"]
    if to := next((claim for claim in relations if wrong in claim.others), None):
        assert to.thing
        doing = re.sub(rf"(\b(an?|the|his|her|its|their) )?{re.escape(wrong.name)}$", "", to.predicate).strip()
        yield f"what {'are' if to.thing.plural else 'is'} the {to.thing.name} {doing}?"
    elif own := [claim for claim in relations if claim.thing == wrong]:
        yield f"what is {max((claim.predicate for claim in own), key=len)}?"
    yield f"what is in the picture instead of {wrong.indefinite}?"


def _nouns(answers: Sequence[str], tagger: str) -> list[str]:
    """Those that name a thing, and not a colour, a number or "nothing"."""
    parsed = parse([f"I see the {answer} there." for answer in answers], tagger)
    return [
        answer
        for answer, sentences in zip(answers, parsed, strict=True)
        if [claim.text for sentence in sentences for claim in sentence.judged] == [answer]
        and not (colour_of(answer) and answer != "orange")
        and answer not in ("yes", "no", "none", "nothing")
    ]


def _kinds(sentence: Sentence) -> list[str]:
    return [claim.kind for claim in sentence.judged]


class ClaimChecker:
    """Puts each claim to the verifier. Nothing loads until it is needed, or until `prepare`.

    Args:
        verifiers: The pretrained models.
        weights: Of the features that `scorer.measure` gives.
        tagger: spaCy's pipeline, which parses the captions.
    """

    def __init__(self, verifiers: Verifiers, weights: Weights, tagger: str = "en_core_web_sm") -> None:
        check_parser(tagger)
        self.verifiers, self.weights, self.tagger = verifiers, weights, tagger

    @classmethod
    def from_models(
        cls, models: VerifierSettings, device: torch.device, weights: Weights | None = None, tagger: str | None = None
    ) -> Self:
        """By default with the weights for that verifier, and the tagger of the built-in ones."""
        models = pin_verifiers(models)
        weights = weights_for(models) if weights is None else weights
        return cls(Verifiers(models, device), weights, tagger or read_json(BUILT_IN_WEIGHTS)["tagger"])

    @classmethod
    def pretrained(
        cls,
        device: torch.device,
        verifier: str | None = None,
        grounder: str | None = None,
        precision: str | None = None,
        tagger: str | None = None,
    ) -> Self:
        """With no run: the default models, or those that are named."""
        models = read_json(BUILT_IN_WEIGHTS)["models"] | {"precision": precision or "auto"}
        for role, name in (("verifier", verifier), ("grounder", grounder)):
            models |= {role: name or models[role], f"{role}_revision": None}
        return cls.from_models(models, device, tagger=tagger)

    @classmethod
    def load(cls, saved: SavedModel, device: torch.device, precision: str | None = None) -> Self:
        """The model of a run of claims/fit. `precision` replaces the run's."""
        models = saved.settings["models"] | ({"precision": precision} if precision else {})
        return cls.from_models(models, device, saved.settings["weights"], saved.settings["tagger"])

    @property
    def settings(self) -> dict[str, Any]:
        """All that a result depends on, as JSON."""
        models = dict(self.verifiers.settings) | {"precision": self.verifiers.number_format}
        return {"kind": "claims", "models": models, "tagger": self.tagger, "weights": dict(self.weights)}

    def prepare(self, photos: Iterable[Path] = ()) -> None:
        """Load the models now. Nothing of the photos is cached."""
        parse(["a test"], self.tagger)
        _ = self.verifiers.verifier, self.verifiers.grounder

    def check(
        self, photo: Photo | Path, captions: Sequence[str], threshold: float = 0.5, correct: bool = True
    ) -> list[CheckedCaption]:
        """A record for each caption, as docs/reference/check.md describes it. Give a photo's captions in one call."""
        photo = read_photo(photo) if isinstance(photo, Path) else photo
        with torch.no_grad(), torch.autocast(self.verifiers.device.type, enabled=False):
            views, records = Views(self.verifiers, lambda: photo.image), []
            for caption, judgements in zip(captions, self.judge(views, captions), strict=True):
                changes = self._changes(views, caption, judgements, threshold) if correct else {}
                boxes = _boxes(views, photo, judgements, changes)
                records.append(caption_record(caption, judgements, threshold, changes, boxes))
        return records

    def judge(self, views: Views, captions: Sequence[str]) -> list[list[Judgement]]:
        """Each caption's sentences. All their questions go to the verifiers together."""
        parsed = parse(captions, self.tagger)
        judged = iter(judge([each for sentences in parsed for each in sentences], views.log_odds, self.weights))
        return [[next(judged) for _ in sentences] for sentences in parsed]

    def _changes(
        self, views: Views, caption: str, judgements: Sequence[Judgement], threshold: float
    ) -> dict[Claim, str]:
        """New words for the most doubted claim of each failed sentence, where some verify."""
        corrector, changes = Corrector(views, self.weights, self.tagger), {}
        for judgement in judgements:
            for claim in judgement.doubted(threshold)[:1]:
                if words := corrector.correct(caption, judgement.sentence, claim, threshold):
                    changes[claim] = words
        return changes


def _boxes(
    views: Views, photo: Photo, judgements: Sequence[Judgement], changes: Mapping[Claim, str]
) -> dict[Claim, list[float]]:
    """Where each claim's thing is. A wrong thing that can be corrected gets the box of the right one."""
    claims = [claim for judgement in judgements for claim in judgement.doubts]
    sought = {claim: singular(claim.thing.name) for claim in claims if claim.thing}
    sought |= {claim: words for claim, words in changes.items() if claim.kind == "object"}
    found = views.grounder.locate(list(sought.values())) if sought else []
    return {claim: photo.pixels(box) for claim, box in zip(sought, found, strict=True)}


def caption_record(
    caption: str,
    judgements: Sequence[Judgement],
    threshold: float,
    changes: Mapping[Claim, str],
    boxes: Mapping[Claim, list[float]],
) -> CheckedCaption:
    """There is a `correction` only if `changes` mend every failed sentence."""
    failed = sorted((each for each in judgements if each.doubted(threshold)), key=lambda each: each.score or 0)
    doubted = [claim for judgement in failed for claim in judgement.doubted(threshold)]
    absent = {claim.thing for claim in doubted if claim.kind == "object"}

    def claim_record(judgement: Judgement, claim: Claim) -> CheckedClaim:
        score = judgement.claim_score(claim)
        is_denied = claim.kind == "negation" and claim.denies[0].kind == "object" and claim not in doubted
        has_no_place = is_denied or (claim.thing in absent and claim not in changes)
        return {
            "text": claim.text,
            "kind": claim.kind,
            "span": list(claim.span),
            "score": score,
            "verdict": "not judged" if score is None else "doubted" if claim in doubted else "supported",
            "box": None if has_no_place else boxes.get(claim),
        }

    def phrase_records(judgement: Judgement) -> Iterator[CheckedPhrase]:
        """A noun phrase stands for its object, attribute and count claims."""
        for head in judgement.sentence.claims:
            if head.kind == "object" or (head.kind == "negation" and head.denies[0].kind == "object"):
                own = [claim for claim in judgement.doubts if claim.thing == head.thing and claim.kind != "relation"]
                wrong = next((claim for claim in doubted if claim in own), None)
                start, end = head.thing.span if head.thing else head.span
                yield {
                    "text": caption[start:end],
                    "span": [start, end],
                    "box": claim_record(judgement, head)["box"],
                    "score": judgement.claim_score(max(own, key=judgement.doubts.__getitem__)) if own else None,
                    "verdict": "doubted" if wrong else "supported" if own else "not judged",
                    "wrong_word": caption[slice(*wrong.span)] if wrong else None,
                    "suggestion": inflected_for(caption, wrong, changes[wrong]) if wrong and wrong in changes else None,
                }

    score = caption_score(judgements)
    return {
        "caption": caption,
        "score": score,
        "ok": None if score is None else not failed,
        "wrong_word": caption[slice(*doubted[0].span)] if doubted else None,
        "correction": corrected(caption, changes) if failed and len(changes) == len(failed) else None,
        "phrases": [record for judgement in judgements for record in phrase_records(judgement)],
        "claims": [claim_record(judgement, claim) for judgement in judgements for claim in judgement.sentence.claims],
        "sentences": [_sentence_record(judgement, threshold) for judgement in judgements],
    }


def _sentence_record(judgement: Judgement, threshold: float) -> CheckedSentence:
    sentence, score = judgement.sentence, judgement.score
    ok = None if score is None else score >= threshold
    return {"text": sentence.text, "span": list(sentence.span), "score": score, "ok": ok}
