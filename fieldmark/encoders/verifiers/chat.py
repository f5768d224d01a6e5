"""Any chat vision-language model as a verifier. The photo is read once, and each question continues from it."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from fieldmark.encoders import pretrained
from fieldmark.encoders.verifiers.protocol import COUNTS, YES_NO, Question
from fieldmark.io.errors import InputError
from fieldmark.text.claims.words import NUMBERS

SLOT = "<question>"
INSTRUCTIONS = {YES_NO: "Answer yes or no.", COUNTS: "Answer with a number."}
ANSWER_TOKENS = 4


class ChatVerifier:
    def __init__(self, name: str, revision: str, device: torch.device, dtype: torch.dtype) -> None:
        import transformers

        self.processor = pretrained.load(transformers.AutoProcessor, name, revision)
        if not getattr(self.processor, "chat_template", None):
            raise InputError(f"{name} has no chat template. Name its instruction-tuned version.")
        self.model = pretrained.load(transformers.AutoModelForImageTextToText, name, revision, dtype=dtype).to(device)
        self.tokenizer, self.device, self.dtype = self.processor.tokenizer, device, dtype
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": SLOT}]}
        self.before, self.after = self.processor.apply_chat_template([message], add_generation_prompt=True).split(SLOT)

    def look(self, image: Image.Image, detail: float = 1.0) -> "ChatView":
        return ChatView(self, image)

    def read(self, image: Image.Image) -> Any:
        """The keys and values of the prompt up to the question."""
        has_start = self.before.startswith(self.tokenizer.bos_token or "")
        inputs = self.processor(text=self.before, images=[image], add_special_tokens=not has_start, return_tensors="pt")
        return self.model(**inputs.to(self.device, self.dtype), use_cache=True).past_key_values

    def next_token(self, cache: Any, tokens: Sequence[int]) -> Tensor:
        """Log-probabilities of the token after these, which are added to `cache`."""
        ids = torch.tensor([tokens], device=self.device)
        return self.model(input_ids=ids, cache=cache).logits[0, -1].float().log_softmax(dim=0).cpu()

    def prompt(self, question: str, instruction: str) -> list[int]:
        """The question's tokens. A special token that a caption spells out is encoded as plain text."""
        text = f"{question[:1].upper()}{question[1:]} {instruction}"
        asked = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return asked + self.tokenizer.encode(self.after, add_special_tokens=False)

    def first_tokens(self, answer: str) -> list[int]:
        """How a reply can start: with or without a capital and a space, and with a digit spelled out."""
        words = [answer, NUMBERS[int(answer)]] if answer in COUNTS[:-1] else [answer]
        spellings = [space + each for space in ("", " ") for word in words for each in (word, word.capitalize())]
        firsts = {self.tokenizer.encode(spelling, add_special_tokens=False)[0] for spelling in spellings}
        return sorted(token for token in firsts if self.tokenizer.decode([token]).strip())


class ChatView:
    def __init__(self, chat: ChatVerifier, image: Image.Image) -> None:
        self.chat = chat
        with torch.no_grad():
            self.photo = chat.read(image)

    @torch.no_grad()
    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        chosen = {}
        for question in dict.fromkeys(questions):
            _, chances = self._ask(question.text, INSTRUCTIONS.get(question.answers, "Answer with one word."))
            logits = [chances[self.chat.first_tokens(answer)].logsumexp(dim=0) for answer in question.answers]
            chosen[question] = torch.stack(logits).log_softmax(dim=0)
        return [chosen[question] for question in questions]

    @torch.no_grad()
    def answer(self, question: str, count: int) -> dict[str, float]:
        """The likeliest first tokens, each continued greedily to the end of its word."""
        asked, chances = self._ask(question, "Answer with one word.")
        answers: dict[str, float] = {}
        for first in chances.topk(count).indices.tolist():
            cache, tokens = copy.deepcopy(asked), [first]
            while len(tokens) < ANSWER_TOKENS:
                token = int(self.chat.next_token(cache, tokens[-1:]).argmax())
                if not self.chat.tokenizer.decode([*tokens, token]).strip().isalnum():
                    break
                tokens.append(token)
            answers.setdefault(self.chat.tokenizer.decode(tokens).strip().lower(), float(chances[first]))
        return answers

    def _ask(self, question: str, instruction: str) -> tuple[Any, Tensor]:
        cache = copy.deepcopy(self.photo)
        chances = self.chat.next_token(cache, self.chat.prompt(question, instruction))
        if self.chat.tokenizer.decode([first := int(chances.argmax())]).isspace():  # as before a digit
            chances = self.chat.next_token(cache, [first])
        return cache, chances
