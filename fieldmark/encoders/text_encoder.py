"""A frozen sentence encoder on any device, behind the feature store."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import torch
from tokenizers import Encoding
from torch import nn

from fieldmark.encoders import int8, packed, precision, pretrained
from fieldmark.encoders.network import Network, OnnxNetwork, Outputs, Texts, TokenInputs
from fieldmark.encoders.pair_encoder import TOKENS_PER_BATCH
from fieldmark.encoders.sentence_modules import dense_weights, own_use
from fieldmark.encoders.settings import TextEncoderSettings
from fieldmark.encoders.text_features import Embedded, TextFeatures, is_in_another_language
from fieldmark.encoders.to_onnx import Converted, cached_network, check_int8, convert
from fieldmark.encoders.transformer import Transformer
from fieldmark.io.arrays import Arrays
from fieldmark.io.defaults import defaults
from fieldmark.io.files import digest
from fieldmark.io.store import FeatureStore

log = logging.getLogger(__name__)

SHARD = 2048  # texts
LANGUAGE_SAMPLE = 200  # questions
MEASURED_IN_INT8 = {"sentence-transformers/all-MiniLM-L6-v2"}  # large activations can spoil other models


def pin_text_encoder(settings: TextEncoderSettings) -> TextEncoderSettings:
    """The settings with the model's lasting name and revision, and with `pooling: auto` spelt out."""
    name, revision = pretrained.pin(settings["name"], settings["revision"])
    own = own_use(name, revision) if settings["pooling"] == "auto" else {}
    return cast(TextEncoderSettings, {**settings, **own, "name": name, "revision": revision})


class TorchNetwork(Network):
    def __init__(self, transformer: Transformer, max_length: int, number_format: str) -> None:
        self.transformer, self.facts = transformer, transformer.facts(max_length, number_format)
        self.dtype = precision.DTYPES[number_format]
        self.tokens_per_batch, self.is_packed = TOKENS_PER_BATCH["cpu"], transformer.can_pack

    def prepare(self, device: torch.device) -> None:
        """Move it to `device`, and make it quick there."""
        pretrained.place(nn.ModuleList([self.transformer.model]), device)
        if device.type != "cpu":
            self.tokens_per_batch, self.is_packed = TOKENS_PER_BATCH["other"], False
        if self.is_packed:
            packed.freeze_layers(self.transformer.model, self.dtype)

    def tokenize(self, texts: Texts) -> list[Encoding]:
        options = {"truncation": True, "max_length": self.facts.max_length}
        return pretrained.tokenize(self.transformer.tokenizer, list(texts), **options).encodings

    def vocabulary(self) -> dict[str, int]:
        return self.transformer.tokenizer.get_vocab()

    @torch.no_grad()
    def run(self, inputs: TokenInputs, layers: Sequence[int]) -> Outputs:
        model, half = self.transformer.model, None if self.dtype == torch.float32 else self.dtype
        batch = {name: torch.from_numpy(inputs[name]).to(model.device) for name in self.transformer.input_names}
        with torch.autocast(model.device.type, half, enabled=bool(half)):  # this also turns a Trainer's off
            if self.is_packed:
                states = packed.run_every_layer(model.base_model, batch)
            else:
                states = model(**batch, output_hidden_states=True, return_dict=True).hidden_states
        return Outputs([states[layer].float().cpu().numpy() for layer in layers])


class TextEncoder:
    """`settings` must be pinned. The model is loaded on first need, so never with a warm cache."""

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
        return TextFeatures(self.network, self.settings, self.dense)(texts)

    def cached(self, texts: Sequence[str]) -> Embedded:
        """As a call, but through the feature store."""
        # The revision stands for the model, so a renamed folder keeps its cache.
        key = {"kind": "texts"} | {name: value for name, value in self.settings.items() if name != "name"}
        key |= {
            "precision": precision.rounding(self.number_format),
            "packed": self.is_packed,
            "arrays": Embedded._fields,
        }
        store = FeatureStore(key, "text", SHARD, order=_by_length)
        arrays = store.map(texts, digest, lambda new: self(new)._asdict())
        return Embedded(*(arrays[name] for name in Embedded._fields))

    def words(self) -> Sequence[str]:
        return self.network.words

    @cached_property
    def dense(self) -> Arrays:
        return dense_weights(self.settings)

    @pretrained.loaded_once
    def network(self) -> Network:
        """int8 runs on ONNX Runtime, as the same graph that an export holds."""
        network: Network
        if self.number_format == "int8":
            network = cached_network(
                self.graph_key, lambda: self.converted(self.in_float32(), "int8"), OnnxNetwork.load
            )
        else:
            network = TorchNetwork(self._transformer(), self.settings["max_length"], self.number_format)
            network.prepare(self.device)
        precision.announce(self.settings["name"], self.device, self.number_format)
        return network

    @property
    def graph_key(self) -> object:
        return "texts", self.settings

    def in_float32(self) -> TorchNetwork:
        """On the CPU, with its layers as transformers built them."""
        return TorchNetwork(self._transformer(), self.settings["max_length"], "float32")

    def converted(self, exact: TorchNetwork, number_format: str) -> Converted:
        encode = TextFeatures(exact, self.settings, self.dense)
        return convert(exact.transformer, exact.facts.max_length, number_format, lambda: encode(calibration_texts()))

    def _transformer(self) -> Transformer:
        return Transformer(self.settings["name"], self.settings["revision"] or "main")


def calibration_texts() -> list[str]:
    return [text for pair in int8.calibration_pairs() for text in (pair.question, pair.answer)]


def text_encoder(settings: TextEncoderSettings, device: str | None = None, precision: Any = None) -> TextEncoder:
    """For inference, on the best device present unless one is named. `precision` overrides the settings'."""
    settings = pin_text_encoder(settings | {"precision": precision or settings["precision"]})
    return TextEncoder(settings, pretrained.pick_device(device))


def default_text_encoder(name: str | None = None, device: str | None = None, precision: Any = None) -> TextEncoder:
    """As qa/faq has it, so that they share a cache."""
    settings = defaults("qa/faq", "model.encoder")
    return text_encoder(settings | {"name": name or settings["name"]}, device, precision)


def english_encoder() -> str:
    return defaults("qa/faq", "model.encoder")["name"]


def encoder_for(questions: Sequence[str], name: str | None, device: str | None, precision: Any) -> TextEncoder:
    """The named encoder, or else the one that qa/faq would take for these questions."""
    other = None if name else defaults("qa/faq", "model")["other_languages"]
    return encoder_that_reads(questions, default_text_encoder(name, device, precision), other)


def encoder_that_reads(questions: Sequence[str], english: TextEncoder, other: str | None) -> TextEncoder:
    """The `other` encoder, if `english` is the default one and cannot read a sample of these questions."""
    if not other or english.settings["name"] != english_encoder():
        return english
    sample = sorted(set(questions), key=digest)[:LANGUAGE_SAMPLE]
    if not is_in_another_language(sample, english.cached(sample)):
        return english
    log.info(f"The default encoder reads only English, and these questions are in another language. {other} is used.")
    configured = defaults("qa/faq", "model.encoder")  # the other keys came from the English model's own files
    own = {name: value for name, value in english.settings.items() if name in configured}
    settings = cast(TextEncoderSettings, own | {"name": other, "revision": None, "pooling": "auto"})
    return TextEncoder(pin_text_encoder(settings), english.device)


def _by_length(text: str) -> tuple[int, str]:
    return len(text), text
