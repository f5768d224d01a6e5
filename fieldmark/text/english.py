"""Plurals and articles, for writing and mending sentences.

inflect is not used: it takes seconds to import, and makes "bu" of "bus", "iri" of "iris" and "abdoman" of "abdomen".
"""

import re
from collections.abc import Sequence

# A final s marks a plural, except in -ss, -us and -is, and in these, whose plurals end in -es.
SINGULARS_IN_S = (
    *("canvas", "atlas", "gas", "alias", "bias", "pancreas", "christmas", "thermos", "cosmos", "rhinoceros", "lens"),
    *("bus", "minibus", "circus", "campus", "virus", "walrus", "octopus", "hippopotamus", "platypus", "lotus"),
    *("crocus", "hibiscus", "iris", "ibis", "mantis", "trellis"),
)
IRREGULAR = {
    **{word: f"{word}es" for word in SINGULARS_IN_S},
    **{"man": "men", "woman": "women", "child": "children", "person": "people", "foot": "feet", "tooth": "teeth"},
    **{"mouse": "mice", "goose": "geese", "ox": "oxen", "cactus": "cacti", "tarsus": "tarsi", "antenna": "antennae"},
    **{word: f"{word}es" for word in ("tomato", "potato", "mango", "hero", "volcano", "torpedo", "mosquito")},
    **{f"{stem}f": f"{stem}ves" for stem in ("lea", "cal", "wol", "shel", "bookshel", "loa", "scar", "hoo", "hal")},
    **{"knife": "knives", "wife": "wives"},
}
SINGULAR = {many: one for one, many in IRREGULAR.items()}
UNCHANGING = frozenset({"sheep", "deer", "fish", "moose", "bison", "aircraft", "species", "series"})
ONLY_PLURAL = frozenset(
    {"scissors", "pants", "jeans", "shorts", "trousers", "sunglasses", "goggles", "cattle", "clothes", "binoculars"}
    | {"pajamas", "pyjamas", "pliers", "tongs", "tweezers"}
)
UNCOUNTED = frozenset(
    {"plumage", "fur", "hair", "skin", "foliage", "bark", "broccoli", "rice", "bread", "pasta", "water", "milk"}
    | {"grass", "snow", "sand", "luggage", "furniture", "food", "meat", "cheese", "lettuce", "soup", "juice", "corn"}
)
ENDING_IN_IE = ("necktie", "cookie", "movie", "brownie", "hoodie", "smoothie", "veggie", "selfie")
SINGULAR_ENDING = re.compile(r"(ss|us|(?<!sk|ax)is)$")  # but skis and taxis are plurals
VOWEL_SOUND = re.compile(r"(?!eu|ewe|uni[^nm]|u[bcfklrst][aeiou]|one\b)[aeiou]|hour|honest|heir|(suv|rv)\b")


def singular(noun: str) -> str:
    *before, word = noun.split(" ")
    if word in SINGULAR:
        word = SINGULAR[word]
    elif word in IRREGULAR or word in ONLY_PLURAL or word in UNCHANGING or SINGULAR_ENDING.search(word):
        pass
    elif word.endswith("ies") and not word[:-1].endswith(ENDING_IN_IE) and len(word) > 4:
        word = f"{word[:-3]}y"
    else:
        word = re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|s$", "", word, count=1)
    return " ".join([*before, word])


def plural(noun: str) -> str:
    *before, word = noun.split(" ")
    if word in IRREGULAR:
        word = IRREGULAR[word]
    elif not is_plural(word) and word not in UNCHANGING | UNCOUNTED:
        word = re.sub(r"(?<=[^aeiou])y$", "ie", word)
        word += "es" if word.endswith(("s", "x", "ch", "sh")) else "s"
    return " ".join([*before, word])


def is_plural(noun: str) -> bool:
    return noun.rpartition(" ")[2] in ONLY_PLURAL or singular(noun) != noun


def article(words: str) -> str:
    return "an" if VOWEL_SOUND.match(words.lower()) else "a"


def indefinite(phrase: str) -> str:
    """`an orange beak`, but `black wings` and `brown plumage`."""
    return phrase if is_plural(phrase) or phrase.rpartition(" ")[2] in UNCOUNTED else f"{article(phrase)} {phrase}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
