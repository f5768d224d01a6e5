"""The open-vocabulary detector. `Grounder` is all that the rest of the project knows of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from fieldmark.encoders import pretrained
from fieldmark.encoders.vision.pixels import as_pixels
from fieldmark.encoders.vision.scene import Regions
from fieldmark.io.errors import InputError

PHRASES_PER_BATCH = 64


class Grounder(nn.Module, ABC):
    """Photos and phrases are encoded apart, so each is encoded once however many of the other it meets."""

    @abstractmethod
    def propose(self, images: Sequence[Image.Image], salience: Tensor | None, share: float) -> list[Regions]:
        """Each photo's regions. It may look at only the `share` of a photo with the most `salience`."""

    @abstractmethod
    def embed(self, phrases: Sequence[str]) -> Tensor:
        """Unit vectors, (phrases, dim)."""


class OwlViT(Grounder):
    MEAN = (0.48145466, 0.4578275, 0.40821073)
    STD = (0.26862954, 0.26130258, 0.27577711)

    def __init__(self, name: str, revision: str, dtype: torch.dtype) -> None:
        import transformers

        super().__init__()
        kind = pretrained.load(transformers.AutoConfig, name, revision).model_type
        if kind != "owlvit":
            raise InputError(f"The grounder must be an OWL-ViT model, and {name} is a {kind}.")
        self.model = pretrained.load(transformers.OwlViTForObjectDetection, name, revision, dtype=dtype)
        self.tokenizer = pretrained.load(transformers.AutoTokenizer, name, revision)

    def propose(self, images: Sequence[Image.Image], salience: Tensor | None, share: float) -> list[Regions]:
        model = self.model
        tower = model.owlvit.vision_model
        side = tower.config.image_size // tower.config.patch_size
        pixels = as_pixels(images, tower.config.image_size, self.MEAN, self.STD)
        tokens = tower.embeddings(pixels.to(model.device, model.dtype))
        kept = torch.arange(side**2, device=model.device).expand(len(images), -1)  # (photos, regions)
        if salience is not None and share < 1:
            # Patches keep their size and place, which small parts need; shrinking the photo would lose them.
            kept = _most_salient(salience, side, share)
            tokens = torch.cat([tokens[:, :1], tokens[:, 1:].take_along_dim(kept[..., None], dim=1)], dim=1)
        states = tower.encoder(inputs_embeds=tower.pre_layernorm(tokens)).last_hidden_state
        states = tower.post_layernorm(states)
        states = model.layer_norm(states[:, 1:] * states[:, :1])  # (photos, regions, hidden)
        box_logits = model.box_head(states).float() + model.box_bias.float()[kept]
        centre, extent = box_logits.sigmoid().chunk(2, dim=-1)
        boxes = torch.cat([centre - extent / 2, centre + extent / 2], dim=-1).clamp(0, 1)
        head = model.class_head
        embeddings = functional.normalize(head.dense0(states).float(), dim=-1)
        shift = head.logit_shift(states).float()
        scale = functional.elu(head.logit_scale(states).float()) + 1
        return [Regions(*parts) for parts in zip(boxes, embeddings, shift[..., 0], scale[..., 0], strict=True)]

    def embed(self, phrases: Sequence[str]) -> Tensor:
        owl = self.model.owlvit
        limit = owl.text_model.config.max_position_embeddings
        tokens = pretrained.tokenize(self.tokenizer, list(phrases), truncation=True, max_length=limit)["input_ids"]
        result = torch.empty(len(phrases), owl.text_projection.out_features, device=self.model.device)
        by_length = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
        for start in range(0, len(tokens), PHRASES_PER_BATCH):
            rows = by_length[start : start + PHRASES_PER_BATCH]
            ids = nn.utils.rnn.pad_sequence([torch.tensor(tokens[row]) for row in rows], batch_first=True)
            # Attention is causal, so the padding after a phrase's last token cannot reach it.
            states = owl.text_model(input_ids=ids.to(self.model.device)).last_hidden_state
            last_tokens = [len(tokens[row]) - 1 for row in rows]
            result[rows] = owl.text_projection(states[range(len(rows)), last_tokens]).float()
        return functional.normalize(result, dim=1)


def _most_salient(salience: Tensor, side: int, share: float) -> Tensor:
    """The numbers of the most salient `share` of each photo's patches, in rising order."""
    resized = functional.interpolate(salience[:, None].sqrt(), side, mode="bilinear")
    smoothed = functional.avg_pool2d(resized, 3, stride=1, padding=1, count_include_pad=False)
    count = max(1, round(share * side**2))
    return smoothed.flatten(1).topk(count).indices.sort().values
