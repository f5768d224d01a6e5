"""Models that answer questions about a photo. `Verifier` is all that the rest of the project knows of them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from PIL import Image
from torch import Tensor

YES_NO = ("yes", "no")
COUNTS = (*"0123456789", "many")


class Question(NamedTuple):
    """A question with a choice of answers.

    Attributes:
        text: The question, in English.
        answers: One word each. They are told apart by their first token.
        thing: What it asks for or counts, as a noun phrase. A detector reads this in place of the text.
    """

    text: str
    answers: tuple[str, ...] = YES_NO
    thing: str = ""


class View(Protocol):
    """One photo as a verifier saw it. It takes any number of questions without looking again."""

    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        """The log-probability of each of a question's answers, on the CPU. Equal ones mean that it cannot tell."""

    def answer(self, questions: Sequence[str], count: int) -> list[dict[str, float]]:
        """For each, up to `count` short answers in its own words, with their log-probabilities."""


class Verifier(Protocol):
    def look(self, image: Image.Image, detail: float = 1.0) -> View:
        """With less `detail`, a model that can do so sees the photo at that share of its usual side."""
