"""Questions about a word's place in spaCy's dependency tree."""

from typing import Any

from datamodules.claims.words import among, colour_of, is_abstract

Token = Any  # spaCy's

NOBODY = ("nobody", "noone")
SUBJECTS = ("nsubj", "nsubjpass")


def children(word: Token, *roles: str) -> list[Token]:
    return [child for child in word.children if child.dep_ in roles]


def with_conjuncts(words: list[Token]) -> list[Token]:
    """`a hat` and `a scarf`, for the `hat` of "a hat and a scarf"."""
    return [each for word in words for each in (word, *with_conjuncts(children(word, "conj")))]


def is_noun(word: Token) -> bool:
    """Whether it heads a noun phrase. The tagger often takes the last word of one for an adjective or a verb."""
    if word.dep_ in ("compound", "amod", "nmod", "npadvmod") and word.head.i > word.i:
        return False
    if _is_colour_as_subject(word) or any(map(_is_colour_as_subject, word.lefts)):
        return word.dep_ != "nsubj"
    after_article = any(child.lower_ in ("a", "an", "the") for child in children(word, "det"))
    mistagged = after_article and word.pos_ in ("ADJ", "VERB") and not among(word, "opinions")
    return any(letter.isalpha() for letter in word.text) and (word.pos_ in ("NOUN", "PROPN") or mistagged)


def _is_colour_as_subject(word: Token) -> bool:
    """The parser reads "a red rose" as a red that rose. An orange is a thing."""
    is_colour = word.lower_ != "orange" and colour_of(word.lower_) is not None
    return is_colour and word.dep_ == "nsubj" and word.head.i == word.i + 1 and word.head.pos_ == "VERB"


def is_verb(word: Token) -> bool:
    return (
        word.pos_ in ("VERB", "AUX") and word.dep_ not in ("aux", "auxpass", "amod", "compound") and not is_noun(word)
    )


def is_name(noun: Token) -> bool:
    """Nobody can see that a place is Paris. "A Frisbee" is no name."""
    capital = noun.pos_ == "PROPN" and noun.text[0].isupper() and not noun.is_sent_start
    return capital and not children(noun, "det", "poss", "nummod", "amod")


def is_picture(noun: Token) -> bool:
    """The photo itself, and not one that hangs on a wall in it or is being taken."""
    is_this = any(word.lower_ in ("the", "this") for word in children(noun, "det"))
    return among(noun, "pictures") and (is_this or noun.dep_ not in ("dobj", "pobj", "conj"))


def is_visible(noun: Token) -> bool:
    is_unseen = noun.dep_ == "pobj" and noun.head.lower_ in ("for", "like", "during")  # "waiting for a bus"
    return is_noun(noun) and not (is_unseen or is_abstract(noun) or is_picture(noun) or is_name(noun))


def is_misread_verb(noun: Token) -> bool:
    """The tagger takes "a man waves" and "a bucket standing" for names of things."""
    if not any(word.i + 1 == noun.i and word.pos_ == "NOUN" for word in noun.lefts):
        return False
    is_one = any(word.lower_ in ("a", "an") for word in children(noun, "det"))
    return (is_one and noun.tag_ == "NNS") or (noun.lower_.endswith("ing") and not among(noun, "ing_nouns"))


def after_of(word: Token) -> Token | None:
    return next((noun for of in children(word, "prep") if of.lower_ == "of" for noun in children(of, "pobj")), None)


def meant(noun: Token) -> Token:
    """The `people` of "a photo of a group of people", or of "one of the people"."""
    stands_in = among(noun, "groups", "measures", "places") or is_picture(noun) or not is_noun(noun)
    return meant(inner) if stands_in and (inner := after_of(noun)) is not None else noun


def outer(noun: Token) -> Token | None:
    """The `group` of "a group of people", for `people`."""
    return noun.head.head if noun.dep_ == "pobj" and noun.head.lower_ == "of" else None


def is_denied(noun: Token) -> bool:
    """As in "no cars", "without a hat or a scarf" and "not a cloud"."""
    if noun.lower_ in (*NOBODY, "none") or any(
        child.lower_ in ("no", "neither", "zero", "not") for child in noun.lefts
    ):
        return True
    if noun.dep_ == "conj":
        has_own_article = children(noun, "det", "nummod") and noun.head.dep_ != "pobj"
        alternative = any(word.lower_ in ("or", "nor") for word in children(noun.head, "cc"))
        return is_denied(noun.head) and (alternative or not (has_own_article or children(noun, "det", "nummod")))
    if (whole := outer(noun)) is not None and meant(whole) == noun:
        return is_denied(whole)
    if noun.dep_ == "attr" and children(noun.head, "expl"):
        return is_negated(noun.head)
    return noun.dep_ == "pobj" and noun.head.lower_ == "without"


def is_negated(verb: Token) -> bool:
    inherits = verb.dep_ == "xcomp" and is_negated(verb.head)
    return inherits or bool(children(verb, "neg"))


def subject_of(verb: Token) -> Token | None:
    """Who does it, even where the verb has no subject of its own: "a man holding a bat and smiling"."""
    own = children(verb, *SUBJECTS)
    if own and not (verb.dep_ == "relcl" and own[0].tag_ in ("WDT", "WP")):
        return own[0]
    if verb.head == verb:
        return next(iter(children(verb, "attr")), None) if children(verb, "expl") else None
    if is_verb(verb.head):
        subject = subject_of(verb.head)
        shown = children(verb.head, "dobj")
        return shown[0] if shown and subject is not None and among(subject, "pictures") else subject
    if verb.head.pos_ in ("ADP", "ADJ", "SCONJ") and not is_noun(verb.head):
        return subject_of(verb.head)
    return _doer(verb.head) if verb.tag_ == "VBG" else verb.head


def _doer(noun: Token) -> Token:
    """In "a man in a red shirt riding a horse", the parser has the shirt ride."""
    first = noun
    while first.dep_ == "conj" and first.head.dep_ in ("pobj", "dobj", "conj"):
        first = first.head
    owner = first.head.head
    if first.dep_ == "pobj" and first.head.lower_ != "of" and is_visible(owner) and not children(owner, "acl"):
        return _doer(owner)
    if first.dep_ == "dobj" and first.head.lemma_ == "wear" and (wearer := subject_of(first.head)) is not None:
        return wearer
    return noun
