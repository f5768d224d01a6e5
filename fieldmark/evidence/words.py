"""Which words decided: each is taken out of the text in turn, and the rows vote again."""

import re
from collections.abc import Callable
from itertools import chain

import numpy as np
from typing_extensions import TypedDict

WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+(?:['’]\w+)?")  # where a script has no spaces, a character
MOST_WORDS = 64  # in a longer text, only those of the passages that matter most are tried
PASSAGES = 32


class Word(TypedDict):
    text: str
    span: list[int]  # its first character, and the one after its last
    effect: float  # how far the log-odds of the decision fall without it


def word_effects(
    text: str, log_odds: Callable[[list[str]], np.ndarray], within: tuple[int, int] | None = None
) -> list[Word]:
    """The words of the text, or of a span `within` it, the largest effect first."""
    start, end = within or (0, len(text))

    def effects(spans: list[tuple[int, int]]) -> np.ndarray:
        found = log_odds([text[start:end], *(f"{text[start:a].rstrip(' ')}{text[b:end]}".strip() for a, b in spans)])
        return found[0] - found[1:]

    spans = [match.span() for match in WORD.finditer(text, start, end)]
    while len(spans) > MOST_WORDS:
        size = -(-len(spans) // PASSAGES)
        passages = [spans[first : first + size] for first in range(0, len(spans), size)]
        order = np.argsort(-np.abs(effects([(own[0][0], own[-1][1]) for own in passages])), kind="stable")
        spans = list(chain(*(passages[i] for i in sorted(order[: max(1, MOST_WORDS // size)]))))
    words = [
        Word(text=text[a:b], span=[a, b], effect=float(own)) for (a, b), own in zip(spans, effects(spans), strict=True)
    ]
    return sorted(words, key=lambda word: -word["effect"])
