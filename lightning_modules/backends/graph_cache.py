"""int8 graphs, kept beside the features. With one at hand, a run answers without importing transformers."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from datamodules.io.errors import InputError
from datamodules.io.files import digest, file_digest, read_json, write_json
from datamodules.io.store import cache_root
from lightning_modules.backends import int8
from lightning_modules.backends.onnx_network import FACTS, GRAPH, TOKENIZER, WEIGHTS, OnnxNetwork
from lightning_modules.backends.precision import int8_max_level
from lightning_modules.backends.to_onnx import Converted

VERSION = 1  # raise it when int8_graph.py writes another graph
DIGESTS = "files.json"


def cached_network(key: object, convert: Callable[[], Converted]) -> OnnxNetwork:
    """`key` is JSON that stands for what `convert` converts. A damaged graph is made again."""
    calibration = [pair.key for pair in int8.calibration_pairs()]
    folder = cache_root() / "graphs" / digest(VERSION, key, int8_max_level(), calibration)
    with suppress(InputError, OSError):
        if read_json(folder / DIGESTS) == _digests(folder):
            return OnnxNetwork.load(folder, torch.get_num_threads())
    converted = convert()
    network = converted.network()  # first, since saving takes the weights out of the graph
    with suppress(OSError):  # the cache is read-only or full, or another process was first
        _keep(converted, folder)
    return network


def _keep(converted: Converted, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".writing-") as scratch:
        converted.save(new := Path(scratch, folder.name))
        write_json(new / DIGESTS, _digests(new))
        shutil.rmtree(folder, ignore_errors=True)
        new.rename(folder)


def _digests(folder: Path) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in (FACTS, GRAPH, TOKENIZER, WEIGHTS)}
