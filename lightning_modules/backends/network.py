"""A frozen transformer as a function from tokens to arrays, whatever computes it. It needs only NumPy."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from tokenizers import Encoding

CHARACTERS_PER_TOKEN = 30  # more than any text needs; a longer one is clipped before it is tokenised

Texts = Sequence[str] | Sequence[tuple[str, str]]
Inputs = dict[str, np.ndarray]  # each (texts, tokens), by transformers' names


@dataclass(frozen=True)
class Facts:
    """What is known of a network without running it."""

    name: str
    precision: str
    depth: int
    max_length: int  # a longer text is cut
    class_token: int  # its position
    head: Literal["reranker", "reader"] | None
    unknown_token: int | None
    vocabulary: int  # its size


class Outputs(NamedTuple):
    layers: list[np.ndarray]  # those asked for, each (texts, tokens, hidden)
    logits: np.ndarray | None = None  # a reranker's (texts, labels), or a reader's (texts, tokens, 2)


class Network(ABC):
    """Threads can share it."""

    facts: Facts
    tokens_per_batch: int
    threads = 1  # batches that run side by side

    @abstractmethod
    def tokenize(self, texts: Texts) -> list["Encoding"]: ...

    @abstractmethod
    def run(self, inputs: Inputs, layers: Sequence[int]) -> Outputs:
        """Layer 0 is the embeddings, and -1 the last."""

    def pooled(
        self,
        encodings: Sequence["Encoding"],
        layers: Sequence[int],
        pool: Callable[[Outputs, list["Encoding"]], np.ndarray],
    ) -> np.ndarray:
        """What `pool` makes of each text, in the texts' order."""

        def work(rows: list[int]) -> np.ndarray:
            batch = [encodings[row] for row in rows]
            return pool(self.run(inputs_of(batch), layers), batch)

        batches = list(self._batches(encodings))
        if min(self.threads, len(batches)) == 1:
            results = list(map(work, batches))
        else:
            with ThreadPoolExecutor(self.threads) as workers:  # none outlives the call, so a server may fork
                results = list(workers.map(work, batches))
        return np.concatenate(results)[np.concatenate(batches).argsort()]

    def _batches(self, encodings: Sequence["Encoding"]) -> Iterator[list[int]]:
        """Texts of one length go together, so nothing is padded and no text's features depend on another's."""
        by_length = defaultdict(list)
        for row, encoding in enumerate(encodings):
            by_length[len(encoding)].append(row)
        for length, rows in sorted(by_length.items(), reverse=True):  # the short ones fill the threads' last gaps
            size = max(1, self.tokens_per_batch // length)
            yield from (rows[start : start + size] for start in range(0, len(rows), size))


def inputs_of(batch: Sequence["Encoding"]) -> Inputs:
    ids = np.array([encoding.ids for encoding in batch], np.int64)
    types = np.array([encoding.type_ids for encoding in batch], np.int64)
    return {"input_ids": ids, "token_type_ids": types, "attention_mask": np.ones_like(ids)}
