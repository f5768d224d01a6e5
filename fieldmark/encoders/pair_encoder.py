"""Any Hugging Face encoder as a torch module from pairs to features, and the partners that its settings may name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fieldmark.encoders import precision, pretrained
from fieldmark.encoders.packed import can_pack, freeze_layers
from fieldmark.encoders.pair_features import OUTSIDE, PairArrays, TextPair, texts_of, were_cut, were_unreadable
from fieldmark.encoders.settings import EncoderSettings
from fieldmark.encoders.transformer import Transformer, pad
from fieldmark.io.errors import InputError

TOKENS_PER_BATCH = {"cpu": 2_000, "other": 32_000}
# `auto` chooses int8 only for these. Large activations can make it inaccurate for other models.
MEASURED_IN_INT8 = {"cross-encoder/ms-marco-MiniLM-L6-v2", "deepset/tinyroberta-squad2", "deepset/roberta-base-squad2"}


class Encoded(NamedTuple):
    """`PairArrays` as tensors."""

    features: Tensor  # (pairs, dim)
    logit: Tensor  # (pairs,): a reranker's own score, or 0 from a plain encoder
    cut: Tensor  # (pairs,): whether the text ran past the encoder's length
    unreadable: Tensor  # (pairs,)

    def take(self, rows: Tensor | slice) -> "Encoded":
        return Encoded(*(part[rows] for part in self))

    def to(self, device: torch.device | str) -> "Encoded":
        return Encoded(*(part.to(device) for part in self))

    def arrays(self) -> PairArrays:
        return PairArrays(*(part.detach().cpu().numpy() for part in self))

    @staticmethod
    def cat(parts: Sequence["Encoded"]) -> "Encoded":
        return Encoded(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))

    @staticmethod
    def join(views: Sequence["Encoded"]) -> "Encoded":
        """The same pairs as several encoders saw them."""
        if len(views) == 1:
            return views[0]
        features, logits, cut, unreadable = zip(*views, strict=True)
        flags = torch.stack(cut).any(dim=0), torch.stack(unreadable).all(dim=0)
        return Encoded(torch.cat(features, dim=1), torch.stack(logits).mean(dim=0), *flags)


def pin_pair_encoder(settings: EncoderSettings) -> EncoderSettings:
    name, revision = pretrained.pin(settings["name"], settings["revision"])
    result = settings | {"name": name, "revision": revision}
    if partners := members(settings)[1:]:
        if settings["train_layers"]:
            raise InputError(
                "An encoder with a partner stays frozen. Set encoder.train_layers=0, "
                "and fine-tune it in a stage of its own, as qa/custom does."
            )
        names, revisions = zip(*(pretrained.pin(own["name"], own["revision"]) for own in partners), strict=True)
        result["partner"], result["partner_revision"] = list(names), list(revisions)
    return result


def members(settings: EncoderSettings) -> list[EncoderSettings]:
    """The settings of the encoder alone, and then those of each partner."""
    own = settings.copy()
    names, revisions = listed(own.pop("partner", None)), listed(own.pop("partner_revision", None))
    if names and revisions and len(names) != len(revisions):
        raise InputError(f"encoder.partner names {len(names)} models. Give partner_revision for each, or for none.")
    partners = zip_longest(names, revisions[: len(names)])
    return [own, *(own | {"name": name, "revision": revision} for name, revision in partners)]


def tuned_prefix(member: int) -> str:
    """The prefix of one member's weights, in the file that holds the fine-tuned weights of all members."""
    return f"partner{member}." if member else ""


def tuned_members(
    settings: EncoderSettings, tuned: Mapping[str, Tensor] | None
) -> Iterator[tuple[EncoderSettings, dict[str, Tensor]]]:
    """Each of the `members`, with its own part of the fine-tuned weights."""
    for place, member in enumerate(members(settings)):
        prefix = tuned_prefix(place)
        names = [name for name in tuned or () if name.startswith(f"{prefix}model.")]
        yield member, {name.removeprefix(prefix): tuned[name] for name in names} if tuned else {}


