"""BLIP-VQA (Li et al. 2022), arranged for many short questions about one photo.

transformers projects the photo's 577 tokens to keys and values anew for every question, which is most of a question's
cost. Here that is done once a photo. Questions are packed end to end with no padding, and a choice between answers
takes only the decoder's first step. Attention alone goes question by question: a batch would change its last bits,
which int8 can turn into another answer.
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

QUESTIONS_PER_BATCH, OPEN_PER_BATCH = 64, 8
QUESTION_TOKENS, ANSWER_TOKENS = 96, 5

Memory = tuple[Tensor, Tensor]  # the keys and values that a question attends to


class Blip:
    def __init__(self, name: str, revision: str, device: torch.device, dtype: torch.dtype) -> None:
        import transformers

        self.model = pretrained.load(transformers.BlipForQuestionAnswering, name, revision, dtype=dtype).to(device)
        self.tokenizer = pretrained.load(transformers.AutoTokenizer, name, revision)
        self.device, self.dtype = device, self.model.dtype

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
            joined = _by_head(layer.self_attn.qkv(layer.layer_norm1(x)), 3 * layer.self_attn.num_heads)
            x = x + layer.self_attn.projection(_attention(*joined.chunk(3, dim=1)))
            x = x + layer.mlp(layer.layer_norm2(x))
        return tower.post_layernorm(x)


class BlipView:
    def __init__(self, blip: Blip, patches: Tensor) -> None:
        self.model, self.tokenizer, self.device = blip.model, blip.tokenizer, blip.device
        self.heads = self.model.config.text_config.num_attention_heads
        layers = self.model.text_encoder.encoder.layer
        self.photo = [self._memories(layer.crossattention, patches, [len(patches)]) for layer in layers]
        self.asked: dict[str, Tensor] = {}  # the logits of each question's first answer token

    @torch.no_grad()
    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        new = [text for text in dict.fromkeys(question.text for question in questions) if text not in self.asked]
        for start in range(0, len(new), QUESTIONS_PER_BATCH):
            texts = new[start : start + QUESTIONS_PER_BATCH]
            logits = self._next_token(self._starts(len(texts)), self._for_decoder(*self._read(texts)))
            self.asked.update(zip(texts, logits[:, 0].cpu(), strict=True))
        firsts = {answers: self._first_tokens(answers) for answers in {question.answers for question in questions}}
        return [self.asked[question.text][firsts[question.answers]].log_softmax(dim=0) for question in questions]

    @torch.no_grad()
    def answer(self, questions: Sequence[str], count: int) -> list[dict[str, float]]:
        starts = range(0, len(questions), OPEN_PER_BATCH)
        return [each for start in starts for each in self._searched(questions[start : start + OPEN_PER_BATCH], count)]

    def _searched(self, questions: Sequence[str], count: int) -> list[dict[str, float]]:
        """A beam search. transformers' own cannot take several questions, since its BLIP attends to their padding."""
        end, memories = self.model.config.text_config.sep_token_id, self._for_decoder(*self._read(questions))
        beams = self._starts(len(questions))  # (questions, beams, tokens)
        scores = torch.zeros(len(questions), 1, device=self.device)
        for _ in range(ANSWER_TOKENS):
            if (has_ended := beams[..., -1] == end).all():
                break
            chances = self._next_token(beams, memories).log_softmax(dim=2).masked_fill(has_ended[..., None], -torch.inf)
            chances[..., end] = chances[..., end].masked_fill(has_ended, 0)
            scores, best = (scores[..., None] + chances).flatten(1).topk(count)
            sources, tokens = best[..., None] // chances.shape[2], best[..., None] % chances.shape[2]
            beams = torch.cat([beams.take_along_dim(sources, dim=1), tokens], dim=2)
        return [
            dict(zip(self.tokenizer.batch_decode(own, skip_special_tokens=True), chances, strict=True))
            for own, chances in zip(beams[..., 1:].tolist(), scores.tolist(), strict=True)
        ]

    def _read(self, texts: Sequence[str]) -> tuple[Tensor, list[int]]:
        """The questions' states, (tokens, hidden), and each question's number of tokens."""
        encoder = self.model.text_encoder
        tokens = _token_ids(self.tokenizer, texts, truncation=True, max_length=QUESTION_TOKENS)
        packed = [(token, place) for row in tokens for place, token in enumerate(row)]
        (ids, places), lengths = torch.tensor(packed, device=self.device).T, list(map(len, tokens))
        x = encoder.embeddings(input_ids=ids[None], position_ids=places[None])[0]
        for layer, photo in zip(encoder.encoder.layer, self.photo, strict=True):
            x = self._attend(layer.attention, x, lengths, self._memories(layer.attention, x, lengths))
            x = self._attend(layer.crossattention, x, lengths, photo * len(texts))
            x = layer.feed_forward_chunk(x)
        return x, lengths

    def _for_decoder(self, states: Tensor, lengths: list[int]) -> list[list[Memory]]:
        layers = self.model.text_decoder.bert.encoder.layer
        return [self._memories(layer.crossattention, states, lengths) for layer in layers]

    def _starts(self, questions: int) -> Tensor:
        return torch.full((questions, 1, 1), self.model.config.text_config.bos_token_id, device=self.device)

    def _next_token(self, beams: Tensor, memories: Sequence[Sequence[Memory]]) -> Tensor:
        """The logits after each of the answers so far. (questions, beams, vocabulary)"""
        decoder, (questions, count, length) = self.model.text_decoder, beams.shape
        x = decoder.bert.embeddings(input_ids=beams.flatten(0, 1)).flatten(0, 1)
        for layer, memory in zip(decoder.bert.encoder.layer, memories, strict=True):
            attended = self._attend_back(layer.attention.self, x, length)
            x = self._attend(layer.crossattention, layer.attention.output(attended, x), count * length, memory)
            x = layer.feed_forward_chunk(x)
        return decoder.cls.predictions(x.view(questions, count, length, -1)[:, :, -1]).float()

    def _attend_back(self, own: Any, x: Tensor, length: int) -> Tensor:
        """Each token of an answer attends to itself and to those before it."""
        if length == 1:
            return own.value(x)
        shape = len(x) // length, length, self.heads, -1
        query, key, value = (part(x).view(shape).transpose(1, 2) for part in (own.query, own.key, own.value))
        return functional.scaled_dot_product_attention(query, key, value, is_causal=True).transpose(1, 2).reshape_as(x)

    def _memories(self, block: Any, x: Tensor, lengths: list[int]) -> list[Memory]:
        keys, values = (_by_head(part(x), self.heads).split(lengths, 2) for part in (block.self.key, block.self.value))
        return list(zip(keys, values, strict=True))

    def _attend(self, block: Any, x: Tensor, lengths: list[int] | int, memories: Sequence[Memory]) -> Tensor:
        """Each question attends to its own memory."""
        queries = _by_head(block.self.query(x), self.heads).split(lengths, 2)
        attended = [_attention(query, *memory) for query, memory in zip(queries, memories, strict=True)]
        return block.output(torch.cat(attended), x)

    def _first_tokens(self, answers: Sequence[str]) -> list[int]:
        return [ids[0] for ids in _token_ids(self.tokenizer, answers, add_special_tokens=False)]


def _token_ids(tokenizer: Any, texts: Sequence[str], **options: Any) -> list[list[int]]:
    return pretrained.tokenize(tokenizer, list(texts), **options)["input_ids"]


def _by_head(x: Tensor, heads: int) -> Tensor:
    """From (tokens, hidden) to (1, heads, tokens, width)."""
    return x.unflatten(1, (heads, -1)).transpose(0, 1)[None]


def _attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """(tokens, hidden), from tensors that are `_by_head`."""
    return functional.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
