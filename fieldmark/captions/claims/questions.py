"""What the verifiers are asked about each kind of claim. Each answer, as log-odds, is one feature of the claim."""

from collections.abc import Sequence, Set
from typing import Literal, NamedTuple

from torch import Tensor

from fieldmark.encoders.verifiers.protocol import COUNTS, Question
from fieldmark.text.claims.claim import Claim, Sentence, Thing
from fieldmark.text.claims.words import COLOURS, NEAR_COLOURS, colour_of
from fieldmark.text.english import indefinite, plural, singular

LIMIT = 12.0  # of log-odds; no answer is surer than this
COLOUR_WORDS = (*COLOURS, "silver", "tan", "beige", "gold")

Role = Literal["verifier", "grounder", "matcher"]


class Probe(NamedTuple):
    """A question, and the answers that speak for a claim. All others speak against it, unless they are `neutral`."""

    question: Question
    agreeing: tuple[str, ...] = ("yes",)
    neutral: tuple[str, ...] = ()
    role: Role = "verifier"

    def log_odds(self, log_probabilities: Tensor) -> float:
        answers = self.question.answers
        agreeing = [place for place, answer in enumerate(answers) if answer in self.agreeing]
        against = [place for place, answer in enumerate(answers) if answer not in self.agreeing + self.neutral]
        odds = log_probabilities[agreeing].logsumexp(dim=0) - log_probabilities[against].logsumexp(dim=0)
        return float(odds.clamp(-LIMIT, LIMIT))


class Inquiry(NamedTuple):
    """How one claim is looked into.

    Attributes:
        group: Claims of a group share their weights.
        probes: By name. Where a name has several, all must hold, so the feature is the least of their log-odds.
    """

    group: str
    probes: dict[str, list[Probe]]


def inquiries(caption: Sequence[Sentence]) -> list[list[Inquiry]]:
    """For each sentence: one for each judged claim, and then those about it as a whole, if it affirms anything.

    The matcher is asked once, about all that the caption affirms. That counts for the first such sentence.
    """
    found = [[inquiry(claim, sentence) for claim in sentence.judged] for sentence in caption]
    affirming = [(sentence, own) for sentence, own in zip(caption, found, strict=True) if sentence.gist]
    for sentence, own in affirming:
        probes = {"shown": [Probe(Question(f"does this picture show {sentence.gist}?"))]}
        if sentence.style == "sentence":
            probes["said"] = [Probe(Question(f"{sentence.gist}?"))]
        own.append(Inquiry(sentence.style, probes))
    if affirming:
        whole = Question(", ".join(sentence.gist for sentence, _ in affirming))
        affirming[0][1].append(Inquiry("caption", {"matched": [Probe(whole, role="matcher")]}))
    return found


def inquiry(claim: Claim, sentence: Sentence) -> Inquiry:
    assert claim.thing
    thing, said = claim.thing, claim.predicate
    if claim.kind == "object":
        probes = {"there": [is_there(claim)], "detected": [_detected(thing.name)]}
        if thing.owner:  # no photo of a bird shows a crown, though the bird has one
            return Inquiry("part", probes | {"had": [_has(thing.owner, thing.indefinite)]})
        return Inquiry("object", probes)
    if claim.kind == "negation":
        things = [_detected(denied.text) for denied in claim.denies if denied.kind == "object"]
        return Inquiry("negation", {"there": list(map(is_there, claim.denies)), "detected": things})
    if claim.kind == "count":
        agreeing = tuple(COUNTS[count] for count in claim.counts)
        counted = Probe(how_many(thing), agreeing, neutral=("0",))  # whether there is any is the object's claim
        probes = {"counted": [counted], "detected": [counted._replace(role="grounder")]}
        return Inquiry("several" if len(agreeing) > 3 else "count", probes)
    if claim.kind == "relation" and said.startswith("with ") and claim.others:
        return Inquiry("having", {"had": [_has(thing, said.removeprefix("with "))]})
    described = Probe(Question(f"{_be(thing)} the {thing.name} {said}?"))
    if claim.kind == "relation":
        return Inquiry("relation", {"described": [described]})
    if colour := claimed_colour(claim):
        others = {claimed_colour(other) for other in sentence.judged if other.thing == thing} - {None, colour}
        if not (thing.owner or others):
            return Inquiry("colour", {"described": [described], "named": [_named(thing, {colour})]})
        # Asked for a part's colour or one of several, a verifier often names a near one, or the dominant one.
        near = {each for pair in NEAR_COLOURS if colour in pair for each in pair}
        present = Probe(Question(f"is there any {colour} on the {thing.name}?"))
        return Inquiry("marking", {"named": [_named(thing, {colour, *near}, others)], "present": [present]})
    return Inquiry("attribute", {"there": [is_there(claim)]})


def is_there(claim: Claim) -> Probe:
    """An object, an attribute or a relation as "is there a ...?"."""
    assert claim.thing
    phrase = claim.thing.indefinite
    if claim.kind == "attribute":
        phrase = claim.text if claim.thing.plural else indefinite(claim.text)
    elif claim.kind == "relation":
        phrase = f"{phrase} {claim.predicate}"
    return Probe(Question(f"{_be(claim.thing)} there {phrase}?"))


def how_many(thing: Thing) -> Question:
    return Question(f"how many {plural(thing.name)} are there?", COUNTS, singular(thing.name))


def what_colour(thing: Thing) -> Question:
    return Question(f"what color {_be(thing)} the {thing.name}?", COLOUR_WORDS)


def _named(thing: Thing, colours: Set[str], allowed: Set[str | None] = frozenset()) -> Probe:
    """The verifier should name one of `colours`. The `allowed` ones are neutral, if any colour is left to object."""
    agreeing = tuple(word for word in COLOUR_WORDS if colour_of(word) in colours)
    neutral = tuple(word for word in COLOUR_WORDS if colour_of(word) in allowed and word not in agreeing)
    return Probe(what_colour(thing), agreeing, neutral if len(agreeing + neutral) < len(COLOUR_WORDS) else ())


def _has(owner: Thing, what: str) -> Probe:
    return Probe(Question(f"{'do' if owner.plural else 'does'} the {owner.name} have {what}?"))


def _detected(name: str) -> Probe:
    return Probe(Question(f"is there {indefinite(singular(name))}?", thing=singular(name)), role="grounder")


def claimed_colour(claim: Claim) -> str | None:
    return colour_of(claim.predicate.rpartition(" ")[2]) if claim.kind == "attribute" else None


def _be(thing: Thing) -> str:
    return "are" if thing.plural else "is"
