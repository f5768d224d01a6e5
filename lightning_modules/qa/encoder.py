"""Any Hugging Face encoder, as a function from pairs to features."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from typing_extensions import TypedDict

from datamodules.errors import InputError
from datamodules.qa.pairs import Pair
from lightning_modules import pretrained

log = logging.getLogger(__name__)

TOKENS_PER_BATCH = {"cpu": 1_500, "other": 32_000}
CHARACTERS_PER_TOKEN = 30  # more than any text needs; a longer one is clipped before it is tokenised


class EncoderSettings(TypedDict):
    """Described in experiments/qa/_base.yaml."""

    name: str
    revision: str | None
    max_length: PositiveInt
    layers: PositiveInt
    means: bool
    precision: Literal["float32", "bfloat16", "float16"]
    train_layers: NonNegativeInt | Literal["all"]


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


def pinned(settings: EncoderSettings) -> EncoderSettings:
    name, revision = pretrained.pin(settings["name"], settings["revision"])
    return settings | {"name": name, "revision": revision}


def report_cut(cut: Tensor) -> None:
    if cut.any():
        log.warning(f"{int(cut.sum()):,} of {len(cut):,} pairs were longer than the encoder's max_length and were cut.")


class PairEncoder(nn.Module):
    """The first token's state in the last `layers` layers and, with `means`, the question's and the answer's mean."""

    def __init__(self, settings: EncoderSettings) -> None:
        import transformers

        super().__init__()
        self.settings = settings
        source = settings["name"], settings["revision"] or "main"
        config = pretrained.load(transformers.AutoConfig, *source)
        self.is_reranker = config.num_labels <= 2 and "ForSequenceClassification" in str(config.architectures)
        kind = transformers.AutoModelForSequenceClassification if self.is_reranker else transformers.AutoModel
        dtype = torch.float32 if settings["train_layers"] else getattr(torch, settings["precision"])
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
        batch = self.tokenizer.pad({name: [ids[i] for i in rows] for name, ids in tokens.items()}, return_tensors="pt")
        output = self.model(**batch.to(self.model.device), output_hidden_states=True)
        parts = [states[:, 0].float() for states in output.hidden_states[-self.layers :]]  # each (batch, hidden)
        if self.settings["means"]:
            last = output.hidden_states[-1].float()  # (batch, tokens, hidden)
            for side in (0, 1):
                masks = [torch.tensor([owner == side for owner in tokens.sequence_ids(i)]) for i in rows]
                mask = nn.utils.rnn.pad_sequence(masks, batch_first=True).to(last)[..., None]  # (batch, tokens, 1)
                parts.append((last * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1))
        logits = output.logits.float() if self.is_reranker else parts[0].new_zeros(len(rows), 1)
        return torch.cat(parts, dim=1), logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
