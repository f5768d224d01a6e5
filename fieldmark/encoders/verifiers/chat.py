"""Any chat vision-language model as a verifier. The photo is read once, and each question continues from it."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
VIDEO = "video_processor"


def load_processor(name: str, revision: str) -> Any:
    """The model's processor without its part for videos, which is never used and needs torchvision."""
    import transformers

    config = pretrained.load(transformers.AutoConfig, name, revision)
    try:
        kind = transformers.PROCESSOR_MAPPING[type(config)]
        takes_videos = VIDEO in kind.get_attributes()
    except (KeyError, ImportError):  # loading it says what is missing
        takes_videos = False
    if not takes_videos:
        return pretrained.load(transformers.AutoProcessor, name, revision)

    class ForPhotos(kind):  # type: ignore[misc, valid-type]
        @classmethod
        def from_pretrained(cls, *arguments: Any, **options: Any) -> Any:
            return super().from_pretrained(*arguments, **options, **{VIDEO: False})  # None would load it

        def check_argument_for_proper_class(self, part: str, value: Any) -> Any:
            return None if part == VIDEO else super().check_argument_for_proper_class(part, value)

    return pretrained.load(ForPhotos, name, revision)


class ChatVerifier:
    """Only its views may call `read`, `next_token` and the tokenizer, which they do in turn."""

    def __init__(self, name: str, revision: str, device: torch.device, dtype: torch.dtype) -> None:
        import transformers

        self.processor = load_processor(name, revision)
        if not getattr(self.processor, "chat_template", None):
            raise InputError(f"{name} has no chat template. Name its instruction-tuned version.")
        self.model = pretrained.load(transformers.AutoModelForImageTextToText, name, revision, dtype=dtype).to(device)
        self.tokenizer, self.device, self.dtype = self.processor.tokenizer, device, dtype
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": SLOT}]}
        self.before, self.after = self.processor.apply_chat_template([message], add_generation_prompt=True).split(SLOT)
        self.lock = threading.Lock()
        # Qwen-VL and its kin keep the last photo's offsets of positions on the model, and not in the cache.
        self.with_offsets = [module for module in self.model.modules() if "rope_deltas" in vars(module)]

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
        with chat.lock, torch.no_grad():
            self.photo = chat.read(image)
            self.offsets = [module.rope_deltas for module in chat.with_offsets]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The model, for this photo alone."""
        with self.chat.lock, torch.no_grad():
            for module, offsets in zip(self.chat.with_offsets, self.offsets, strict=True):
                module.rope_deltas = offsets
            yield

    def choose(self, questions: Sequence[Question]) -> list[Tensor]:
        chosen = {}
        with self._turn():
            for question in dict.fromkeys(questions):
                _, chances = self._ask(question.text, INSTRUCTIONS.get(question.answers, "Answer with one word."))
                logits = [chances[self.chat.first_tokens(answer)].logsumexp(dim=0) for answer in question.answers]
                chosen[question] = torch.stack(logits).log_softmax(dim=0)
        return [chosen[question] for question in questions]

    def answer(self, questions: Sequence[str], count: int) -> list[dict[str, float]]:
        return [self._answer(question, count) for question in questions]

    def _answer(self, question: str, count: int) -> dict[str, float]:
        """The likeliest first tokens, each continued greedily to the end of its word."""
        answers: dict[str, float] = {}
        with self._turn():
            asked, chances = self._ask(question, "Answer with one word.")
            for first in chances.topk(count).indices.tolist():
                answers.setdefault(self._word(copy.deepcopy(asked), first), float(chances[first]))
        return answers

    def _word(self, cache: Any, first: int) -> str:
        tokens = [first]
        while len(tokens) < ANSWER_TOKENS:
            token = int(self.chat.next_token(cache, tokens[-1:]).argmax())
            if not self.chat.tokenizer.decode([*tokens, token]).strip().isalnum():
                break
            tokens.append(token)
        return self.chat.tokenizer.decode(tokens).strip().lower()

    def _ask(self, question: str, instruction: str) -> tuple[Any, Tensor]:
        cache = copy.deepcopy(self.photo)
        chances = self.chat.next_token(cache, self.chat.prompt(question, instruction))
        if self.chat.tokenizer.decode([first := int(chances.argmax())]).isspace():  # as before a digit
            chances = self.chat.next_token(cache, [first])
        return cache, chances
