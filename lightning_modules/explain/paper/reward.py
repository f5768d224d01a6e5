"""The sentence classifier. The probability that it gives the right class is the explainer's reward, R in eq. 4."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from datamodules.explain.vocabulary import EDGE, PAD, Vocabulary
from lightning_modules.vision.saved import SavedNetwork


class SentenceClassifier(SavedNetwork):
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
        """What it is trained by, on people's captions."""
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
