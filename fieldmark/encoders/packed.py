"""A BERT-like encoder's own layers, run on tokens laid end to end, so that no work goes into padding."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fieldmark.encoders.precision import keep_freed_memory

FAMILIES = ("bert", "roberta", "xlm-roberta", "electra")  # transformers builds their layers alike


def can_pack(config: Mapping[str, Any]) -> bool:
    return config.get("model_type") in FAMILIES and not config.get("is_decoder")


def run_packed(model: Any, batch: Mapping[str, Tensor], *, every_token: bool) -> tuple[list[Tensor], Tensor]:
    """The first token's state in each layer, and the last layer's padded states.

    Unless `every_token` is wanted of the last layer, most of it is computed for the first token alone.
    """
    body = model.base_model
    mask = batch["attention_mask"].bool()
    lengths = mask.sum(dim=1)
    starts = lengths.cumsum(dim=0) - lengths  # where each pair's first token lies
    run_lengths, run_sizes = lengths.unique_consecutive(return_counts=True)
    runs = list(zip(run_sizes.tolist(), run_lengths.tolist(), strict=True))
    x = body.embeddings(input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids"))[mask]
    if hasattr(body, "embeddings_project"):
        x = body.embeddings_project(x).to(x.dtype)
    first_states = []
    for layer in body.encoder.layer:
        attended = attend(layer.attention.self, x, runs)  # (tokens, hidden)
        if layer is body.encoder.layer[-1] and not every_token:
            attended, x = attended[starts], x[starts]
            mask = mask[:, :1]
            starts = torch.arange(len(mask))
        x = layer.attention.output(attended, x)
        x = layer.output(layer.intermediate(x), x)
        first_states.append(x[starts])
    return first_states, x.new_zeros(*mask.shape, x.shape[1]).index_put_((mask,), x)


def run_every_layer(body: Any, batch: Mapping[str, Tensor]) -> list[Tensor]:
    """The embeddings and each layer's states, for texts of one length, without transformers' masks and wrappers."""
    texts, length = batch["input_ids"].shape
    x = body.embeddings(input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids")).flatten(0, 1)
    if hasattr(body, "embeddings_project"):
        x = body.embeddings_project(x).to(x.dtype)
    states = [x]
    for layer in body.encoder.layer:
        x = layer.attention.output(attend(layer.attention.self, x, [(texts, length)]), x)
        x = layer.output(layer.intermediate(x), x)
        states.append(x)
    return [x.view(texts, length, -1) for x in states]


def classify(model: Any, states: Tensor) -> Any:
    """A reranker's logits. BERT keeps its pooler in the body, and the others in the classifier."""
    pooler = getattr(model.base_model, "pooler", None)
    return model.classifier(pooler(states) if pooler else states)


def freeze_layers(model: Any, dtype: torch.dtype) -> None:
    """For inference only: query, key and value become one product, and every product's weights take `dtype`."""
    keep_freed_memory()
    layers = model.base_model.encoder.layer
    for attention in (layer.attention.self for layer in layers):
        attention.fused = attention.query
        others = attention.key, attention.value
        for name, first in attention.fused.named_parameters():
            first.data = torch.cat([first, *(getattr(other, name) for other in others)])
        del attention.query, attention.key, attention.value
    for part in layers.modules():
        if isinstance(part, nn.Linear):
            part.to(dtype)  # the residual stream stays in float32


def attend(attention: Any, x: Tensor, runs: Sequence[tuple[int, int]]) -> Tensor:
    """Each run is (pairs, length). Pairs of one length attend side by side, and need no mask."""
    if hasattr(attention, "fused"):
        projected = attention.fused(x)
    else:
        projected = torch.cat([attention.query(x), attention.key(x), attention.value(x)], dim=1)
    attended = []
    for run, part in zip(runs, projected.split([pairs * length for pairs, length in runs]), strict=True):
        query, key, value = part.view(*run, 3, attention.num_attention_heads, -1).permute(2, 0, 3, 1, 4).contiguous()
        # At these lengths, plain products beat scaled_dot_product_attention on a CPU.
        weights = (query @ key.mT).mul_(key.shape[-1] ** -0.5).softmax(dim=-1)  # (pairs, heads, length, length)
        attended.append((attention.dropout(weights) @ value).transpose(1, 2).reshape(-1, x.shape[1]))
    return torch.cat(attended)
