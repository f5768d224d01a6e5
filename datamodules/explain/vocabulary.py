"""Sentences to numbers and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from datamodules.explain.chunker import words_of

PAD, EDGE, UNKNOWN = 0, 1, 2  # EDGE both starts and ends a sentence
MAX_WORDS = 30


def common_words(captions: Sequence[str]) -> list[str]:
    """The vocabulary. The more captions there are, the more often a word must occur, which drops misspellings."""
    counts = Counter(word for caption in captions for word in words_of(caption))
    min_count = min(5, 1 + len(captions) // 3000)
    return ["<pad>", "<edge>", "<unknown>", *sorted(word for word, count in counts.items() if count >= min_count)]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.numbers = {word: number for number, word in enumerate(words)}

    def encode(self, sentences: Iterable[str], device: torch.device | None = None) -> Tensor:
        """(sentences, longest + 1): each ends in EDGE, then PAD."""
        rows = [[self.numbers.get(word, UNKNOWN) for word in words_of(text)[:MAX_WORDS]] for text in sentences]
        longest = max(map(len, rows))
        return torch.tensor([[*row, EDGE, *[PAD] * (longest - len(row))] for row in rows], device=device)

    def decode(self, rows: Tensor) -> list[str]:
        texts = (" ".join(self.words[number] for number in row if number > UNKNOWN) for row in rows.tolist())
        return [re.sub(r" (?=[,.])", "", text) for text in texts]
