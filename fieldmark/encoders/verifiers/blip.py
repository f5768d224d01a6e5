"""BLIP-VQA (Li et al. 2022), arranged for many short questions about one photo.

transformers projects the photo's 577 tokens to keys and values anew for every question, which is most of a question's
cost. Here that is done once a photo. Questions are packed end to end with no padding, and a choice between answers
takes only the decoder's first step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from fieldmark.encoders import pretrained
from fieldmark.encoders.verifiers.protocol import Question
from fieldmark.encoders.vision.grounder import OwlViT
from fieldmark.encoders.vision.pixels import as_pixels

QUESTIONS_PER_BATCH = 32
QUESTION_TOKENS, ANSWER_TOKENS = 96, 5


class Blip:
    def __init__(self, name: str, revision: str, device: torch.device, dtype: torch.dtype) -> None:
        import transformers

        self.model = pretrained.load(transformers.BlipForQuestionAnswering, name, revision, dtype=dtype).to(device)
        self.tokenizer = pretrained.load(transformers.AutoTokenizer, name, revision)
        self.device, self.dtype = device, dtype

    @torch.no_grad()
    def look(self, image: Image.Image, detail: float = 1.0) -> "BlipView":
        return BlipView(self, self.encode(image, detail))

    def encode(self, image: Image.Image, detail: float = 1.0) -> Tensor:
        """The vision tower, with the fused attention that transformers' BLIP lacks. (patches, hidden)"""
        tower = self.model.vision_model
        patches = max(1, round(detail * tower.config.image_size / tower.config.patch_size))
        pixels = as_pixels([image], patches * tower.config.patch_size, OwlViT.MEAN, OwlViT.STD)  # both use CLIP's
        x = tower.embeddings(pixels.to(self.device, self.dtype), interpolate_pos_encoding=detail < 1)[0]
        for layer in tower.encoder.layers:
            query, key, value = layer.self_attn.qkv(layer.layer_norm1(x)).chunk(3, dim=-1)
            x = x + layer.self_attn.projection(_multi_head(query, key, value, layer.self_attn.num_heads))
            x = x + layer.mlp(layer.layer_norm2(x))
        return tower.post_layernorm(x)


class BlipView:
    def __init__(self, blip: Blip, patches: Tensor) -> None:
        self.model, self.tokenizer, self.device = blip.model, blip.tokenizer, blip.device
        self.heads = self.model.config.text_config.num_attention_heads
        crossings = [layer.crossattention.self for layer in self.model.text_encoder.encoder.layer]
        self.photo = [(crossing.key(patches), crossing.value(patches)) for crossing in crossings]
        self.asked: dict[str, Tensor] = {}  # the decoder's first state for each question

    @torch.no_grad()
    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        new = [text for text in dict.fromkeys(question.text for question in questions) if text not in self.asked]
        for start in range(0, len(new), QUESTIONS_PER_BATCH):
            texts = new[start : start + QUESTIONS_PER_BATCH]
            self.asked.update(zip(texts, self._first_step(*self._read(texts)), strict=True))
        rows = {answers: self._output_rows(answers) for answers in {question.answers for question in questions}}
        logits = (functional.linear(self.asked[question.text], *rows[question.answers]) for question in questions)
        return [row.log_softmax(dim=0) for row in logits]

    @torch.no_grad()
    def answer(self, question: str, count: int) -> dict[str, float]:
        config, (states, _) = self.model.config.text_config, self._read([question])
        found = self.model.text_decoder.generate(
            input_ids=torch.tensor([[config.bos_token_id]], device=self.device),
            encoder_hidden_states=states[None],
            eos_token_id=config.sep_token_id,
            pad_token_id=config.pad_token_id,
            max_new_tokens=ANSWER_TOKENS,
            num_beams=max(count, 2),
            num_return_sequences=count,
            length_penalty=0.0,
            output_scores=True,
            return_dict_in_generate=True,
        )
        texts = self.tokenizer.batch_decode(found.sequences[:, 1:], skip_special_tokens=True)
        return dict(zip(texts, found.sequences_scores.tolist(), strict=True))

    def _read(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The questions' states, (tokens, hidden), and which question each token is of, (tokens,)."""
        encoder = self.model.text_encoder
        tokens = _token_ids(self.tokenizer, texts, truncation=True, max_length=QUESTION_TOKENS)
        packed = [(token, place, owner) for owner, row in enumerate(tokens) for place, token in enumerate(row)]
        ids, places, owners = torch.tensor(packed, device=self.device).T
        x = encoder.embeddings(input_ids=ids[None], position_ids=places[None])[0]
        same_question = owners[:, None] == owners
        for layer, (keys, values) in zip(encoder.encoder.layer, self.photo, strict=True):
            own = layer.attention.self
            x = self._attend(layer.attention, x, own.key(x), own.value(x), same_question)
            x = self._attend(layer.crossattention, x, keys, values)
            x = layer.feed_forward_chunk(x)
        return x, owners

    def _first_step(self, states: Tensor, owners: Tensor) -> Tensor:
        """What the decoder's output layer is given for each question's first answer token. (questions, hidden)"""
        decoder, questions = self.model.text_decoder, owners.unique()
        start = torch.full_like(questions, self.model.config.text_config.bos_token_id)
        x = decoder.bert.embeddings(input_ids=start[:, None])[:, 0]
        own_question = questions[:, None] == owners
        for layer in decoder.bert.encoder.layer:
            x = layer.attention.output(layer.attention.self.value(x), x)  # a lone token attends only to itself
            crossing = layer.crossattention.self
            x = self._attend(layer.crossattention, x, crossing.key(states), crossing.value(states), own_question)
            x = layer.feed_forward_chunk(x)
        return decoder.cls.predictions.transform(x).float().cpu()

    def _attend(self, block: Any, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
        return block.output(_multi_head(block.self.query(x), keys, values, self.heads, mask), x)

    def _output_rows(self, answers: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The output layer's weights and biases for these answers alone."""
        output = self.model.text_decoder.cls.predictions.decoder
        first = [ids[0] for ids in _token_ids(self.tokenizer, answers, add_special_tokens=False)]
        return output.weight[first].float().cpu(), output.bias[first].float().cpu()


def _token_ids(tokenizer: Any, texts: Sequence[str], **options: Any) -> list[list[int]]:
    return pretrained.tokenize(tokenizer, list(texts), **options)["input_ids"]


def _multi_head(query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    """Multi-head attention over one sequence. Each tensor is (tokens, hidden)."""
    query, key, value = (part.unflatten(1, (heads, -1)).transpose(0, 1)[None] for part in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, mask)[0].transpose(0, 1).flatten(1)
