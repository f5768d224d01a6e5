"""Questions about a word's place in spaCy's dependency tree."""

from typing import Any

from fieldmark.text.claims.words import WORDS, among, colour_of, is_abstract, is_size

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
    if _ends_listed_phrase(word):
        return True
    if word.dep_ in ("compound", "amod", "nmod", "npadvmod", "nummod") and word.head.i > word.i:
        return False
    if _is_colour_as_subject(word) or any(map(_is_colour_as_subject, word.lefts)):
        return word.dep_ != "nsubj"
    if is_colour(word):
        return False
    after_article = any(child.lower_ in ("a", "an", "the") for child in children(word, "det"))
    mistagged = (after_article and word.pos_ in ("ADJ", "VERB") and not among(word, "opinions")) or _is_second_noun(
        word
    )
    return any(letter.isalpha() for letter in word.text) and (word.pos_ in ("NOUN", "PROPN") or mistagged)


def _ends_listed_phrase(word: Token) -> bool:
    """In "a white breast, grey back and red eyes", the parser may have the breast and the back describe the eyes."""
    if not 0 < word.i < len(word.doc) - 1 or colour_of(word.lower_) or not colour_of(word.nbor(-1).lower_):
        return False
    is_last = word.nbor().lower_ in (",", "and") or colour_of(word.nbor().lower_) is not None
    return is_last and (word.pos_ == "NOUN" or word.lower_ in WORDS["places"])


def is_colour(word: Token) -> bool:
    """Whatever the tagger says of the `grey` in "black and grey". But an orange is a thing, and so is cream."""
    if not among(word, "coloured_things") or word.pos_ not in ("NOUN", "PROPN"):
        return colour_of(word.lower_) is not None
    beside = [*word.conjuncts, *([word.head.head] if word.head.lower_ == "with" else [])]
    return not children(word, "det") and any(colour_of(other.lower_) for other in beside)


def further_colours(word: Token) -> list[Token]:
    """The `white` of "grey with white"."""
    added = [each for link in children(word, "prep") if link.lower_ == "with" for each in children(link, "pobj")]
    return [each for each in with_conjuncts(added) if is_colour(word) and is_colour(each)]


def _is_colour_as_subject(word: Token) -> bool:
    """The parser reads "a red rose" as a red that rose."""
    return is_colour(word) and word.dep_ == "nsubj" and word.head.i == word.i + 1 and word.head.pos_ == "VERB"


def _is_second_noun(word: Token) -> bool:
    """The parser reads "using a knife and fork" as using and forking."""
    is_bare = word.tag_ == "VB" and word.dep_ == "conj" and word.head.tag_ in ("VBG", "VBZ") and word.i > 1
    return is_bare and word.nbor(-2).pos_ == "NOUN" and not children(word, "dobj", "aux", *SUBJECTS)


def is_verb(word: Token) -> bool:
    is_tagged = word.pos_ in ("VERB", "AUX") and word.dep_ not in ("aux", "auxpass", "amod", "compound")
    return is_tagged and not is_noun(word) and not is_colour(word)


def is_name(noun: Token) -> bool:
    """Nobody can see that a place is Paris. "A Frisbee" is no name."""
    capital = noun.pos_ == "PROPN" and noun.text[0].isupper() and not noun.is_sent_start
    return capital and not children(noun, "det", "poss", "nummod", "amod")


def is_picture(noun: Token) -> bool:
    """The photo itself, and not one that hangs on a wall in it or is being taken."""
    is_this = any(word.lower_ in ("the", "this") for word in children(noun, "det"))
    is_bare = noun.tag_ == "NN" and not children(noun, "det", "poss")  # "enlarge image"
    return among(noun, "pictures") and (is_this or is_bare or noun.dep_ not in ("dobj", "pobj", "conj"))


def main_noun(words: list[Token]) -> Token | None:
    """What a caption is of: its first noun that is not the picture, a place in it, or a measure of the next."""
    nouns = (word for word in words if is_noun(word) and word.dep_ != "poss" and meant(word) == word)
    return next((noun for noun in nouns if not among(noun, "pictures", "places")), None)


