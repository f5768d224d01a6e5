"""Text transformers of every family behind one interface. One that cannot be made to fit is refused in a line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fieldmark.encoders import packed, pretrained
from fieldmark.encoders.network import Facts
from fieldmark.encoders.precision import exempt_from_autocast
from fieldmark.io.errors import InputError, first_line
from fieldmark.io.tables.roles import parse_label, plain_name

NEGATIONS = ("no", "un", "in", "ir", "mis", "dis")
TRIAL_QUESTIONS = ["who is it?", "who is it?"]
TRIAL_ANSWERS = ["it is me", "it is a bird that we saw on a hill"]  # the first is padded to the length of the second


class States(NamedTuple):
    summaries: list[Tensor]  # the class token's state in each layer, (batch, hidden)
    last: Tensor  # (batch, tokens, hidden)
    logit: Tensor  # (batch,) in float32: a reranker's score, or 0 from a plain encoder


class Transformer:
    """A pretrained model and its tokenizer.

    Attributes:
        depth: Its number of layers.
        widths: The size of each layer's state.
        max_length: The most tokens that it has positions for.
        is_reader: Whether `spans` were asked for, and it has learnt to mark an answer's first and last token.
        can_pack: Whether `run_packed` knows its layers.
        can_pad: Whether padding leaves a text's states as they are. If not, a batch must have one length.
    """

    def __init__(self, name: str, revision: str, *, spans: bool = False, correct_label: int | None = None) -> None:
        import transformers

        self.name = name
        config = pretrained.load(transformers.AutoConfig, name, revision)
        # A checkpoint of T5's encoder alone says that it is no encoder-decoder, and still loads as one.
        has_decoder = config.is_encoder_decoder or type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        is_classifier = "ForSequenceClassification" in str(config.architectures)
        self.is_reranker = is_classifier and config.num_labels <= 2 and not has_decoder
        kind = transformers.AutoModelForSequenceClassification if self.is_reranker else transformers.AutoModel
        self.is_reader = spans and "ForQuestionAnswering" in str(config.architectures) and not has_decoder
        kind = transformers.AutoModelForQuestionAnswering if self.is_reader else kind
        self.model = pretrained.load(kind, name, revision, may_lack=["decoder"] if has_decoder else [])
        if self.is_reranker and config.num_labels == 2:
            self._put_last(_correct_label(config.id2label) if correct_label is None else correct_label)
        if has_decoder:
            self.model = self.model.get_encoder()
        self.tokenizer = pretrained.load(transformers.AutoTokenizer, name, revision)
        if not self.tokenizer.is_fast:
            raise InputError(f"{name} has no fast tokenizer, which tells a question's tokens from an answer's.")

        self.can_pack = packed.can_pack(config.to_dict())
        self.class_token = -1 if getattr(config, "summary_type", None) == "last" else 0  # XLNet's comes last
        with self._refusing():
            self.depth: int = config.num_hidden_layers
            self.max_length = self._max_length()
            self.pad_id = self.model.config.pad_token_id = self._choose_pad_id()
            self._protect_from_rounding()
            if self.can_pack:
                self.widths: list[int] = [config.hidden_size] * self.depth
                self.can_pad = True
            else:
                self.widths, self.can_pad = self._trial()

    @cached_property
    def input_names(self) -> list[str]:
        return list(self.tokenize(TRIAL_QUESTIONS, TRIAL_ANSWERS, min(self.max_length, 64)))

    def facts(self, max_length: int, precision: str) -> Facts:
        return Facts(
            self.name,
            precision,
            self.depth,
            min(max_length, self.max_length),
            self.class_token,
            "reader" if self.is_reader else "reranker" if self.is_reranker else None,
            self.tokenizer.unk_token_id,
            self.tokenizer.vocab_size,
        )

    def tokenize(self, questions: list[str], answers: list[str], max_length: int) -> Any:
        options = {"truncation": True, "max_length": max_length, "return_attention_mask": True}
        return pretrained.tokenize(self.tokenizer, questions, answers, **options)

    def collate(self, tokens: Any, rows: Sequence[int]) -> dict[str, Tensor]:
        """Those rows of `tokenize`'s result, padded on the right and on the model's device."""
        batch = {}
        for name, column in tokens.items():
            fill = self.pad_id if name == "input_ids" else 0
            batch[name] = pad([column[row] for row in rows], fill).to(self.model.device)
        return batch

    def run_padded(self, batch: Mapping[str, Tensor]) -> States:
        """By transformers' own code."""
        with self._refusing():
            output = self.model(**batch, output_hidden_states=True, return_dict=True)
            summaries = [states[:, self.class_token] for states in output.hidden_states]
        return self._states(summaries, output.hidden_states[-1], output.logits if self.is_reranker else None)

    def run_packed(self, batch: Mapping[str, Tensor], *, every_token: bool) -> States:
        """Unless `every_token` is wanted, `last` has the class token alone."""
        with self._refusing():
            summaries, last = packed.run_packed(self.model, batch, every_token=every_token)
        return self._states(summaries, last, packed.classify(self.model, last) if self.is_reranker else None)

    @staticmethod
    def _states(summaries: list[Tensor], last: Tensor, logits: Tensor | None) -> States:
        if logits is None:
            return States(summaries, last, torch.zeros(len(last), device=last.device))
        logits = logits.float()
        return States(summaries, last, logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0])

    @torch.no_grad()
    def _put_last(self, label: int) -> None:
        """Swap a reranker's two outputs if need be, so that its score is always the second less the first."""
        if label == 0:
            *_, output = (part for part in self.model.modules() if getattr(part, "out_features", None) == 2)
            for weight in output.parameters():
                weight.copy_(weight.flip(0))

    def _max_length(self) -> int:
        positions = getattr(self.model.config, "max_position_embeddings", -1)
        if positions < 0:  # they are relative
            return self.tokenizer.model_max_length
        embeddings = getattr(self.model.base_model, "embeddings", None)
        padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        if padding is not None:  # RoBERTa and its kin number their positions from there
            positions -= padding + 1
        return min(positions, self.tokenizer.model_max_length)

    def _choose_pad_id(self) -> int:
        """A decoder reranks by its last token that is not padding, and many name no token for that."""
        own = getattr(self.model.config, "pad_token_id", None)
        if own is not None and own >= 0:
            return own
        closing = self.tokenize(TRIAL_QUESTIONS, TRIAL_ANSWERS, 64)["input_ids"][0][-1]
        candidates = self.tokenizer.pad_token_id, self.tokenizer.eos_token_id, 0, 1
        return next(token for token in candidates if token not in (None, closing))

    def _protect_from_rounding(self) -> None:
        """bfloat16 has 8 bits, so a logit in it would tie with its rivals'."""
        body = self.model.base_model
        if self.is_reranker or self.is_reader:
            for part in (*self.model.children(), getattr(body, "pooler", None)):
                if part is not None and part is not body:
                    exempt_from_autocast(part)
        if self.model.config.model_type == "deberta":  # its attention masks with the least float32, in any format
            for layer in body.encoder.layer:
                exempt_from_autocast(layer.attention.self)

    @torch.no_grad()
    def _trial(self) -> tuple[list[int], bool]:
        """Run one pair alone and padded. Gives the layers' widths, and whether padding changed nothing."""
        tokens = self.tokenize(TRIAL_QUESTIONS, TRIAL_ANSWERS, min(self.max_length, 64))
        with torch.autocast("cpu", enabled=False):
            alone = self.run_padded(self.collate(tokens, [0]))
            padded = self.run_padded(self.collate(tokens, [0, 1]))
        length = len(tokens["input_ids"][0])
        if alone.last.shape[1] != length:
            raise InputError(f"{self.name} cannot be the encoder: its last layer has no state for each token.")
        same_states = torch.allclose(alone.last[0], padded.last[0, :length], rtol=1e-3, atol=1e-3)
        same_logit = torch.allclose(alone.logit[0], padded.logit[0], rtol=1e-3, atol=1e-3)
        return [summary.shape[1] for summary in alone.summaries], same_states and same_logit and self.class_token == 0

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """transformers has hundreds of families, and each fails in a way of its own."""
        try:
            yield
        except (InputError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            is_mixed = torch.is_autocast_enabled(self.model.device.type)
            how = " in half precision. Use float32" if is_mixed else ". Choose another encoder"
            raise InputError(f"{self.name} cannot encode text pairs{how}. ({first_line(error)[:200]})") from error


def _correct_label(names: Mapping[int, str]) -> int:
    """The output that means a correct answer. That is the second, unless their names say otherwise, as QNLI's do."""
    first, second = (plain_name(str(names[label])) for label in (0, 1))
    is_denied = second in [prefix + first for prefix in NEGATIONS] or second.startswith(("not", "non", "contradict"))
    return 0 if is_denied or parse_label(first) == 1 or parse_label(second) == 0 else 1


def pad(rows: Sequence[list[int]], fill: int) -> Tensor:
    longest = max(map(len, rows))
    return torch.from_numpy(np.array([row + [fill] * (longest - len(row)) for row in rows], dtype=np.int64))
