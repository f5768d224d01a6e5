"""The explainer: p(w | I, C), an LSTM that is told the photo and the class at every word."""

import torch
from torch import Tensor, nn

from lightning_modules.explain.words import EDGE, MAX_WORDS, PAD, UNKNOWN, Vocabulary
from lightning_modules.vision.saved import SavedNetwork


class SentenceGenerator(SavedNetwork):
    def __init__(self, words: list[str], classes: int, width: int, hidden: int, dropout: float) -> None:
        super().__init__(words=words, classes=classes, width=width, hidden=hidden, dropout=dropout)
        self.vocabulary = Vocabulary(words)
        size = hidden // 4
        self.word, self.label = nn.Embedding(len(words), size), nn.Embedding(classes, size)
        self.photo = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, size))
        self.lstm = nn.LSTM(2 * size, hidden, batch_first=True)
        # The LSTM knows that a colour comes next; which one is better asked of the context directly.
        self.from_state = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, 2 * size))
        self.from_context = nn.Linear(size, 4 * size)
        self.next_word = nn.Linear(2 * size, len(words))

    def context(self, photos: Tensor, labels: Tensor) -> Tensor:
        context = self.photo(photos / photos.shape[1] ** 0.5 * 4) + self.label(labels)
        return nn.functional.layer_norm(context.float(), context.shape[1:])  # (photos, size)

    def forward(self, context: Tensor, sentences: Tensor) -> Tensor:
        """log p(w | I, C) of each sentence: its fluency, S_f in eq. 2."""
        lengths = (sentences != PAD).sum(dim=1)
        groups = (order := lengths.argsort(stable=True)).chunk(3)  # of like length, since half would be padding
        scored = [self._log_p(context[rows], sentences[rows, : lengths[rows[-1]]]) for rows in groups]
        return torch.cat(scored)[order.argsort()]

    def _log_p(self, context: Tensor, sentences: Tensor) -> Tensor:
        before = nn.functional.pad(sentences[:, :-1], (1, 0), value=EDGE)
        states, _ = self._read(context, before)  # (sentences, words, 2 * size)
        real = sentences != PAD
        each = -nn.functional.cross_entropy(self.next_word(states[real]).float(), sentences[real], reduction="none")
        return each.new_zeros(sentences.shape).masked_scatter(real, each).sum(dim=1)

    @torch.no_grad()
    def sample(
        self, context: Tensor, temperature: float = 1, seed: int | None = None, floor: float = -torch.inf
    ) -> tuple[Tensor, Tensor]:
        """A sentence for each row of `context`, all in one batch, and its fluency. One that never ends has -inf.

        Fluency only falls, so a sentence that sinks to `floor` is left unfinished there.
        """
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        dice = torch.rand(len(context), MAX_WORDS + 1, generator=generator).to(context.device)  # alike on any device
        sentences, fluency = torch.full_like(dice, PAD, dtype=torch.long), dice.new_zeros(len(dice))
        live = torch.arange(len(dice), device=dice.device)
        word, memory = torch.full_like(live, EDGE), None
        for step in range(MAX_WORDS + 1):
            states, memory = self._read(context[live], word[:, None], memory)
            log_p = self.next_word(states[:, 0]).float().log_softmax(dim=1)  # (live, vocabulary)
            odds = (log_p / temperature).softmax(dim=1)
            odds[:, [PAD, UNKNOWN]] = 0
            below = odds.cumsum(dim=1)
            word = (below <= dice[live, step, None] * below[:, -1:]).sum(dim=1).clamp(max=odds.shape[1] - 1)
            sentences[live, step] = word
            fluency[live] += log_p.gather(1, word[:, None])[:, 0]
            going = (word != EDGE) & (fluency[live] > floor)
            live, word, memory = live[going], word[going], (memory[0][:, going], memory[1][:, going])
            if not len(live):
                break
        fluency[live] = -torch.inf
        return sentences[:, : step + 1], fluency

    def _read(
        self, context: Tensor, words: Tensor, memory: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        with torch.autocast(words.device.type, enabled=False):  # not every CPU has a half-precision LSTM
            inputs = torch.cat([self.word(words), context[:, None].expand(-1, words.shape[1], -1)], dim=2)
            states, memory = self.lstm(inputs, memory)
        scale, shift = self.from_context(context)[:, None].chunk(2, dim=2)
        return nn.functional.gelu(self.from_state(states) * (1 + scale) + shift), memory


def reinforce(log_p: Tensor, reward: Tensor, baseline: bool) -> Tensor:
    """A value whose gradient estimates that of the expected reward (eq. 4). Both tensors are (photos, samples)."""
    if baseline:  # the mean reward of the photo's other samples, which lowers the variance and adds no bias
        reward = reward - (reward.sum(dim=1, keepdim=True) - reward) / (reward.shape[1] - 1)
    return (reward * log_p).mean()
