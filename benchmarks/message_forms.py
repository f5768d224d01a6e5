"""Tidy questions as customers would write them. The wordings are model-written, and dev and test have their own."""

import random
import re
from collections.abc import Sequence

from fieldmark.faq.entries import Entry

KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
GREETINGS = {
    "dev": [
        *("Hi team,\n\n", "Hello, ", "Dear Sir or Madam,\n\nI hope you are doing well. ", "Good morning! "),
        *("Hey guys, quick one. ", "Hi Maria,\nSorry for the late reply.\n", "hello there, my name is Tom Baker. "),
    ],
    "test": [
        *("Dear Support,\n\n", "Hiya - ", "Good evening,\n\nI trust that all is well with you.\n\n", "Morning all. "),
        *("To the help desk:\n", "Hi! Long-time user here. ", "Hello Raj,\n\nThanks for your note yesterday. "),
        "Hi, I wonder whether you could help me out. ",
    ],
}
SIGNATURES = {
    "dev": [
        *("\n\nThanks,\nJohn Smith", " Thank you!", "\n\nKind regards,\nPriya Nair\nAccounts, Acme Ltd\n020 7946 0000"),
        *(" Cheers, Dan", "\n\nI look forward to your reply.\n\nBest,\nLee\n\nSent from my iPhone", "\n- Olga"),
        " Any help is much appreciated. Have a great day",
    ],
    "test": [
        *(
            "\n\nYours faithfully,\nMs A. Okafor",
            " Many thanks in advance, Chen",
            " ta, bye",
            "\n\nJo Marsh\nHead of Sales",
        ),
        "\n\nHoping to hear back soon.\n\nWarm wishes,\nElena Rossi | Studio Rossi | www.example.com",
        *("\n\nRegards\nK. Patel\n\nGet Outlook for Android", " Really grateful for your time. All the best!"),
        "\n\nThank you kindly.\nSam\n\nThis message is private. If it is not meant for you, please destroy it.",
    ],
}
JOINS = {
    "dev": ["{a} Also, {b}", "{bare} and {b}", "{a} {B}"],
    "test": ["{a} And another thing: {b}", "{bare}, and also {b}", "{a}\n{B}", "{bare} and {b}", "{a} Second, {b}"],
}
REFUSALS = {
    "dev": ["Please don't {}", "I do not want to {}", "No need to {}", "I'm not trying to {}", "I never asked to {}"],
    "test": [
        *("Do NOT {}", "I dont wanna {} anymore", "I've decided not to {}", "I no longer wish to {}"),
        *("Hi, I'd rather not {}, thanks", "I have no intention to {}", "Whatever you do, don't {}"),
        "I am not looking to {}",
    ],
}
ASKING = re.compile(
    r"(?:i (?:want|need|would like|'d like) to|please|(?:can|could) you(?: please)?|how (?:do|can) i) "
    r"(?!know|be |have|help|tell|explain|let)([a-z' ]{8,50})[.?!]*",
    re.IGNORECASE,
)


def with_typos(text: str, rng: random.Random, count: int = 2) -> str:
    """In different words of four letters or more: one is dropped, doubled, swapped or hit beside its key."""
    words = list(re.finditer("[A-Za-z]{4,}", text))
    for word in sorted(rng.sample(words, min(count, len(words))), key=lambda word: -word.start()):
        at = rng.randrange(word.start(), word.end() - 1)
        keys = next(row for row in KEYBOARD if text[at].lower() in row)
        beside = keys[keys.index(text[at].lower()) - 1] if text[at].lower() != keys[0] else keys[1]
        pair = text[at : at + 2]
        text = text[:at] + rng.choice([pair[1], pair[0] + pair, pair[::-1], beside + pair[1]]) + text[at + 2 :]
    return text


def in_an_email(text: str, rng: random.Random, split: str) -> str:
    return rng.choice(GREETINGS[split]) + _closed(text) + rng.choice(SIGNATURES[split])


def together(first: str, second: str, rng: random.Random, split: str) -> str:
    second = second.strip()
    forms = {"a": _closed(first), "bare": first.strip().rstrip(".?!"), "b": second[0].lower() + second[1:], "B": second}
    return rng.choice(JOINS[split]).format(**forms)


def refusals(entries: Sequence[Entry], split: str) -> list[tuple[str, str]]:
    """Each plain request, declined in every wording, with the label that it must not get."""
    asked = [(found[1], entry.label) for entry in entries if (found := ASKING.fullmatch(entry.question.strip()))]
    return [(form.format(action), label) for action, label in asked for form in REFUSALS[split]]


def _closed(text: str) -> str:
    return text.strip() if text.strip()[-1] in ".?!" else text.strip() + "."
