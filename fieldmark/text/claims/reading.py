"""One parsed sentence, read as claims."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fieldmark.text.claims import tree, unseen
from fieldmark.text.claims.claim import MANY, Claim, Sentence, Span, Thing
from fieldmark.text.claims.tree import Token, children, is_noun, is_verb, is_visible, meant, with_conjuncts
from fieldmark.text.claims.words import WORDS, among, colour_of, gerund, is_size, number_of
from fieldmark.text.english import UNCHANGING, indefinite, is_plural
from fieldmark.text.language import unquoted

PERSONS = {"he": "man", "she": "woman", "someone": "person", "somebody": "person", "nobody": "person"}
LOOSE_ENDS = re.compile(r"^(\W|and\b|but\b|that\b|to \w+)+|(\W|\b(and|or|but|with|while|as|is|are))+$")


@dataclass
class Context:
    """What a caption's earlier sentences have said."""

    topic: Thing | None = None  # what an "it" or a "they" stands for
    has_subject: bool = False
    is_chart: bool = False


class Reading:
    """`words` start `offset` characters into the caption. Reading them updates the `context`."""

    def __init__(self, words: Any, caption: str, offset: int, context: Context) -> None:
        self.words, self.caption, self.offset, self.context = words, caption, offset, context
        self.quotes = list(unseen.quotes(words))
        self.guesses = list(unseen.guesses(words, self.quotes))
        quoted = {word for quote in self.quotes for word in (*unseen.lead_in(quote), *quote)}
        self.subject = None if context.has_subject else tree.main_noun([word for word in words if word not in quoted])
        is_chart = self.subject is not None and among(self.subject, "charts")
        self.charted = list(words) if context.is_chart else unseen.charted(self.subject, words) if is_chart else []
        self.charted = [] if quoted.issuperset(self.charted) else self.charted
        self.guessed = quoted.union(self.charted, *self.guesses)
        context.has_subject |= self.subject is not None
        context.is_chart |= is_chart

    def sentence(self) -> Sentence:
        claims = [Claim("relation", self._text(guess), self._span(guess)) for guess in self.guesses]
        if self.charted:
            claims.append(Claim("relation", self._text(self.charted), self._span(self.charted), is_main=True))
        for quote in self.quotes:
            text, is_writing = self._text(quote), unseen.is_writing(quote)
            claims.append(Claim("writing", text, self._span(quote), predicate=unquoted(text), is_main=is_writing))
        for word in self.words:
            if word in self.guessed:
                continue
            if is_noun(word) or word.lower_ in tree.NOBODY:
                claims += self._of_noun(word)
            elif is_verb(word):
                claims += self._of_verb(word)
        subjects = (self._thing(word) for word in self.words if word.dep_ in ("ROOT", *tree.SUBJECTS, "dobj"))
        self.context.topic = next(filter(None, subjects), self.context.topic)
        claims = sorted(dict.fromkeys(claims), key=lambda claim: claim.span)
        start, end = self._span([word for word in self.words if not word.is_space])
        gist = self._gist() if any(claim.thing and not claim.denies for claim in claims) else ""
        return Sentence(self.caption[start:end], (start, end), gist, tuple(claims))

    def _of_noun(self, noun: Token) -> Iterator[Claim]:
        """That it is there, what it is like, how many there are, and where."""
        thing = self._thing(noun)
        if thing is None:
            if meant(noun) == noun:
                phrase = self._phrase(noun)
                yield Claim("object", self._text(phrase), self._span(phrase), is_main=noun == self.subject)
            return
        if meant(noun) != noun:
            yield from self._placed(thing, noun, [])
            return
        there = Claim("object", thing.name, self._span(self._name(noun)), thing, is_main=noun == self.subject)
        attributes = list(self._attributes(thing, tree.modifiers(noun), self._name(noun)))
        if tree.is_denied(noun):
            yield self._absence(noun, there, [claim for claim in attributes if claim.thing])
        elif not self._only_supposed(noun):
            yield there
            yield from attributes
            yield from self._counts(noun, thing)
            yield from self._placed(thing, noun, [])

    def _absence(self, noun: Token, there: Claim, attributes: Sequence[Claim]) -> Claim:
        """It denies only all its parts at once: "no red cars" is true of a street of blue ones."""
        assert there.thing
        denied, owner = [there, *attributes], None
        if noun.dep_ == "pobj" and noun.head.lower_ in ("with", "without"):
            owner = noun.head.head if not is_verb(noun.head.head) else tree.subject_of(noun.head.head)
        elif noun.dep_ == "dobj" and noun.head.lemma_ in ("have", "wear", "hold", "carry"):
            owner = tree.subject_of(noun.head)
        if owner is not None and (whose := self._thing(owner)):
            denied.append(self._relation(whose, f"with {there.thing.indefinite}", [noun], [there.thing]))
        whole = tree.outer(noun) or noun  # "none of the people"
        if whole.dep_ in (*tree.SUBJECTS, "ROOT", "attr"):
            verb = [whole.head] if whole.dep_ in tree.SUBJECTS else children(noun, "acl")
            denied += [claim for word in verb for claim in self._affirmed(word, there.thing) if claim.thing]
            denied += self._placed(there.thing, noun, [])
        described = " ".join([*(claim.predicate for claim in attributes), there.text])
        marked = [*self._phrase(noun), *([noun.head] if noun.head.lower_ == "without" else [])]
        return Claim("negation", f"no {described}", self._span(marked), there.thing, denies=tuple(denied))

    def _attributes(self, thing: Thing, modifiers: list[Token], name: Sequence[Token] = ()) -> Iterator[Claim]:
        for word in [*modifiers, *(colour for each in modifiers for colour in tree.further_colours(each))]:
            if word in name or word in self.guessed or among(word, "several", "single") or not word.is_alpha:
                continue
            if word.dep_ == "conj" and (
                is_verb(word) or children(word, "det") or (name and is_visible(word) and word.n_lefts)
            ):
                continue
            if among(word, "shades") and word.i + 1 < len(word.doc) and colour_of(word.nbor().lower_):
                continue
            inner = [left for left in word.lefts if left.dep_ in ("advmod", "npadvmod", "amod", "compound", "nummod")]
            words = [*[left for left in inner if not tree.is_own_adjective(left)][:1], word]
            said = self._text(words).lower()
            is_unseen = among(word, "opinions", "styles") or any(is_size(each.lower_) for each in words)
            seen = None if is_unseen else thing
            yield Claim("attribute", f"{said} {thing.name}", self._span(words), seen, said)

    def _counts(self, noun: Token, thing: Thing) -> Iterator[Claim]:
        for word in noun.lefts:
            words, counts = [*word.lefts, word], range(0)
            number, before = number_of(self._text(words).lower()), {left.lower_ for left in word.subtree}
            if word.dep_ == "nummod" and number and (number > 1) == thing.plural:
                if before & {"least", "over", "more"}:
                    counts = range(number, number + MANY)
                elif number > 1 or word.n_lefts or noun == self.subject:  # "a team, with one player" counts no players
                    slack = 1 if number > 4 or before & {"about", "around"} else 0
                    counts = range(number - slack, number + slack + 1)
            elif among(word, "single") and not thing.plural:
                counts = range(1, 2)
            elif among(word, "several") and thing.plural:
                counts = range(2, 99)
            if counts:
                yield self._count(thing, words, counts)
        if (group := tree.outer(noun)) is not None and among(group, "groups") and thing.plural:
            yield self._count(thing, [*children(group, "det"), group, noun.head], range(2, 99))

    def _count(self, thing: Thing, words: Sequence[Token], counts: range) -> Claim:
        said, capped = self._text(words).lower(), tuple(sorted({min(count, MANY) for count in counts}))
        is_beyond = counts.start >= MANY  # the verifier can then only say that there are many
        return Claim("count", f"{said} {thing.name}", self._span(words), thing, said, counts=capped, is_main=is_beyond)

    def _of_verb(self, verb: Token) -> Iterator[Claim]:
        subject = tree.subject_of(verb)
        if subject is None or tree.is_denied(subject) or not (thing := self._thing(subject, pronouns=True)):
            return
        for claim in self._affirmed(verb, thing):
            if claim.thing and tree.is_negated(verb):
                named = tuple(Claim("object", other.name, other.span, other) for other in claim.others)
                span = self._span([*children(verb, "neg"), verb])
                yield Claim("negation", f"{thing.name} not {claim.predicate}", span, thing, denies=(claim, *named))
                if claim.others:  # "not holding a cup in his hand" is one denial
                    return
            else:
                yield claim

    def _affirmed(self, verb: Token, thing: Thing) -> Iterator[Claim]:
        """What the verb says of its subject, if it is not negated."""
        colours = [word for word in children(verb, "attr", "conj") if tree.is_colour(word) and verb.lemma_ == "be"]
        yield from self._attributes(thing, with_conjuncts(children(verb, "acomp") + colours))
        if among(verb, "presenting"):
            yield from self._placed(thing, verb, [])
            return
        if among(verb, "mental"):
            if not children(verb, "xcomp", "acomp", "ccomp"):
                yield Claim("relation", f"{thing.name} {verb.lower_}", self._span([verb]))
            return
        particles = [word for word in verb.rights if _is_particle(word)]
        perfect = any(word.lemma_ == "have" for word in children(verb, "aux")) and not children(verb, "auxpass")
        is_participle = verb.tag_ in ("VBG", "VBN") and not perfect
        doing = "with" if verb.lemma_ == "have" else verb.lower_ if is_participle else gerund(verb.lemma_.lower())
        doing = " ".join([doing, *(word.lower_ for word in particles)])
        marked = [verb, *(word for word in particles if word.i == verb.i + 1)]
        objects = [word for word in with_conjuncts(children(verb, "dobj")) if not is_verb(word)]
        if not objects:
            yield from list(self._placed(thing, verb, [doing], marked)) or [self._relation(thing, doing, marked, [])]
        for place, noun in enumerate(objects):
            if other := self._object(noun):
                yield self._relation(thing, f"{doing} {other[0]}", marked, other[1])
                if place == 0:
                    yield from self._placed(thing, verb, [] if doing == "with" else [doing, other[0]])
            elif not tree.is_denied(noun):
                yield Claim("relation", f"{thing.name} {doing} {noun.lower_}", self._span(marked))

    def _placed(self, thing: Thing, head: Token, doing: Sequence[str], verb: Sequence[Token] = ()) -> Iterator[Claim]:
        """A relation for each preposition that hangs on `head`. The `verb` is marked with one that follows it."""
        direct = with_conjuncts(children(head, "prep", "agent", "prt"))
        paths = [tree.preposition(word) for word in direct if word.lower_ not in ("of", "without", "as")]
        leads = children(head, "advmod", "acomp", "amod") + direct  # "next to", "out of"
        paths += [[lead, word] for lead in leads if lead.i > head.i for word in children(lead, "prep")]
        for path in paths:
            for noun in with_conjuncts(children(path[-1], "pobj")):
                if noun in tree.further_colours(path[0]) or {*path, noun} & self.guessed:
                    continue
                if other := self._object(noun):
                    is_had = path[-1].lower_ == "with" and (path[0].dep_ == "acomp" or tree.is_colour(path[0]))
                    where = "with" if is_had else " ".join(word.lower_ for word in path)  # not "small with a beak"
                    marked = [*verb, *path] if verb and verb[-1].i + 1 == path[0].i else path
                    yield self._relation(thing, " ".join([*doing, where, other[0]]), marked, other[1])

    def _relation(self, thing: Thing, predicate: str, marked: Sequence[Token], others: Sequence[Thing]) -> Claim:
        return Claim("relation", f"{thing.name} {predicate}", self._span(marked), thing, predicate, tuple(others))

    def _object(self, noun: Token) -> tuple[str, list[Thing]] | None:
        """How a relation names its other end, and the thing there. None if that cannot be seen."""
        if noun in self.guessed or is_verb(noun) or tree.is_denied(noun):
            return None
        if noun.lower_ == "other" and noun.nbor(-1 if noun.i else 0).lower_ == "each":
            return "each other", []
        if noun.tag_ == "PRP" or (colour_of(noun.lower_) and not children(noun, "det") and noun.dep_ == "pobj"):
            return noun.lower_, []
        if not (thing := self._thing(noun)):
            return None
        owner = [word.lower_ for word in meant(noun).lefts if word.tag_ == "PRP$" or word.lower_ == "the"]
        named = f"{owner[0]} {thing.name}" if owner else thing.indefinite
        if among(noun, "places") and meant(noun) != noun:
            named = " ".join([*(word.lower_ for word in children(noun, "det")), noun.lower_, "of", named])
        return named, [thing]

    def _thing(self, word: Token, pronouns: bool = False) -> Thing | None:
        noun = meant(word)
        if noun.lower_ in tree.NOBODY or (noun.lower_ == "one" and tree.is_denied(noun)):
            return Thing("person", "a person", False, self._span([noun]))
        if pronouns and noun.lower_ in PERSONS:
            return Thing(PERSONS[noun.lower_], f"a {PERSONS[noun.lower_]}", False, self._span([noun]))
        topic = self.context.topic
        if pronouns and noun.lower_ in ("it", "they") and topic and topic.plural == (noun.lower_ == "they"):
            return topic._replace(span=self._span([noun]))
        if not is_visible(noun):
            return None
        words = self._name(noun)
        name, plural = self._text(words).lower(), words[-1].tag_ in ("NNS", "NNPS")
        plural |= is_plural(name) and not children(noun, "det") and words[-1].pos_ == "NOUN"  # it tags "zoos" as one
        plural |= any((number_of(word.lower_) or 0) > 1 for word in noun.lefts) and noun.lower_ in UNCHANGING
        is_mass = not children(noun, "det", "poss", "nummod") and noun.dep_ in ("pobj", "dobj")
        owner = self._thing(holder) if (holder := tree.owner_of(noun)) is not None else None
        phrase = name if plural or is_mass else indefinite(name)
        return Thing(name, phrase, plural, self._span(self._phrase(noun)), owner)

    def _name(self, noun: Token) -> list[Token]:
        """The noun, with the nouns that are joined to it: `tennis racket`."""
        start = noun.i
        while start > self.words.start and _joins(noun.doc[start - 1], noun):
            start -= 1
        return list(noun.doc[start : noun.i + (start == noun.i or not tree.is_misread_verb(noun))])

    def _phrase(self, noun: Token) -> list[Token]:
        lefts = [word for word in noun.lefts if word.dep_ in ("det", "poss", "nummod", "amod", "nmod", "compound")]
        return [*([lefts[0].left_edge] if lefts else []), *self._name(noun)]

    def _only_supposed(self, noun: Token) -> bool:
        """Like the hat of "the man is not wearing a hat", which need not be there."""
        is_definite = any(word.lower_ == "the" or word.dep_ == "poss" for word in noun.lefts)
        verb = next((word for word in noun.ancestors if is_verb(word)), None)
        if is_definite or verb is None or noun.i < verb.i:
            return False
        return tree.is_negated(verb) or any(map(tree.is_denied, children(verb, *tree.SUBJECTS)))

    def _gist(self) -> str:
        dropped = set(self.guessed)
        for word in self.words:
            if is_verb(word) and tree.is_negated(word):
                start = min(each.i for each in [word, *children(word, "aux", "auxpass", "neg")])
                dropped.update(word.doc[start : word.right_edge.i + 1])
            elif word.dep_ in tree.SUBJECTS and tree.is_picture(word) and meant(word) == word:
                dropped.update([*word.subtree, word.head, *children(word.head, "aux", "advmod")])
            elif word.dep_ == "expl":
                dropped.update([word, word.head])
            elif (is_noun(word) or word.lower_ in tree.NOBODY) and tree.is_denied(word):
                dropped.update((word.head if word.dep_ in ("pobj", *tree.SUBJECTS) else word).subtree)
                dropped.update([word.head] if word.dep_ == "dobj" else [])
            elif word.dep_ in ("pobj", "dobj") and is_noun(word) and not any(map(tree.is_concrete, word.subtree)):
                is_aside = word.dep_ == "pobj" or word.head.dep_ in ("advcl", "conj")
                if is_aside and not among(word, "places") and not tree.is_name(word):
                    dropped.update(word.head.subtree if word.dep_ == "dobj" else [word.head, *word.subtree])
        text = "".join(word.text_with_ws for word in self.words if word not in dropped)
        return LOOSE_ENDS.sub("", " ".join(text.lower().split()))

    def _span(self, words: Iterable[Token]) -> Span:
        first, *_, last = sorted([*words] * 2, key=lambda word: word.i)
        return self.offset + first.idx, self.offset + last.idx + len(last)

    def _text(self, words: Iterable[Token]) -> str:
        start, end = self._span(words)
        return " ".join(self.caption[start:end].split())


def _joins(word: Token, noun: Token) -> bool:
    if word.text == "-":
        return not word.whitespace_ and word.i + 1 == noun.i
    if word.nbor().text == "-":
        return word.is_alpha
    if f"{word.lower_} {noun.lemma_.lower()}" in WORDS["compounds"]:
        return word.i + 1 == noun.i
    if colour_of(word.lower_) or is_size(word.lower_) or is_noun(word):
        return False
    is_modifier = word.dep_ in ("compound", "nmod", "amod") and noun.is_ancestor(word)
    return is_modifier and (word.dep_ == "compound" or word.pos_ in ("NOUN", "PROPN"))


def _is_particle(word: Token) -> bool:
    """The `up` of "looking up", but not that of "up a hill", or an adverb of manner."""
    directions = ("up", "down", "in", "out", "inside", "outside", "away", "back", "off", "over", "indoors", "outdoors")
    is_direction = word.dep_ == "advmod" and word.lower_ in directions and not children(word, "prep")
    return is_direction or (word.dep_ == "prt" and not children(word, "pobj"))
