"""What should stand in a doubted claim's place. The verifier proposes it in its own words, then verifies it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fieldmark.captions.claims.questions import Probe, how_many, what_colour
from fieldmark.captions.claims.scorer import Weights, judge
from fieldmark.captions.claims.verifiers import Views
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
