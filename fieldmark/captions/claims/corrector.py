"""Correcting a doubted claim. The verifier proposes a correction in its own words, and then verifies it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fieldmark.captions.claims.questions import Probe, claimed_colour, how_many, what_colour
from fieldmark.captions.claims.scorer import Weights, caption_score, judge
from fieldmark.captions.claims.verifiers import Views
from fieldmark.captions.claims.weights import unmatched
from fieldmark.encoders.verifiers.protocol import Question
from fieldmark.text.claims.claim import Claim, Sentence, Thing, fits, inflected_for, with_words
from fieldmark.text.claims.parser import parse
from fieldmark.text.claims.words import NUMBERS, colour_of
from fieldmark.text.english import indefinite, singular

ANSWERS = 8  # taken from each open question
TRIED = 2  # of the best candidates, each in the whole sentence
VERIFIED = 0.6  # the least score of a corrected sentence, whatever the threshold
UNLIKELY = -8.0  # the log-probability of an answer that was not among them
NAMED = 8.0  # what a candidate loses, in the same units, if the sentence names it already


class Doubt(NamedTuple):
    caption: str
    sentence: Sentence
    claim: Claim


class Corrector:
    """It takes all the doubts about one photo together, since a few long calls of a verifier are quicker than many."""

    def __init__(self, views: Views, weights: Weights, tagger: str) -> None:
        self.views, self.weights, self.tagger = views, unmatched(weights), tagger  # a matcher needs a whole caption

    def correct(self, doubts: Sequence[Doubt], threshold: float) -> dict[Doubt, str]:
        """Words for a claim's place with which its sentence passes, and still parses as it did."""
        candidates, found = self.candidates(doubts), dict[Doubt, str]()
        for place in range(TRIED):
            tried = {doubt: own[place] for doubt, own in candidates.items() if own[place:] and doubt not in found}
            changed = [self._changed(doubt, words) for doubt, words in tried.items()]
            for doubt, judged in zip(tried, judge(changed, self.views.log_odds, self.weights), strict=True):
                if (caption_score(judged) or 0) >= max(threshold, VERIFIED):
                    found[doubt] = tried[doubt]
        return found

    def candidates(self, doubts: Sequence[Doubt]) -> dict[Doubt, list[str]]:
        """The best first. One word seldom mends a relation, a negation or writing, and any thing would do for a tag."""
        in_prose = (doubt for doubt in doubts if doubt.sentence.style == "sentence")
        things = self._things([doubt for doubt in in_prose if doubt.claim.kind == "object"])
        return {
            doubt: [words for words in things.get(doubt) or self._chosen(doubt) if _can_replace(doubt, words)]
            for doubt in doubts
        }

    def _changed(self, doubt: Doubt, words: str) -> list[Sentence]:
        """The sentence with these words, unless it then parses otherwise."""
        (parsed,) = parse([with_words(doubt.caption, doubt.claim, words)], self.tagger)
        start, kinds = doubt.sentence.span[0], _kinds(doubt.sentence)
        return [sentence for sentence in parsed if sentence.span[0] == start and _kinds(sentence) == kinds]

    def _chosen(self, doubt: Doubt) -> list[str]:
        """The colour or the number that the verifier names."""
        _, sentence, claim = doubt
        if claim.thing and (colour := claimed_colour(claim)):
            siblings = {colour_of(other.predicate) for other in sentence.judged if other.thing == claim.thing}
            siblings.add(colour)
            return [word for word in [self._best(what_colour(claim.thing))] if colour_of(word) not in siblings]
        if claim.thing and claim.kind == "count" and claim.thing.plural and " " not in claim.predicate:
            number = self._best(how_many(claim.thing))  # "one" would need another noun and verb
            return [NUMBERS[int(number)]] if number in ("2", "3", "4", "5") else []
        return []

    def _best(self, question: Question) -> str:
        return question.answers[int(self.views.verifier.choose([question])[0].argmax())]

    def _things(self, doubts: Sequence[Doubt]) -> dict[Doubt, list[str]]:
        """A good one answers each "what?", is there, and is not in the sentence yet."""
        asked = {each: list(open_questions(each.sentence, each.claim.thing)) for each in doubts if each.claim.thing}
        questions = list(dict.fromkeys(question for own in asked.values() for question in own))
        answers = dict(zip(questions, self.views.verifier.answer(questions, ANSWERS), strict=True)) if asked else {}
        names = _nouns(list(_support(answers.values())), self.tagger)
        probes = {name: Probe(Question(f"is there {indefinite(name)}?")) for name in names}
        there = self.views.log_odds(probes.values())

        def ranked(doubt: Doubt) -> list[str]:
            objects = (claim.text for claim in doubt.sentence.judged if claim.kind == "object")
            named = {singular(text).rpartition(" ")[2] for text in objects}
            merits = {
                name: support + there[probes[name]] - NAMED * (name in named)
                for name, support in _support(answers[question] for question in asked[doubt]).items()
                if name in probes and name != singular(doubt.claim.text)
            }
            return sorted(merits, key=lambda name: -merits[name])

        return {doubt: ranked(doubt) for doubt in asked}


def _support(answers: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """For each answer of one or two words, in the singular: how likely it was, summed over the questions."""
    support: dict[str, float] = defaultdict(float)
    for own in answers:
        for name, chance in {singular(text): own[text] for text in sorted(own, key=own.__getitem__)}.items():
            if re.fullmatch(r"(?!no )[a-z]{2,}( [a-z]{2,})?", name):
                support[name] += max(chance - UNLIKELY, 0)
    return support


def _can_replace(doubt: Doubt, words: str) -> bool:
    caption, _, claim = doubt
    return fits(caption, claim, words) and inflected_for(caption, claim, words) != caption[slice(*claim.span)]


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
