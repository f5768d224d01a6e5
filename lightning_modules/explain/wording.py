"""Phrases to sentences."""

from datamodules.explain.chunker import Phrase, Phrases
from datamodules.text.english import article, indefinite, listed


def compose(phrases: Phrases, subject: str) -> str:
    """A sentence in the captions' own manner: `this is a red bird with a black face`."""
    itself = [phrase.text.removesuffix(f" {subject}") for phrase in phrases if _is_whole(phrase, subject)]
    parts = listed([indefinite(phrase.text) for phrase in phrases if not _is_whole(phrase, subject)])
    if not itself:
        return f"this {subject} has {parts}"
    return f"this is {indefinite(' '.join([*itself, subject]))}" + (f" with {parts}" if parts else "")


def because(name: str, reason: str, doubtful: bool) -> str:
    reason = (
        f"this is {reason}" if reason.startswith(("a ", "an ")) and not {"is", "has"} & {*reason.split()} else reason
    )
    return f"This {'might be' if doubtful else 'is'} {_one(name)}" + (f" because {reason}." if reason else ".")


def why_not(name: str, phrase: Phrase, subject: str) -> tuple[str, str]:
    """The paper's two forms: the denial, and the conditional."""
    denied, would = ("is not", "been") if _is_whole(phrase, subject) else ("does not have", "had")
    thing = indefinite(phrase.text)
    return (
        f"It is not {_one(name)} because it {denied} {thing}.",
        f"If this {subject} had been {_one(name)}, it would have {would} {thing}.",
    )


def nothing_to_deny(name: str, phrases: Phrases) -> str:
    if not phrases:
        return f"No phrase describes the most similar {name}, so there is nothing to deny."
    things = listed([indefinite(phrase.text) for phrase in phrases[:3]] + ["more"] * (len(phrases) > 3))
    return f"What describes the most similar {name} ({things}) may hold here too, so it does not tell them apart."


def _one(name: str) -> str:
    return f"{article(name)} {name}"


def _is_whole(phrase: Phrase, subject: str) -> bool:
    return phrase.text.endswith(f" {subject}")
