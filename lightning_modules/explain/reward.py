"""The sentence classifier. Its belief in the right class is the explainer's reward, R in eq. 4."""

from collections.abc import Sequence

from torch import Tensor, nn

from lightning_modules.explain.words import PAD, Vocabulary
from lightning_modules.vision.saved import SavedNetwork


class SentenceClassifier(SavedNetwork):
    def __init__(self, words: list[str], classes: int, hidden: int) -> None:
        super().__init__(words=words, classes=classes, hidden=hidden)
        self.vocabulary = Vocabulary(words)
        self.embedding = nn.Embedding(len(words), hidden // 2, padding_idx=PAD)
        self.windows = nn.Conv1d(hidden // 2, hidden, kernel_size=5, padding=2)  # "wings that are black" fits in one
        self.top = nn.Sequential(nn.Dropout(0.3), nn.Linear(hidden, classes))

    def forward(self, sentences: Tensor) -> Tensor:
        found = self.windows(self.embedding(sentences).transpose(1, 2)).relu()  # (sentences, hidden, words)
        return self.top((found * (sentences != PAD)[:, None]).amax(dim=2)).float()  # (sentences, classes)

    def read(self, texts: Sequence[str]) -> Tensor:
        return self(self.vocabulary.encode(texts, self.embedding.weight.device))