def is_visible(noun: Token) -> bool:
    is_unseen = noun.dep_ == "pobj" and noun.head.lower_ in ("for", "like", "during")  # "waiting for a bus"
    is_for_whom = noun.dep_ == "poss" and noun.tag_ in ("NNS", "NNPS") and not children(noun, "nummod")  # "kids' shoes"
    return is_concrete(noun) and not (is_unseen or is_for_whom or _took_the_photo(noun))


def _took_the_photo(noun: Token) -> bool:
    """As in "smiling at the camera"."""
    is_faced = noun.head.lemma_ in ("at", "to", "toward", "towards", "into", "from", "face")
    return noun.lower_ == "camera" and is_faced and [word.lower_ for word in noun.lefts] == ["the"]


def is_concrete(noun: Token) -> bool:
    is_idea = (is_abstract(noun) and not is_part(noun)) or is_size(noun.lower_)
    is_entity = noun.i > 0 and noun.nbor(-1).text_with_ws == "&"  # HTML's
    return is_noun(noun) and not (is_idea or is_entity or is_picture(noun) or is_name(noun))


def is_part(noun: Token) -> bool:
    """A word of place names a thing when it has a colour: "a yellow centre", "a black back"."""
    return among(noun, "places") and any(map(is_colour, modifiers(noun)))


def modifiers(noun: Token) -> list[Token]:
    """The words that describe it, but none from before another thing in the same list."""
    found = with_conjuncts(children(noun, "amod", "nmod", "compound", "nsubj"))
    if _ends_listed_phrase(noun) and noun.nbor(-1) not in found:
        found.append(noun.nbor(-1))
    found += [inner for word in found for inner in word.lefts if is_own_adjective(inner)]
    start = max((word.i for word in noun.doc[noun.left_edge.i : noun.i] if _ends_listed_phrase(word)), default=-1)
    return [word for word in found if word.i > start]


def is_own_adjective(word: Token) -> bool:
    """A "short orange beak" is short and orange, but a "pale orange" one is not pale."""
    is_hyphenated = word.i + 1 < len(word.doc) and word.nbor().text == "-"
    return word.tag_ == "JJ" and is_colour(word.head) and not (among(word, "shades") or is_hyphenated)


def is_misread_verb(noun: Token) -> bool:
    """The tagger takes "a man waves" and "a bucket standing" for names of things."""
    if not any(word.i + 1 == noun.i and word.pos_ == "NOUN" for word in noun.lefts):
        return False
    is_one = any(word.lower_ in ("a", "an") for word in children(noun, "det"))
    return (is_one and noun.tag_ == "NNS") or (noun.lower_.endswith("ing") and not among(noun, "ing_nouns"))


def preposition(word: Token) -> list[Token]:
    """Its words. The parser may hang the `next` of "next to" anywhere."""
    return [word.nbor(-1), word] if word.i and (word.nbor(-1).lower_, word.lower_) == ("next", "to") else [word]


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
    if verb.dep_ == "conj" and verb.head.dep_ == "relcl" and (verb.tag_, verb.head.tag_) == ("VBZ", "VBP"):
        main = next(filter(is_verb, verb.head.ancestors), None)  # "it has wings that are black and has a bill"
        return subject_of(verb.head if main is None else main)
    if is_verb(verb.head):
        subject = subject_of(verb.head)
        shown = children(verb.head, "dobj")
        return shown[0] if shown and subject is not None and among(subject, "pictures") else subject
    if verb.head.pos_ in ("ADP", "ADJ", "SCONJ") and not is_noun(verb.head):
        return subject_of(verb.head)
    return _doer(verb.head) if verb.tag_ == "VBG" else verb.head


def owner_of(noun: Token) -> Token | None:
    """The `bird` of "the bird has a beak" and of "a bird with a head with a crown", for any of its parts."""
    first = noun
    while first.dep_ in ("conj", "appos", "nmod", "compound", "amod"):
        first = first.head
    if first.dep_ == "pobj" and first.head.lower_ == "with":
        holder = first.head.head
        if holder.dep_ == "acomp" or is_colour(holder) or holder.lemma_ in ("be", "have"):
            holder = subject_of(holder)
    elif first.dep_ == "dobj" and first.head.lemma_ == "have":
        holder = subject_of(first.head)
    else:
        return None
    if holder is None or holder.i >= noun.i or not is_noun(holder):
        return None
    return owner_of(holder) or holder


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
