"""A frozen sentence encoder, as a function from texts to features, and its place in the feature store."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import PositiveInt
from typing_extensions import TypedDict

from datamodules.io.defaults import defaults
from datamodules.io.errors import InputError, first_line
from datamodules.io.files import digest, read_json
from datamodules.io.progress import progress
from datamodules.io.store import FeatureStore
from lightning_modules.backends import int8, packed, precision, pretrained
from lightning_modules.backends.embedded import Embedded
from lightning_modules.backends.graph_cache import cached_network
from lightning_modules.backends.network import Network
from lightning_modules.backends.text_features import POOLINGS, TextFeatures
from lightning_modules.backends.to_onnx import Converted, check_int8, convert
from lightning_modules.backends.torch_network import TorchNetwork
from lightning_modules.backends.transformer import Transformer

log = logging.getLogger(__name__)

SHARD = 2048  # texts; the most work that a crash can lose
MEASURED_IN_INT8 = {"sentence-transformers/all-MiniLM-L6-v2"}  # large activations can spoil other models


class TextEncoderSettings(TypedDict):
    """Described in experiments/qa/faq.yaml."""

    name: str
    revision: str | None
    max_length: PositiveInt
    pooling: Literal["auto", "mean", "cls", "max", "lasttoken"]
    early_layers: list[PositiveInt]
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]


def pinned(settings: TextEncoderSettings) -> TextEncoderSettings:
    """The settings with the model's lasting name and revision, and with its pooling spelt out."""
    name, revision = pretrained.pin(settings["name"], settings["revision"])
    pooling = settings["pooling"]
    return settings | {
        "name": name,
        "revision": revision,
        "pooling": _own_pooling(name, revision) if pooling == "auto" else pooling,
    }


def _own_pooling(name: str, revision: str) -> Any:
    """What a sentence-transformers model was trained with. Any other model gets the mean."""
    modules = _json_file(name, revision, "modules.json") or []
    folders = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    if "Dense" in folders:
        log.warning(f"{name} ends in a dense layer, which is left out: the metric is learnt on its pooled states.")
    config = "Pooling" in folders and _json_file(name, revision, f"{folders['Pooling']}/config.json")
    if not config:
        return "mean"
    flags = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True]
    modes = [str(config.get("pooling_mode")), *(flag.split("_")[0] for flag in flags)]
    if pooling := next((mode for mode in modes if mode in POOLINGS), None):
        return pooling
    raise InputError(f"{name} pools its tokens in a way that is not known. Set encoder.pooling: {', '.join(POOLINGS)}.")


def _json_file(name: str, revision: str, file: str) -> Any:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        path = Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file, revision=revision))
    except EntryNotFoundError:
        return None
    return read_json(path) if path.exists() else None


class TextEncoder:
    """`settings` are `pinned`. The model is loaded on first need, so with a warm cache never."""

    def __init__(self, settings: TextEncoderSettings, device: torch.device) -> None:
        self.settings = settings
        self.device = device
        is_measured = settings["name"] in MEASURED_IN_INT8
        self.number_format = precision.resolve(settings["precision"], device, int8=is_measured)
        config = pretrained.read_config(settings["name"], settings["revision"])
        self.is_packed = device.type == "cpu" and packed.can_pack(config)
        if self.number_format == "int8":
            check_int8(settings["name"], config)

    def __call__(self, texts: Sequence[str]) -> Embedded:
        return TextFeatures(self.network, self.settings)(texts)

    def cached(self, texts: Sequence[str]) -> Embedded:
        """The same through the feature store."""
        rounding = f"int8 to {precision.int8_max_level()}" if self.number_format == "int8" else self.number_format
        # The revision stands for the model, so a renamed folder keeps its cache.
        settings = {name: value for name, value in self.settings.items() if name != "name"}
        store = FeatureStore({"kind": "text"} | settings | {"precision": rounding, "packed": self.is_packed})
        keys = [digest(text) for text in texts]
        absent = store.missing(keys)
        missing = sorted({text for text, key in zip(texts, keys, strict=True) if key in absent}, key=_by_length)
        if missing:
            store.check_space(len(missing), self(missing[:1]).features.nbytes)
        with progress("encoding", len(missing), "text") as bar:
            for start in range(0, len(missing), SHARD):
                shard = missing[start : start + SHARD]
                store.write([digest(text) for text in shard], self(shard)._asdict())
                bar.update(len(shard))
        return Embedded(*(store.read(keys, name) for name in Embedded._fields))

    @pretrained.loaded_once
    def network(self) -> Network:
        """int8 runs on ONNX Runtime, as the very graph that an export holds."""
        network: Network
        if self.number_format == "int8":
            network = cached_network(("texts", self.settings), lambda: self.converted(self.in_float32(), "int8"))
        else:
            network = TorchNetwork(self._transformer(), self.settings["max_length"], self.number_format)
            network.prepare(self.device)
        precision.announce(self.settings["name"], self.device, self.number_format)
        return network

    def in_float32(self) -> TorchNetwork:
        """On the CPU, with its layers as transformers built them."""
        return TorchNetwork(self._transformer(), self.settings["max_length"], "float32")

    def converted(self, exact: TorchNetwork, number_format: str) -> Converted:
        encode = TextFeatures(exact, self.settings)
        return convert(exact.transformer, exact.facts.max_length, number_format, lambda: encode(calibration_texts()))

    def _transformer(self) -> Transformer:
        return Transformer(self.settings["name"], self.settings["revision"] or "main")


def calibration_texts() -> list[str]:
    return [text for pair in int8.calibration_pairs() for text in (pair.question, pair.answer)]


def text_encoder(settings: TextEncoderSettings, device: str | None = None, precision: Any = None) -> TextEncoder:
    """For inference, on the best device present unless one is named. `precision` overrides the settings'."""
    settings = pinned(settings | {"precision": precision or settings["precision"]})
    return TextEncoder(settings, pretrained.pick_device(device))


def default_text_encoder(name: str | None = None, device: str | None = None, precision: Any = None) -> TextEncoder:
    """As qa/faq has it, so that they share a cache."""
    settings = defaults("qa/faq", "model.encoder")
    return text_encoder(settings | {"name": name or settings["name"]}, device, precision)


def bank_encoder(name: str | None, ranker: str, device: str | None, precision: Any) -> TextEncoder:
    """What matches questions with a bank's rows. A run must stay usable where only its own `ranker` is at hand."""
    try:
        return default_text_encoder(name, device, precision)
    except InputError as error:
        if name:
            raise
        log.warning(f"{first_line(error)} Matching questions with {ranker}, which is worse at it; see --encoder.")
        return default_text_encoder(ranker, device, precision)


def _by_length(text: str) -> tuple[int, str]:
    return len(text), text
