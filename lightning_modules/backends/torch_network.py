"""A frozen text encoder's network in torch, on any device."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Encoding
from torch import Tensor, nn

from lightning_modules.backends import packed, precision, pretrained
from lightning_modules.backends.network import Inputs, Network, Outputs, Texts
from lightning_modules.backends.pair_encoder import TOKENS_PER_BATCH
from lightning_modules.backends.transformer import Transformer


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
            precision.keep_freed_memory()
            layers = self.transformer.model.base_model.encoder.layer
            packed.fuse_projections(layers)
            for part in layers.modules():
                if isinstance(part, nn.Linear):
                    part.to(self.dtype)  # what the products are added to stays in float32

    def tokenize(self, texts: Texts) -> list[Encoding]:
        options = {"truncation": True, "max_length": self.facts.max_length}
        return pretrained.tokenize(self.transformer.tokenizer, list(texts), **options).encodings

    @torch.no_grad()
    def run(self, inputs: Inputs, layers: Sequence[int]) -> Outputs:
        model, half = self.transformer.model, None if self.dtype == torch.float32 else self.dtype
        batch = {name: torch.from_numpy(inputs[name]).to(model.device) for name in self.transformer.input_names}
        with torch.autocast(model.device.type, half, enabled=bool(half)):  # and never a Trainer's own
            if self.is_packed:
                states = _run_layers(model.base_model, batch)
            else:
                states = model(**batch, output_hidden_states=True, return_dict=True).hidden_states
        return Outputs([states[layer].float().cpu().numpy() for layer in layers])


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
