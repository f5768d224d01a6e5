"""The sentences of Figure 5: why this class, and why not another."""

from datamodules.explain.chunker import Phrase
from datamodules.text.english import article, indefinite


def because(name: str, reason: str, doubtful: bool) -> str:
    has_verb = not {"is", "has"}.isdisjoint(reason.split())
    if reason.startswith(("a ", "an ")) and not has_verb:
        reason = f"this is {reason}"
    decision = f"This {'might be' if doubtful else 'is'} {_with_article(name)}"
    return f"{decision} because {reason}." if reason else f"{decision}."


def why_not(name: str, phrase: Phrase, subject: str) -> tuple[str, str]:
    """The paper's two forms: the denial, and the conditional."""
    denied, would = ("is not", "been") if phrase.is_about(subject) else ("does not have", "had")
    thing = indefinite(phrase.text)
    return (
        f"It is not {_with_article(name)} because it {denied} {thing}.",
        f"If this {subject} had been {_with_article(name)}, it would have {would} {thing}.",
    )


def _with_article(name: str) -> str:
    return f"{article(name)} {name}"
