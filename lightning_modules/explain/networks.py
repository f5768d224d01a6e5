"""The trained networks of an explanation model, and the files that hold them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from lightning_modules.explain.extensions.classifier import PhotoClassifier
from lightning_modules.explain.extensions.lookalikes import LookAlikes
from lightning_modules.explain.extensions.photo_vote import PhotoVote
from lightning_modules.explain.extensions.prior import ClassPrior
from lightning_modules.explain.paper.generator import SentenceGenerator
from lightning_modules.explain.paper.reward import SentenceClassifier
from lightning_modules.vision.critic import CriticNetwork


@dataclass(frozen=True)
class ExplanationNetworks:
    classifier: PhotoClassifier
    reward_model: SentenceClassifier
    generator: SentenceGenerator
    critic: CriticNetwork
    prior: ClassPrior
    lookalikes: LookAlikes
    vote: PhotoVote | None = None

    @classmethod
    def collect(cls, device: torch.device, *, classifier: Path, reward: Path, explainer: Path, critic: Path) -> Self:
        """From the export of each stage that trained some."""
        return cls(
            PhotoClassifier.load(classifier / "classifier", device),
            SentenceClassifier.load(reward / "reward", device),
            SentenceGenerator.load(explainer / "explainer", device),
            CriticNetwork.load(critic / "critic", device),
            ClassPrior.load(critic / "prior", device),
            LookAlikes.load(critic / "lookalikes", device),
            PhotoVote.load(classifier / "vote", device) if (classifier / "vote.json").exists() else None,
        )

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        return cls.collect(device, classifier=folder, reward=folder, explainer=folder, critic=folder)

    def save(self, folder: Path) -> None:
        self.classifier.save(folder / "classifier")
        self.reward_model.save(folder / "reward")
        self.generator.save(folder / "explainer")
        self.critic.save(folder / "critic")
        self.prior.save(folder / "prior")
        self.lookalikes.save(folder / "lookalikes")
        if self.vote:
            self.vote.save(folder / "vote")
