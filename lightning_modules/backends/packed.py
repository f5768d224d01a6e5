"""A BERT-like encoder's own layers, run on tokens laid end to end, so that no work goes into padding."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

FAMILIES = ("bert", "roberta", "xlm-roberta", "electra")  # transformers builds their layers alike


def can_pack(config: Any) -> bool:
    return config.model_type in FAMILIES and not getattr(config, "is_decoder", False)


def run_packed(model: Any, batch: Mapping[str, Tensor], *, every_token: bool) -> tuple[list[Tensor], Tensor]:
    """The first token's state in each layer, and the last layer's padded states.

    Unless `every_token` is wanted of the last layer, most of it is computed for the first token alone.
    """
    body, mask = model.base_model, batch["attention_mask"].bool()
    lengths = mask.sum(dim=1)
    starts, (lengths, counts) = lengths.cumsum(dim=0) - lengths, lengths.unique_consecutive(return_counts=True)
    runs = list(zip(counts.tolist(), lengths.tolist(), strict=True))
    x = body.embeddings(input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids"))[mask]
    if hasattr(body, "embeddings_project"):
        x = body.embeddings_project(x).to(x.dtype)
    firsts = []
    for layer in body.encoder.layer:
        mixed = _attend(layer.attention.self, x, runs)  # (tokens, hidden)
        if layer is body.encoder.layer[-1] and not every_token:
            mixed, x, mask, starts = mixed[starts], x[starts], mask[:, :1], torch.arange(len(mask))
        x = layer.attention.output(mixed, x)
        x = layer.output(layer.intermediate(x), x)
        firsts.append(x[starts])
    return firsts, x.new_zeros(*mask.shape, x.shape[1]).index_put_((mask,), x)


def classify(model: Any, states: Tensor) -> Any:
    """A reranker's logits. BERT keeps its pooler in the body, and the others in the classifier."""
    pooler = getattr(model.base_model, "pooler", None)
    return model.classifier(pooler(states) if pooler else states)


def fuse_projections(layers: Any) -> None:
    """For inference: query, key and value from one product, whose input is converted once."""
    for attention in (layer.attention.self for layer in layers):
        attention.fused, others = attention.query, (attention.key, attention.value)
        for name, first in attention.fused.named_parameters():
            first.data = torch.cat([first, *(getattr(other, name) for other in others)])
        del attention.query, attention.key, attention.value


def _attend(attention: Any, x: Tensor, runs: Sequence[tuple[int, int]]) -> Tensor:
    """Each run is (pairs, length). Pairs of one length attend side by side, and need no mask."""
    if hasattr(attention, "fused"):
        projected = attention.fused(x)
    else:
        projected = torch.cat([attention.query(x), attention.key(x), attention.value(x)], dim=1)
    mixed = []
    for run, part in zip(runs, projected.split([pairs * length for pairs, length in runs]), strict=True):
        query, key, value = part.view(*run, 3, attention.num_attention_heads, -1).permute(2, 0, 3, 1, 4).contiguous()
        # At these lengths, plain products beat scaled_dot_product_attention on a CPU.
        weights = (query @ key.mT).mul_(key.shape[-1] ** -0.5).softmax(dim=-1)  # (pairs, heads, length, length)
        mixed.append((attention.dropout(weights) @ value).transpose(1, 2).reshape(-1, x.shape[1]))
    return torch.cat(mixed)
