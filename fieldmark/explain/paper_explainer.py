"""The explainer of "Grounding Visual Explanations" (Hendricks et al. 2018), its reward, and eq. 3 to 5."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from fieldmark.io.tensors import SavedNetwork
from fieldmark.text.attribute_phrases import words_of

PAD, EDGE, UNKNOWN = 0, 1, 2  # EDGE both starts and ends a sentence
MAX_WORDS = 30


def common_words(captions: Sequence[str]) -> list[str]:
    """The vocabulary. The more captions there are, the more often a word must occur, which drops misspellings."""
    counts = Counter(word for caption in captions for word in words_of(caption))
    min_count = min(5, 1 + len(captions) // 3000)
    return ["<pad>", "<edge>", "<unknown>", *sorted(word for word, count in counts.items() if count >= min_count)]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self.numbers = {word: number for number, word in enumerate(words)}

    def encode(self, sentences: Iterable[str], device: torch.device | None = None) -> Tensor:
        """(sentences, longest + 1): each ends in EDGE, then PAD."""
        rows = [[self.numbers.get(word, UNKNOWN) for word in words_of(text)[:MAX_WORDS]] for text in sentences]
        longest = max(map(len, rows))
        return torch.tensor([[*row, EDGE, *[PAD] * (longest - len(row))] for row in rows], device=device)

    def decode(self, rows: Tensor) -> list[str]:
        texts = (" ".join(self.words[number] for number in row if number > UNKNOWN) for row in rows.tolist())
        return [re.sub(r" (?=[,.])", "", text) for text in texts]


class SentenceGenerator(SavedNetwork):
    """Writes sentences about a photo and its class.

    Args:
        words: The vocabulary.
        classes: How many there are.
        width: Of a photo's features.
        hidden: The width of the LSTM.
        dropout: Of the LSTM's output.
    """

    def __init__(self, words: list[str], classes: int, width: int, hidden: int, dropout: float) -> None:
        super().__init__(words=words, classes=classes, width=width, hidden=hidden, dropout=dropout)
        self.vocabulary = Vocabulary(words)
        size = hidden // 4
        self.word = nn.Embedding(len(words), size)
        self.label = nn.Embedding(classes, size)
        self.photo = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, size))
        self.lstm = nn.LSTM(2 * size, hidden, batch_first=True)
        # The context also scales and shifts the LSTM's output, so that it can choose a colour word directly.
        self.from_state = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, 2 * size))
        self.from_context = nn.Linear(size, 4 * size)
        self.next_word = nn.Linear(2 * size, len(words))

    def context(self, photos: Tensor, labels: Tensor) -> Tensor:
        """I and C in one vector."""
        context = self.photo(photos / photos.shape[1] ** 0.5 * 4) + self.label(labels)
        return nn.functional.layer_norm(context.float(), context.shape[1:])  # (photos, size)

    def forward(self, context: Tensor, sentences: Tensor) -> Tensor:
        """log p(w | I, C) of each sentence: its fluency, S_f in eq. 2."""
        lengths = (sentences != PAD).sum(dim=1)
        order = lengths.argsort(stable=True)
        groups = order.chunk(3)  # of like length, since half would be padding
        scored = [self._log_p(context[rows], sentences[rows, : lengths[rows[-1]]]) for rows in groups]
        return torch.cat(scored)[order.argsort()]

    def _log_p(self, context: Tensor, sentences: Tensor) -> Tensor:
        before = nn.functional.pad(sentences[:, :-1], (1, 0), value=EDGE)
        states, _ = self._states(context, before)  # (sentences, words, 2 * size)
        real = sentences != PAD
        logits = self.next_word(states[real]).float()
        per_word = -nn.functional.cross_entropy(logits, sentences[real], reduction="none")
        return per_word.new_zeros(sentences.shape).masked_scatter(real, per_word).sum(dim=1)

    @torch.no_grad()
    def sample(
        self, context: Tensor, temperature: float = 1, seed: int | None = None, floor: float = -torch.inf
    ) -> tuple[Tensor, Tensor]:
        """A sentence for each row of `context`, all in one batch, and its fluency. One that never ends has -inf.

        Fluency only falls, so a sentence that sinks to `floor` is left unfinished there.
        """
        rng = None if seed is None else torch.Generator().manual_seed(seed)
        # Drawn on the CPU, so that a seed gives the same sentences on any device.
        uniform = torch.rand(len(context), MAX_WORDS + 1, generator=rng).to(context.device)
        sentences = torch.full_like(uniform, PAD, dtype=torch.long)
        fluency = uniform.new_zeros(len(context))
        unfinished = torch.arange(len(context), device=context.device)
        word, memory = torch.full_like(unfinished, EDGE), None
        for step in range(MAX_WORDS + 1):
            states, memory = self._states(context[unfinished], word[:, None], memory)
            log_p = self.next_word(states[:, 0]).float().log_softmax(dim=1)  # (unfinished, vocabulary)
            word = _draw_words(log_p, temperature, uniform[unfinished, step])
            sentences[unfinished, step] = word
            fluency[unfinished] += log_p.gather(1, word[:, None])[:, 0]
            goes_on = (word != EDGE) & (fluency[unfinished] > floor)
            unfinished, word = unfinished[goes_on], word[goes_on]
            memory = memory[0][:, goes_on], memory[1][:, goes_on]
            if not len(unfinished):
                break
        fluency[unfinished] = -torch.inf
        return sentences[:, : step + 1], fluency

    def _states(
        self, context: Tensor, words: Tensor, memory: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        with torch.autocast(words.device.type, enabled=False):  # not every CPU has a half-precision LSTM
            inputs = torch.cat([self.word(words), context[:, None].expand(-1, words.shape[1], -1)], dim=2)
            states, memory = self.lstm(inputs, memory)
        scale, shift = self.from_context(context)[:, None].chunk(2, dim=2)
        return nn.functional.gelu(self.from_state(states) * (1 + scale) + shift), memory


def _draw_words(log_p: Tensor, temperature: float, uniform: Tensor) -> Tensor:
    """A word for each row, by inverting the cumulative distribution at `uniform`. Never PAD or UNKNOWN."""
    weights = (log_p / temperature).softmax(dim=1)
    weights[:, [PAD, UNKNOWN]] = 0
    cumulative = weights.cumsum(dim=1)
    words = (cumulative <= uniform[:, None] * cumulative[:, -1:]).sum(dim=1)
    return words.clamp(max=weights.shape[1] - 1)


class SentenceClassifier(SavedNetwork):
    """The reward model: it guesses a sentence's class from the words alone."""

    def __init__(self, words: list[str], classes: int, hidden: int) -> None:
        super().__init__(words=words, classes=classes, hidden=hidden)
        self.vocabulary = Vocabulary(words)
        self.embedding = nn.Embedding(len(words), hidden // 2, padding_idx=PAD)
        self.windows = nn.Conv1d(hidden // 2, hidden, kernel_size=5, padding=2)  # "wings that are black" fits in one
        self.top = nn.Sequential(nn.Dropout(0.3), nn.Linear(hidden, classes))

    def forward(self, sentences: Tensor) -> Tensor:
        """The logits of each class."""
        windows = self.windows(self.embedding(sentences).transpose(1, 2)).relu()  # (sentences, hidden, words)
        pooled = (windows * (sentences != PAD)[:, None]).amax(dim=2)
        return self.top(pooled).float()  # (sentences, classes)

    def loss(self, captions: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy of the captions' classes."""
        return nn.functional.cross_entropy(self(captions), labels)

    @torch.no_grad()
    def reward(self, sentences: Tensor, labels: Tensor) -> Tensor:
        """R(w), from 0 to 1, with no dropout. A sentence that never ended gets 0."""
        was_training = self.training
        probabilities = self.eval()(sentences).softmax(dim=1)
        self.train(was_training)
        ended = (sentences == EDGE).any(dim=1)
        return probabilities.gather(1, labels[:, None])[:, 0] * ended

    def classify(self, texts: Sequence[str]) -> list[int]:
        sentences = self.vocabulary.encode(texts, self.embedding.weight.device)
        return self(sentences).argmax(dim=1).tolist()


def relevance_loss(log_p: Tensor) -> Tensor:
    """L_rel: the mean over people's captions of -log p(w | I, C), which is summed over a caption's words (eq. 3)."""
    return -log_p.mean()


def discriminative_loss(log_p: Tensor, reward: Tensor, baseline: bool) -> Tensor:
    """The REINFORCE surrogate of L_discr = E[R(w)] (eq. 4). Its gradient estimates that of L_discr; its value does not.

    Both tensors are (photos, samples). `baseline` is ours: it lowers the variance, and adds no bias.
    """
    if baseline:
        mean_of_others = (reward.sum(dim=1, keepdim=True) - reward) / (reward.shape[1] - 1)
        reward = reward - mean_of_others
    return (reward * log_p).mean()


def explainer_loss(relevance: Tensor, discriminative: Tensor, weight: float) -> Tensor:
    """L_VEG = L_rel - λ L_discr (eq. 5)."""
    return relevance - weight * discriminative
