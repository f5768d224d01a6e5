"""A frozen transformer as a function from tokens to arrays, and its form on ONNX Runtime. It needs no torch."""

import json
import os
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from tokenizers import Encoding, Tokenizer

from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import existing, read_json

CHARACTERS_PER_TOKEN = 30  # more than any text needs; a longer one is clipped before it is tokenised

Texts = Sequence[str] | Sequence[tuple[str, str]]
TokenInputs = dict[str, np.ndarray]  # each (texts, tokens), by transformers' names

GRAPH, WEIGHTS, TOKENIZER, FACTS = "model.onnx", "model.weights", "tokenizer.json", "network.json"
CHECKED = GRAPH, WEIGHTS, TOKENIZER, FACTS
CHECKSUMS = "checksums.json"
LAYER, LOGITS, OVERFLOW = "layer_", "logits", "overflow"  # the graph's outputs
MOST_THREADS = 16  # by default; each holds a batch's states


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
    """A frozen transformer with its tokenizer. Threads can share one."""

    facts: Facts
    tokens_per_batch: int
    threads = 1  # batches that run side by side

    @abstractmethod
    def tokenize(self, texts: Texts) -> list[Encoding]: ...

    @abstractmethod
    def run(self, inputs: TokenInputs, layers: Sequence[int]) -> Outputs:
        """Layer 0 is the embeddings, and -1 the last."""

    @abstractmethod
    def vocabulary(self) -> dict[str, int]:
        """Each token's number."""

    @cached_property
    def words(self) -> list[str]:
        """The words that are one token, in lower case and in the vocabulary's order, which is roughly by frequency."""
        numbers = self.vocabulary()
        tokens = (token.lstrip("Ġ▁").lower() for token in sorted(numbers, key=numbers.__getitem__))
        return list(dict.fromkeys(token for token in tokens if token.isalpha()))

    def pooled(
        self,
        encodings: Sequence[Encoding],
        layers: Sequence[int],
        pool: Callable[[Outputs, list[Encoding]], np.ndarray],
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

    def _batches(self, encodings: Sequence[Encoding]) -> Iterator[list[int]]:
        """Texts of one length go together, so nothing is padded and no text's features depend on another's."""
        by_length = defaultdict(list)
        for row, encoding in enumerate(encodings):
            by_length[len(encoding)].append(row)
        for length, rows in sorted(by_length.items(), reverse=True):  # the short ones fill the threads' last gaps
            size = max(1, self.tokens_per_batch // length)
            yield from (rows[start : start + size] for start in range(0, len(rows), size))


def inputs_of(batch: Sequence[Encoding]) -> TokenInputs:
    ids = np.array([encoding.ids for encoding in batch], np.int64)
    types = np.array([encoding.type_ids for encoding in batch], np.int64)
    return {"input_ids": ids, "token_type_ids": types, "attention_mask": np.ones_like(ids)}


class OnnxNetwork(Network):
    """Each thread runs whole batches, which is quicker than splitting each small product among threads."""

    tokens_per_batch = 256  # its states stay in a core's own cache

    def __init__(
        self, graph: bytes, tokenizer: Tokenizer, facts: Facts, threads: int | None = None, weights: bytes = b""
    ) -> None:
        self.tokenizer, self.facts, self.threads = tokenizer, facts, threads or default_threads()
        self.precision = facts.precision
        self._weights = weights  # the session reads them in place
        self.session = open_session(graph, weights)
        self.input_names = [given.name for given in self.session.get_inputs()]
        self.layer_names = [output.name for output in self.session.get_outputs() if LAYER in output.name]
        if facts.precision == "int8" and self._overflows():
            self.session = open_session(graph, weights, wide_sums=True)

    def _overflows(self) -> bool:
        """Weights that were rounded on a CPU with VNNI are too large for the quick kernels of one without."""
        (error,) = self.session.run([OVERFLOW], dict.fromkeys(self.input_names, np.zeros((1, 1), np.int64)))
        return bool(error.any())

    @classmethod
    def load(cls, folder: Path, threads: int | None = None) -> Self:
        with reading_network(folder, CHECKED) as files:
            tokenizer, facts = Tokenizer.from_buffer(files[TOKENIZER]), Facts(**json.loads(files[FACTS]))
            return cls(files[GRAPH], tokenizer, facts, threads, files[WEIGHTS])

    def tokenize(self, texts: Texts) -> list[Encoding]:
        return self.tokenizer.encode_batch(list(texts))

    def vocabulary(self) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def run(self, inputs: TokenInputs, layers: Sequence[int]) -> Outputs:
        wanted = [self.layer_names[layer] for layer in layers] + ([LOGITS] if self.facts.head else [])
        found = self.session.run(wanted, {name: inputs[name] for name in self.input_names})
        return Outputs(found[: len(layers)], *found[len(layers) :])


@contextmanager
def reading_network(folder: Path, names: Sequence[str]) -> Iterator[dict[str, bytes]]:
    """The files are read whole. ONNX Runtime would map the weights, and die if their file were then replaced."""
    files = {name: existing(folder / name).read_bytes() for name in names}
    recorded = read_json(folder / CHECKSUMS) if (folder / CHECKSUMS).exists() else {}
    try:
        if changed := [name for name in recorded if zlib.crc32(files[name]) != recorded[name]]:
            raise ValueError(f"{changed[0]} is not as it was written.")
        yield files
    except ModuleNotFoundError:
        raise
    except Exception as error:  # neither library's errors have a narrower base
        raise InputError(f"{folder} is damaged: {first_line(error)[:200]}\nCopy or export it again.") from None


def default_threads() -> int:
    """OMP_NUM_THREADS, as for torch and NumPy, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(int(asked), 1) if asked.isdecimal() else min(cores, MOST_THREADS)


def import_runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported
    import onnxruntime

    return onnxruntime


def open_session(graph: bytes, weights: bytes = b"", wide_sums: bool = False, threads: int = 1) -> Any:
    onnxruntime = import_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # its threads leave the cores after a call
    options.enable_mem_pattern = False  # it would keep a plan for each shape of batch
    options.log_severity_level = 4  # its errors are raised as well
    options.add_session_config_entry("session.x64quantprecision", str(int(wide_sums)))
    if weights:
        options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
        options.add_external_initializers_from_files_in_memory([WEIGHTS], [weights], [len(weights)])
    slower = ["SkipLayerNormFusion"]  # on a CPU, four times as slow as its two parts
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)