def listed(value: str | list[str] | None) -> list[str]:
    return value if isinstance(value, list) else [value] if value else []


def number_format(settings: EncoderSettings, device: torch.device) -> str:
    return precision.resolve(settings["precision"], device, int8=settings["name"] in MEASURED_IN_INT8)


def runs_packed(settings: EncoderSettings, device: torch.device) -> bool:
    """What `PairEncoder.is_packed` will be, without loading the encoder."""
    return _packing_pays(settings, device) and can_pack(pretrained.read_config(settings["name"], settings["revision"]))


def _packing_pays(settings: EncoderSettings, device: torch.device) -> bool:
    """Packing makes a call for each length. That pays on a CPU, where padding costs more than calls do."""
    return device.type == "cpu" and settings["precision"] != "float32"


class PairEncoder(nn.Module):
    """The first token's state in the last `layers` layers and, with `means`, the question's and the answer's mean.

    A reader adds the states of the tokens where it sees the answer begin and end.
    Its weights are float32. A half format rounds only the matrix products of its body, and never the logit.
    """

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.half_format: torch.dtype | None = None  # None follows the Trainer's precision
        spans, label = settings.get("spans", False), settings.get("correct_label")
        self.transformer = Transformer(
            settings["name"], settings["revision"] or "main", spans=spans, correct_label=label
        )
        self.model = self.transformer.model
        self.max_length = min(settings["max_length"], self.transformer.max_length)
        self.layers = min(settings["layers"], self.transformer.depth)
        widths = self.transformer.widths
        self.dim = sum(widths[-self.layers :]) + (2 * widths[-1] if settings["means"] else 0)
        self.dim += 2 * widths[-1] if self.transformer.is_reader else 0
        self.reads_every_token = settings["means"] or self.transformer.is_reader  # of the last layer
        self.unfreeze(settings["train_layers"])

    @classmethod
    def frozen(
        cls, settings: EncoderSettings, device: torch.device, tuned: Mapping[str, Tensor] | None = None
    ) -> "PairEncoder":
        """Ready for inference on `device`, in the float format that it asks for. `tuned` has fine-tuned weights."""
        chosen = number_format(settings, device)
        assert chosen != "int8", "`frozen_encoder` runs int8"
        encoder = cls(settings | {"train_layers": 0})
        encoder.load_state_dict(tuned or {}, strict=False)
        pretrained.place(encoder, device)
        # Only the products are rounded: the head's projection would magnify the error of states in half precision.
        if chosen in ("bfloat16", "float16"):
            encoder.half_format = precision.DTYPES[chosen]
        if encoder.is_packed:
            freeze_layers(encoder.model, precision.DTYPES[chosen])
        precision.announce(settings["name"], device, f"packed {chosen}" if encoder.is_packed else chosen)
        return encoder

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def is_packed(self) -> bool:
        return self.transformer.can_pack and _packing_pays(self.settings, self.device)

    @property
    def separate_layers(self) -> Sequence[nn.Module]:
        """Empty if its layers share their weights, as ALBERT's do."""
        depth = self.transformer.depth
        stacks = (part for part in self.model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth)
        return list(next(stacks, ()))

    def unfreeze(self, layers: int | str) -> None:
        self.model.requires_grad_(False).train(bool(layers))
        if layers == "all":
            for name, parameter in self.model.base_model.named_parameters():
                parameter.requires_grad = "pooler" not in name  # DDP refuses a parameter that may get no gradient
        elif layers:
            if int(layers) > len(self.separate_layers):
                raise InputError(f"{self.settings['name']} has no {layers} separate layers. Use fewer, or `all`.")
            for layer in self.separate_layers[-int(layers) :]:
                layer.requires_grad_(True)

    def forward(self, pairs: Sequence[TextPair], *, every_token: bool = False) -> Encoded:
        """Encode in batches of like length, which wastes no work on padding, and answer in the pairs' own order."""
        questions, answers = texts_of(pairs, self.settings, self.max_length)
        tokens = self.transformer.tokenize(questions, answers, self.max_length)
        cut = were_cut(pairs, tokens.encodings, self.max_length)
        unreadable = were_unreadable(questions, answers, tokens.encodings, self.transformer.tokenizer.unk_token_id)
        lengths = [len(ids) for ids in tokens["input_ids"]]
        order = sorted(range(len(pairs)), key=lengths.__getitem__)
        every_token |= self.reads_every_token
        batches = [self._encode_batch(tokens, rows, every_token) for rows in self._batches(order, lengths)]
        restore = torch.tensor(order).argsort()
        features, logits = (torch.cat(column)[restore] for column in zip(*batches, strict=True))
        if self.half_format == torch.float16 and not features.isfinite().all():
            raise InputError(f"{self.settings['name']} overflows in float16. Set its precision to bfloat16 or float32.")
        return Encoded(features, logits, *torch.tensor([cut, unreadable], device=self.device))

    @torch.no_grad()
    def arrays(self, pairs: Sequence[TextPair]) -> PairArrays:
        return self(pairs).arrays()

    def _batches(self, order: list[int], lengths: list[int]) -> Iterator[list[int]]:
        budget = TOKENS_PER_BATCH.get(self.device.type, TOKENS_PER_BATCH["other"])
        rows: list[int] = []
        for row in order:
            is_full = (len(rows) + 1) * lengths[row] > budget
            if rows and (is_full or (not self.transformer.can_pad and lengths[row] > lengths[rows[0]])):
                yield rows
                rows = []
            rows.append(row)
        yield rows

    def _encode_batch(self, tokens: Any, rows: list[int], every_token: bool) -> tuple[Tensor, Tensor]:
        batch = self.transformer.collate(tokens, rows)
        with torch.autocast(self.device.type, self.half_format) if self.half_format else nullcontext():
            if self.is_packed:
                states = self.transformer.run_packed(batch, every_token=every_token)
            else:
                states = self.transformer.run_padded(batch)
        parts = [summary.float() for summary in states.summaries[-self.layers :]]  # each (batch, hidden)
        logit = states.logit
        if every_token:
            sides = self._sides([tokens.sequence_ids(row) for row in rows])
        if self.settings["means"]:
            parts.append(self._side_means(states.last, sides))
        if self.transformer.is_reader:
            ends, logit = self._span(states.last, sides)
            parts.append(ends)
        return torch.cat(parts, dim=1), logit

    def _sides(self, sequence_ids: list[list[int | None]]) -> Tensor:
        """0 for a question's token, 1 for an answer's, -1 for a special one, and -2 for padding."""
        return pad([[-1 if side is None else side for side in row] for row in sequence_ids], -2).to(self.device)

    def _span(self, last: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        """The expected states of the span's two ends, and the log-odds of a span against the class token's "none"."""
        with torch.autocast(self.device.type, enabled=False):
            logits = self.model.qa_outputs(last.float()).mT  # (batch, 2, tokens)
            inside = logits.masked_fill(sides[:, None] != 1, OUTSIDE).masked_fill(sides[:, None] == -2, -torch.inf)
            ends = inside.softmax(dim=2) @ last.float()  # (batch, 2, hidden)
        return ends.flatten(1), (inside.logsumexp(dim=2) - logits[..., self.transformer.class_token]).mean(dim=1)

    def _side_means(self, last: Tensor, sides: Tensor) -> Tensor:
        """The question's mean state, then the answer's."""
        masks = torch.stack([sides == 0, sides == 1], dim=1).float()  # (batch, 2, tokens)
        with torch.autocast(self.device.type, enabled=False):
            sums = masks @ last.float()
        return (sums / masks.sum(dim=2, keepdim=True).clamp(min=1)).flatten(1)
