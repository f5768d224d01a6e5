"""Any Hugging Face encoder, as a function from pairs to features."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Literal, NamedTuple, NotRequired

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from typing_extensions import TypedDict

from datamodules.io.errors import InputError
from datamodules.qa.pairs import Pair
from lightning_modules.backends import precision, pretrained
from lightning_modules.backends.int8 import quantise
from lightning_modules.backends.packed import can_pack, classify, fuse_projections, run_packed

log = logging.getLogger(__name__)

TOKENS_PER_BATCH = {"cpu": 2_000, "other": 32_000}
CHARACTERS_PER_TOKEN = 30  # more than any text needs; a longer one is clipped before it is tokenised
MEASURED_IN_INT8 = {"cross-encoder/ms-marco-MiniLM-L6-v2"}  # large activations can spoil other models


class EncoderSettings(TypedDict):
    """Described in experiments/qa/_base.yaml."""

    name: str
    revision: str | None
    max_length: PositiveInt
    layers: PositiveInt
    means: bool
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]
    train_layers: NonNegativeInt | Literal["all"]
    partner: NotRequired[str | None]
    partner_revision: NotRequired[str | None]


class Encoded(NamedTuple):
    features: Tensor  # (pairs, dim)
    logit: Tensor  # (pairs,): a reranker's own score, or 0 from a plain encoder
    cut: Tensor  # (pairs,): whether the text ran past the encoder's length

    def take(self, rows: Tensor | slice) -> "Encoded":
        return Encoded(*(part[rows] for part in self))

    def to(self, device: torch.device | str) -> "Encoded":
        return Encoded(*(part.to(device) for part in self))

    @staticmethod
    def cat(parts: Sequence["Encoded"]) -> "Encoded":
        return Encoded(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))

    @staticmethod
    def join(views: Sequence["Encoded"]) -> "Encoded":
        """The same pairs as several encoders saw them."""
        features, logits, cut = zip(*views, strict=True)
        if len(views) == 1:
            return views[0]
        return Encoded(torch.cat(features, dim=1), torch.stack(logits).mean(dim=0), torch.stack(cut).any(dim=0))


def pinned(settings: EncoderSettings) -> EncoderSettings:
    name, revision = pretrained.pin(settings["name"], settings["revision"])
    result = settings | {"name": name, "revision": revision}
    if partner := settings.get("partner"):
        if settings["train_layers"]:
            raise InputError("An encoder with a partner stays frozen. Set encoder.train_layers=0.")
        result["partner"], result["partner_revision"] = pretrained.pin(partner, settings.get("partner_revision"))
    return result


def members(settings: EncoderSettings) -> list[EncoderSettings]:
    """The settings of the encoder alone, and of its partner if it has one."""
    own = settings.copy()
    partner, revision = own.pop("partner", None), own.pop("partner_revision", None)
    return [own, own | {"name": partner, "revision": revision}] if partner else [own]


def number_format(settings: EncoderSettings, device: torch.device) -> str:
    return precision.resolve(settings["precision"], device, int8=settings["name"] in MEASURED_IN_INT8)


def report_cut(cut: Tensor) -> None:
    if cut.any():
        log.warning(f"{int(cut.sum()):,} of {len(cut):,} pairs were longer than the encoder's max_length and were cut.")


class PairEncoder(nn.Module):
    """The first token's state in the last `layers` layers and, with `means`, the question's and the answer's mean."""

    def __init__(self, settings: EncoderSettings, dtype: torch.dtype = torch.float32) -> None:
        import transformers

        super().__init__()
        self.settings, self.in_bfloat16 = settings, False
        source = settings["name"], settings["revision"] or "main"
        config = pretrained.load(transformers.AutoConfig, *source)
        self.is_reranker = config.num_labels <= 2 and "ForSequenceClassification" in str(config.architectures)
        kind = transformers.AutoModelForSequenceClassification if self.is_reranker else transformers.AutoModel
        self.model = pretrained.load(kind, *source, dtype=dtype)
        if config.is_encoder_decoder:
            self.model, self.is_reranker = self.model.get_encoder(), False
        self.tokenizer = pretrained.load(transformers.AutoTokenizer, *source, padding_side="right")
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        limits = self.tokenizer.model_max_length, getattr(config, "max_position_embeddings", settings["max_length"])
        self.max_length = min(settings["max_length"], *limits)
        self.layers = min(settings["layers"], config.num_hidden_layers)
        self.dim = config.hidden_size * (self.layers + 2 * settings["means"])
        self._unfreeze(settings["train_layers"], config.num_hidden_layers)

    @classmethod
    def frozen(
        cls, settings: EncoderSettings, device: torch.device, tuned: Mapping[str, Tensor] | None = None
    ) -> "PairEncoder":
        """Ready for inference on `device`, on the path that its precision asks for. `tuned` has fine-tuned weights."""
        chosen = number_format(settings, device)
        # A projection magnifies rounding in quiet directions, and whole bfloat16 states are too coarse for that.
        encoder = cls(settings | {"train_layers": 0}, torch.float16 if chosen == "float16" else torch.float32)
        encoder.to(device).load_state_dict(tuned or {}, strict=False)
        encoder.in_bfloat16 = chosen == "bfloat16"
        if chosen == "int8" and not (encoder.is_packed and encoder.model.config.hidden_act == "gelu"):
            raise InputError(f"The precision int8 needs a BERT-like encoder, and {settings['name']} is not one.")
        if encoder.is_packed:
            precision.keep_freed_memory()
            layers = encoder.model.base_model.encoder.layer
            fuse_projections(layers)
            if chosen == "int8":
                quantise(layers, encoder)
            for linear in (part for part in layers.modules() if isinstance(part, nn.Linear)):
                linear.to(precision.DTYPES[chosen])  # what the products are added to stays in float32
        precision.announce(settings["name"], device, f"packed {chosen}" if encoder.is_packed else chosen)
        return encoder

    @property
    def is_packed(self) -> bool:
        """Packing makes a call for each length. That pays on a CPU, where padding costs more than calls do."""
        plain = self.settings["precision"] == "float32"
        return not plain and self.model.device.type == "cpu" and can_pack(self.model.config)

    def _unfreeze(self, layers: int | str, depth: int) -> None:
        self.model.requires_grad_(False).train(bool(layers))
        if layers == "all":
            for name, parameter in self.model.base_model.named_parameters():
                parameter.requires_grad = "pooler" not in name  # DDP refuses a parameter that may get no gradient
        elif layers:
            stacks = [part for part in self.model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
            if not stacks or int(layers) > depth:
                raise InputError(f"{self.settings['name']} has no {layers} separate layers. Use fewer, or `all`.")
            stacks[0][-int(layers) :].requires_grad_(True)

    def forward(self, pairs: Sequence[Pair]) -> Encoded:
        """Encode in batches of like length, which wastes no work on padding, and answer in the pairs' own order."""
        limit = self.max_length * CHARACTERS_PER_TOKEN
        texts = [pair.question[:limit] for pair in pairs], [pair.answer[:limit] for pair in pairs]
        tokens = self.tokenizer(*texts, truncation=True, max_length=self.max_length)
        lengths = torch.tensor([len(ids) for ids in tokens["input_ids"]])
        order = lengths.argsort(stable=True)
        features, logits = zip(*(self._run(tokens, rows) for rows in self._batches(order, lengths)), strict=True)
        cut = [
            bool(encoding.overflowing) or max(len(pair.question), len(pair.answer)) > limit
            for pair, encoding in zip(pairs, tokens.encodings, strict=True)
        ]
        back = order.argsort()
        return Encoded(torch.cat(features)[back], torch.cat(logits)[back], torch.tensor(cut, device=self.model.device))

    def _batches(self, order: Tensor, lengths: Tensor) -> Iterator[list[int]]:
        budget = TOKENS_PER_BATCH.get(self.model.device.type, TOKENS_PER_BATCH["other"])
        rows: list[int] = []
        for row, length in zip(order.tolist(), lengths[order].tolist(), strict=True):
            if rows and (len(rows) + 1) * length > budget:
                yield rows
                rows = []
            rows.append(row)
        yield rows

    def _run(self, tokens: Any, rows: list[int]) -> tuple[Tensor, Tensor]:
        fill = {"input_ids": self.tokenizer.pad_token_id}
        batch = {name: self._pad([ids[i] for i in rows], fill.get(name, 0)) for name, ids in tokens.items()}
        firsts, last, logits = self._states(batch)
        parts = [first.float() for first in firsts[-self.layers :]]  # each (batch, hidden)
        if self.settings["means"]:
            owners = self._pad([[-1 if own is None else own for own in tokens.sequence_ids(i)] for i in rows], -1)
            sides = torch.stack([owners == 0, owners == 1], dim=1).float()  # (batch, 2, tokens)
            with torch.autocast(self.model.device.type, enabled=False):
                parts.append((sides @ last.float() / sides.sum(dim=2, keepdim=True).clamp(min=1)).flatten(1))
        logits = parts[0].new_zeros(len(rows), 1) if logits is None else logits.float()
        return torch.cat(parts, dim=1), logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]

    def _pad(self, rows: Sequence[list[int]], fill: int) -> Tensor:
        longest = max(map(len, rows))
        padded = np.array([row + [fill] * (longest - len(row)) for row in rows], dtype=np.int64)
        return torch.from_numpy(padded).to(self.model.device)

    def _states(self, batch: Mapping[str, Tensor]) -> tuple[list[Tensor], Tensor, Tensor | None]:
        """The first token in each layer, the last layer, and a reranker's logits."""
        mixed = torch.autocast(self.model.device.type, torch.bfloat16) if self.in_bfloat16 else nullcontext()
        if self.is_packed:
            with mixed:
                firsts, last = run_packed(self.model, batch, every_token=self.settings["means"])
            return firsts, last, classify(self.model, last) if self.is_reranker else None
        with mixed:
            output = self.model(**batch, output_hidden_states=True)
        return [states[:, 0] for states in output.hidden_states], output.hidden_states[-1], output.get("logits")
