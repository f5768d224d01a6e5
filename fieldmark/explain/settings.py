"""What an explanation model is made of: its settings, its thresholds and its trained networks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

import torch
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.explain.paper_critic import Locate
from fieldmark.explain.paper_explainer import SentenceClassifier, SentenceGenerator
from fieldmark.explain.priors import ClassPrior, LookAlikes
from fieldmark.explain.verification import UNREVISED, Fusion
from fieldmark.photos.classifiers import PhotoClassifier, PhotoVote
from fieldmark.photos.critic import CriticNetwork
from fieldmark.text.lexicon import Lexicon
from fieldmark.text.tagger import Tagger

# Described in docs/explain.md.
SelectionMethod = Literal[
    "fluent", "grounder", "prior", "prior_mended", "critic", "claims", "lookalikes_mended", "quick", "mended"
]
SELECTION_METHODS: tuple[SelectionMethod, ...] = get_args(SelectionMethod)

Denial = Literal["unlikely", "critic"]


class ExplanationSettings(BaseModel):
    """What the experiment and its data fixed. `Select` describes those that are its arguments."""

    model_config = ConfigDict(frozen=True)

    vision: SkipValidation[VisionSettings]
    method: SelectionMethod
    locate: Locate
    candidates: int
    temperature: float
    min_colours: int
    keep_repeats: bool = False  # an export of format 1 lacks it
    more_phrases: int
    ties: float
    margin: float
    floor: float  # the lowest fluency threshold that could be chosen
    seed: int
    lexicon: Lexicon
    tagger: SkipValidation[Tagger]
    # An older export lacks these, and explains as it did.
    rewrite: bool = False
    verifier: tuple[str, str] | None = None  # its name and revision
    classifier: tuple[str, str] | None = None  # likewise
    effects: bool = False
    importance: float = 0.0
    deny: Denial = "unlikely"
    more_photos: int = 0
    nested: bool = False
    needs_subject: bool = False  # where a model described it, that is by far its most reliable answer

    @property
    def scores_sentences(self) -> bool:
        """Whether its method needs each candidate's S_r or mean s."""
        return self.method in ("critic", "grounder")


class ExplanationThresholds(BaseModel):
    """What was chosen on the dev and training photos. An alias is the field's name in model.json."""

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    fluency: float  # T in eq. 2
    # The weight of log P(class | claims) in a sentence's score.
    specificity: float = Field(validation_alias="telling", serialization_alias="telling")
    deny_below: float  # a counterfactual denies only a claim that is less likely than this
    min_presence: float = Field(validation_alias="least_presence", serialization_alias="least_presence")
    min_similarity: float = Field(validation_alias="least_likeness", serialization_alias="least_likeness")
    fusion: Fusion = UNREVISED  # how the verifier's answers revise a claim's probability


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
