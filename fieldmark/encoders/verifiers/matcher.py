"""SigLIP (Zhai et al. 2023) as a second opinion. It knows how well a whole text fits a photo."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from fieldmark.encoders import pretrained
from fieldmark.encoders.verifiers.protocol import Question
from fieldmark.encoders.vision.pixels import as_pixels

MIDDLE = (0.5, 0.5, 0.5)  # its pixels' mean and deviation
SOFTER = 3.0  # its logits are about this many times as large as a verifier's


class Matcher:
    def __init__(self, name: str, revision: str, device: torch.device, dtype: torch.dtype) -> None:
        import transformers

        self.model = pretrained.load(transformers.SiglipModel, name, revision, dtype=dtype).to(device)
        # SigLIP's own class of tokenizer needs SentencePiece.
        self.tokenizer = pretrained.load(transformers.PreTrainedTokenizerFast, name, revision)

    @torch.no_grad()
    def look(self, image: Image.Image) -> "MatcherView":
        tower = self.model.vision_model
        pixels = as_pixels([image], tower.config.image_size, MIDDLE, MIDDLE).to(self.model.device, self.model.dtype)
        return MatcherView(self, tower(pixel_values=pixels).pooler_output)

    @torch.no_grad()
    def logits(self, photo: Tensor, texts: Sequence[str]) -> Tensor:
        """It reads a text's start alone, and was trained with every text padded to that length."""
        model, length = self.model, self.model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "truncation": True, "max_length": length, "return_tensors": "pt"}
        ids = pretrained.tokenize(self.tokenizer, list(texts), **options)["input_ids"].to(model.device)
        cosines = functional.cosine_similarity(model.text_model(input_ids=ids).pooler_output.float(), photo.float())
        return (cosines * model.logit_scale.float().exp() + model.logit_bias.float()).cpu()


class MatcherView:
    def __init__(self, matcher: Matcher, photo: Tensor) -> None:
        self.matcher, self.photo = matcher, photo

    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        """Each question is a caption, and its answers are yes and no."""
        logits = self.matcher.logits(self.photo, [question.text for question in questions]) / SOFTER
        return list(functional.logsigmoid(torch.stack([logits, -logits], dim=1)))
