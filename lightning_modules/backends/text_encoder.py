"""A frozen sentence encoder, as a function from texts to features, and its place in the feature store."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.io.defaults import defaults
from datamodules.io.errors import InputError
from datamodules.io.files import digest, read_json
from datamodules.io.progress import progress
from datamodules.io.store import FeatureStore
from lightning_modules.backends import packed, precision, pretrained
from lightning_modules.backends.embedded import Embedded, TextEncoderSettings
from lightning_modules.backends.int8 import quantise
from lightning_modules.backends.pair_encoder import CHARACTERS_PER_TOKEN, TOKENS_PER_BATCH
from lightning_modules.backends.transformer import Transformer

log = logging.getLogger(__name__)

SHARD = 2048  # texts; the most work that a crash can lose
MEASURED_IN_INT8 = {"sentence-transformers/all-MiniLM-L6-v2"}  # large activations can spoil other models
ONE_LANGUAGE = 100_000  # a larger vocabulary is multilingual, and splits the words of every language
POOLINGS = {  # (texts, tokens, hidden) to (texts, hidden), by sentence-transformers' names
    "mean": lambda states: states.mean(dim=1),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.amax(dim=1),
    "lasttoken": lambda states: states[:, -1],
}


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
    """The pooled last layer and the mean of some early ones, which still know the words. `settings` are `pinned`.

    The model is loaded on first need, so with a warm cache never.
    """

    def __init__(self, settings: TextEncoderSettings, device: torch.device) -> None:
        self.settings = settings
        self.device = device
        is_measured = settings["name"] in MEASURED_IN_INT8
        self.number_format = precision.resolve(settings["precision"], device, int8=is_measured)
        config = pretrained.read_config(settings["name"], settings["revision"])
        self.is_packed = device.type == "cpu" and packed.can_pack(config)
        if self.number_format == "int8" and not (self.is_packed and config.get("hidden_act") == "gelu"):
            raise InputError(f"The precision int8 needs a BERT-like encoder, and {settings['name']} is not one.")

    def __call__(self, texts: Sequence[str]) -> Embedded:
        return self._encode(self.transformer, texts)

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
    def transformer(self) -> Transformer:
        transformer = Transformer(self.settings["name"], self.settings["revision"] or "main")
        pretrained.place(nn.ModuleList([transformer.model]), self.device)
        if self.is_packed:
            precision.keep_freed_memory()
            layers = transformer.model.base_model.encoder.layer
            packed.fuse_projections(layers)
            if self.number_format == "int8":
                quantise(layers, lambda pairs: self._encode(transformer, _texts_of(pairs)))
            for part in layers.modules():
                if isinstance(part, nn.Linear):
                    part.to(precision.DTYPES[self.number_format])  # what the products are added to stays in float32
        precision.announce(self.settings["name"], self.device, self.number_format)
        return transformer

    @torch.no_grad()
    def _encode(self, transformer: Transformer, texts: Sequence[str]) -> Embedded:
        max_length = min(self.settings["max_length"], transformer.max_length)
        limit = max_length * CHARACTERS_PER_TOKEN
        clipped = [text[:limit] for text in texts]
        tokens = pretrained.tokenize(transformer.tokenizer, clipped, truncation=True, max_length=max_length)
        batches = list(self._batches(tokens["input_ids"]))
        features = torch.cat([self._pool(transformer, transformer.collate(tokens, rows)) for rows in batches])
        if not features.isfinite().all():
            raise InputError(f"{self.settings['name']} overflows in {self.number_format}. Use the precision float32.")
        restore = np.concatenate(batches).argsort()
        encoded = list(zip(texts, tokens.encodings, strict=True))
        tokenizer = transformer.tokenizer
        return Embedded(
            features.cpu().numpy()[restore],
            np.array([bool(encoding.overflowing) or len(text) > limit for text, encoding in encoded]),
            np.array([_unread_share(text, encoding, tokenizer.unk_token_id) for text, encoding in encoded], np.float32)
            * (tokenizer.vocab_size < ONE_LANGUAGE),
        )

    def _batches(self, token_ids: list[list[int]]) -> Iterator[list[int]]:
        """Texts of one length go together, so nothing is padded and no text's features depend on another's."""
        budget = TOKENS_PER_BATCH.get(self.device.type, TOKENS_PER_BATCH["other"])
        by_length = defaultdict(list)
        for row, ids in enumerate(token_ids):
            by_length[len(ids)].append(row)
        for length, rows in by_length.items():
            size = max(1, budget // length)
            yield from (rows[start : start + size] for start in range(0, len(rows), size))

    def _pool(self, transformer: Transformer, batch: dict[str, Tensor]) -> Tensor:
        half = precision.DTYPES[self.number_format] if self.number_format in ("bfloat16", "float16") else None
        with torch.autocast(self.device.type, half, enabled=bool(half)):  # and never a Trainer's own
            if self.is_packed:
                layers = _run_layers(transformer.model.base_model, batch)
            else:
                layers = transformer.model(**batch, output_hidden_states=True, return_dict=True).hidden_states
        last = POOLINGS[self.settings["pooling"]](layers[-1].float())
        early = [layers[n].float().mean(dim=1) for n in self.settings["early_layers"] if n < len(layers) - 1]
        return torch.stack([last, *early], dim=1)  # (texts, layers, hidden)


def text_encoder(settings: TextEncoderSettings, device: str | None = None, precision: Any = None) -> TextEncoder:
    """For inference, on the best device present unless one is named. `precision` overrides the settings'."""
    settings = pinned(settings | {"precision": precision or settings["precision"]})
    return TextEncoder(settings, pretrained.pick_device(device))


def default_text_encoder(name: str | None = None, device: str | None = None, precision: Any = None) -> TextEncoder:
    """As qa/faq has it, so that they share a cache."""
    settings = defaults("qa/faq", "model.encoder")
    return text_encoder(settings | {"name": name or settings["name"]}, device, precision)


def _run_layers(body: Any, batch: dict[str, Tensor]) -> list[Tensor]:
    """The embeddings and each layer's states, for texts of one length, without transformers' masks and wrappers."""
    texts, length = batch["input_ids"].shape
    x = body.embeddings(input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids")).flatten(0, 1)
    if hasattr(body, "embeddings_project"):
        x = body.embeddings_project(x).to(x.dtype)
    states = [x]
    for layer in body.encoder.layer:
        x = layer.attention.output(packed.attend(layer.attention.self, x, [(texts, length)]), x)
        x = layer.output(layer.intermediate(x), x)
        states.append(x)
    return [x.view(texts, length, -1) for x in states]


def _unread_share(text: str, encoding: Any, unknown: int | None) -> float:
    """How much of a text lies in words that the vocabulary lacks, and so spells out in pieces or skips."""
    words = defaultdict(list)
    for word, token, (start, end) in zip(encoding.word_ids, encoding.ids, encoding.offsets, strict=True):
        if text[start:end].isalpha():
            words[word].append((token, text[start:end]))
    read = unread = 0
    for (token, first), *rest in words.values():
        letters = len(first) + sum(len(piece) for _, piece in rest)
        if rest or token == unknown or (letters == 1 and not first.isascii()):
            unread += letters
        else:
            read += letters
    return unread / max(read + unread, 1)


def _texts_of(pairs: Sequence[Any]) -> list[str]:
    return [text for pair in pairs for text in (pair.question, pair.answer)]


def _by_length(text: str) -> tuple[int, str]:
    return len(text), text
