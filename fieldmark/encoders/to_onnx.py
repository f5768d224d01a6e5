"""From a pretrained transformer to ONNX. int8 graphs are cached, so that a later run need not import transformers."""

import shutil
import warnings
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol, TypeVar

import onnx
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from fieldmark.encoders import int8, packed
from fieldmark.encoders.int8 import OPSET, int8_graph
from fieldmark.encoders.network import (
    CHECKED,
    CHECKSUMS,
    FACTS,
    GRAPH,
    LAYER,
    LOGITS,
    TOKENIZER,
    WEIGHTS,
    Facts,
    OnnxNetwork,
)
from fieldmark.encoders.precision import int8_max_level
from fieldmark.encoders.transformer import TRIAL_ANSWERS, TRIAL_QUESTIONS, Transformer
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import digest, write_json, write_text
from fieldmark.io.scratch import scratch_folder
from fieldmark.io.store import cache_root

VERSION = 2  # raise it when int8.py or dinov2_int8.py writes another graph

N = TypeVar("N")
N_co = TypeVar("N_co", covariant=True)


class Converted(NamedTuple):
    graph: onnx.ModelProto
    tokenizer: Tokenizer
    facts: Facts

    def network(self) -> OnnxNetwork:
        return OnnxNetwork(self.graph.SerializeToString(), self.tokenizer, self.facts, torch.get_num_threads())

    def save(self, folder: Path) -> None:
        write_json(folder / FACTS, asdict(self.facts))
        write_text(folder / TOKENIZER, self.tokenizer.to_str())
        write_graph(folder, self.graph, CHECKED)


class Convertible(Protocol[N_co]):
    """A graph in memory, which can be run or saved."""

    def network(self) -> N_co: ...

    def save(self, folder: Path) -> None: ...


def write_graph(folder: Path, graph: onnx.ModelProto, checked: Sequence[str]) -> None:
    """The weights have a file of their own, which can pass 2 GB. The `checked` files get checksums."""
    onnx.save_model(graph, folder / GRAPH, save_as_external_data=True, location=WEIGHTS)
    (folder / WEIGHTS).touch()  # a tiny model's are all in its graph
    shutil.copymode(folder / GRAPH, folder / WEIGHTS)  # onnx lets only its owner read it
    write_json(folder / CHECKSUMS, {name: zlib.crc32((folder / name).read_bytes()) for name in checked})


def check_int8(name: str, config: Mapping[str, Any]) -> None:
    if not packed.can_pack(config) or config.get("hidden_act") != "gelu":
        raise InputError(f"The precision int8 needs a BERT-like encoder, and {name} is not one.")


def convert(
    transformer: Transformer, max_length: int, precision: str, calibrate: Callable[[], object], every_token: bool = True
) -> Converted:
    """`transformer` is on the CPU. The last two arguments are `int8_graph`'s."""
    facts = transformer.facts(max_length, precision)
    if precision == "int8":
        check_int8(transformer.name, transformer.model.config.to_dict())
    try:
        graph = int8_graph(transformer, calibrate, every_token) if precision == "int8" else _traced(transformer)
        tokenizer = Tokenizer.from_str(transformer.tokenizer.backend_tokenizer.to_str())
    except (InputError, OSError):
        raise
    except Exception as error:  # transformers has hundreds of families, and each fails in a way of its own
        raise InputError(f"{transformer.name} cannot be written as ONNX: {first_line(error)[:200]}") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(facts.max_length, direction=transformer.tokenizer.truncation_side)
    return Converted(graph, tokenizer, facts)


class _EveryLayer(nn.Module):
    def __init__(self, transformer: Transformer) -> None:
        super().__init__()
        self.model, self.input_names = transformer.model, transformer.input_names
        self.is_reranker, self.is_reader = transformer.is_reranker, transformer.is_reader

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        batch = dict(zip(self.input_names, inputs, strict=True))
        output = self.model(**batch, output_hidden_states=True, return_dict=True)
        if self.is_reader:
            return (*output.hidden_states, torch.stack([output.start_logits, output.end_logits], dim=2))
        return (*output.hidden_states, output.logits) if self.is_reranker else output.hidden_states


@torch.no_grad()
def _traced(transformer: Transformer) -> onnx.ModelProto:
    module, names = _EveryLayer(transformer).eval(), transformer.input_names
    length = min(transformer.max_length, 64)
    batch = transformer.collate(transformer.tokenize(TRIAL_QUESTIONS, TRIAL_ANSWERS, length), [1, 1])
    example = tuple(batch[name] for name in names)
    outputs = [f"{LAYER}{number}" for number in range(len(module(*example)))]
    if module.is_reranker or module.is_reader:
        outputs[-1] = LOGITS
    axes = {name: {0: "texts", 1: "tokens"} for name in names}
    return traced(module, dict(zip(names, example, strict=True)), outputs, axes)


def traced(
    module: nn.Module, example: Mapping[str, Tensor], outputs: Sequence[str], axes: Mapping[str, Any] | None = None
) -> onnx.ModelProto:
    """By torch's tracer, which takes a second where torch.export takes a minute. Check what it makes."""
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        path = Path(scratch, GRAPH)
        options: dict[str, Any] = {"input_names": list(example), "output_names": outputs, "dynamic_axes": axes}
        torch.onnx.export(module, tuple(example.values()), str(path), dynamo=False, opset_version=OPSET, **options)
        return onnx.load(path)


def cached_network(key: object, convert: Callable[[], Convertible[N]], load: Callable[[Path, int], N]) -> N:
    """`key` is JSON that stands for what `convert` converts. A damaged graph is made again."""
    folder = _cache_folder(key)
    with suppress(InputError, OSError):
        if (folder / CHECKSUMS).exists():
            return load(folder, torch.get_num_threads())
    converted = convert()
    network = converted.network()  # first, since saving takes the weights out of the graph
    with suppress(OSError):  # the cache is read-only or full, or another process was first
        _keep(converted, folder)
    return network


def save_graph(
    key: object,
    number_format: str,
    convert: Callable[[str], Convertible[N]],
    load: Callable[[Path, int], N],
    folder: Path,
) -> None:
    """An int8 graph is copied from the cache: made again with other threads, its weights would round differently."""
    with suppress(InputError, OSError):
        if number_format == "int8" and ((cached := _cache_folder(key)) / CHECKSUMS).exists():
            load(cached, 1)  # which refuses a damaged one
            folder.mkdir(parents=True, exist_ok=True)
            for file in cached.iterdir():
                shutil.copyfile(file, folder / file.name)
            return
    shutil.rmtree(folder, ignore_errors=True)  # of a copy that failed
    convert(number_format).save(folder)


def _cache_folder(key: object) -> Path:
    calibration = [pair.key for pair in int8.calibration_pairs()]
    return cache_root() / "graphs" / digest(VERSION, key, int8_max_level(), calibration)


def _keep(converted: Convertible[Any], folder: Path) -> None:
    with scratch_folder(folder.parent) as new:
        converted.save(new)
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)
