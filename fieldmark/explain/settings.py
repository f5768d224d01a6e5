"""What an explanation model is made of: its settings, its thresholds and its trained networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

import torch
from pydantic import BaseModel, ConfigDict, SkipValidation, ValidationError

from fieldmark.encoders.vision.scene_encoder import VisionSettings
from fieldmark.explain.paper_critic import Locate
from fieldmark.explain.paper_explainer import SentenceClassifier, SentenceGenerator
from fieldmark.explain.priors import ClassPrior, LookAlikes
from fieldmark.explain.verification import Fusion
from fieldmark.io.errors import InputError
from fieldmark.photos.classifiers import PhotoClassifier, PhotoVote
from fieldmark.photos.critic import CriticNetwork
from fieldmark.text.lexicon import Lexicon
from fieldmark.text.tagger import Tagger

# The ways of choosing a sentence that every run measures. docs/reference/explain.md describes them.
SelectionMethod = Literal[
    "fluent", "grounder", "prior", "prior_mended", "critic", "claims", "lookalikes_mended", "quick", "mended"
]
SELECTION_METHODS: tuple[SelectionMethod, ...] = get_args(SelectionMethod)


class SelectorSettings(BaseModel):
    """How a model chooses its sentence, its boxes and its counterfactual. `SELECTORS` has the two that are offered.

    Attributes:
        method: What chooses the sentence.
        min_colours: A sentence should give this many parts a colour.
        keep_repeats: Leave a sentence that repeats itself to the fluency threshold.
        rewrite: Mending may also trade a likely phrase for one that says more.
        effects: Give each phrase its effect on the decision.
        ties: A box takes in the regions beside it that score within this of it, in logits.
        margin: Added round each box, as a share of the photo.
        nested: One part's box is smaller than the subject's, and a plural part's takes in all its instances.
        deny: A counterfactual denies a phrase that is `unlikely` here, or the one that the `critic` scores lowest.
        more_phrases: How many likely phrases of the other class's photo, beyond its explanation's, may be denied.
        more_photos: How many photos of the other class, beyond its nearest, offer phrases to deny.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: SelectionMethod
    min_colours: int
    keep_repeats: bool
    rewrite: bool
    effects: bool
    ties: float
    margin: float
    nested: bool
    deny: Literal["unlikely", "critic"]
    more_phrases: int
    more_photos: int

    @property
    def scores_sentences(self) -> bool:
        """Whether its method needs each candidate's S_r or mean s."""
        return self.method in ("critic", "grounder")


SELECTORS = {
    "mended": SelectorSettings(  # ours
        method="mended",
        min_colours=2,
        keep_repeats=False,
        rewrite=True,
        effects=True,
        ties=0.3,
        margin=0.015,
        nested=True,
        deny="unlikely",
        more_phrases=8,
        more_photos=8,
    ),
    "critic": SelectorSettings(  # the paper's
        method="critic",
        min_colours=0,
        keep_repeats=True,
        rewrite=False,
        effects=False,
        ties=0.0,
        margin=0.0,
        nested=False,
        deny="critic",
        more_phrases=0,
        more_photos=0,
    ),
}


def find_selector(method: str | Mapping[str, Any]) -> SelectorSettings:
    """One of `SELECTORS` by its name, or a whole record as a saved config may hold it."""
    if isinstance(method, str) and method in SELECTORS:
        return SELECTORS[method]
    try:
        return SelectorSettings.model_validate(method)
    except ValidationError:
        raise InputError(
            f"select.method should be 'mended' or 'critic', not {method!r}. "
            "Every run measures the baselines and controls beside it."
        ) from None


class ExplanationSettings(BaseModel):
    """What the experiment and its data fixed. `Select` describes those that are its arguments."""

    model_config = ConfigDict(frozen=True)

    vision: SkipValidation[VisionSettings]
    selector: SelectorSettings
    locate: Locate
    candidates: int
    temperature: float
    floor: float  # the lowest fluency threshold that could be chosen
    seed: int
    lexicon: Lexicon
    tagger: SkipValidation[Tagger]
    verifier: tuple[str, str] | None  # its name and revision
    classifier: tuple[str, str] | None  # likewise
    importance: float
    needs_subject: bool  # every sentence gives the subject's colour, the most reliable part of a model's captions
    verifier_weights: dict[str, float] | None = None  # of its answers. A run that stored none used the built-in ones
    classifier_processor: bool = False  # whether photos go through the classifier's own. If not, they are squeezed


class ExplanationThresholds(BaseModel):
    """What was chosen on the dev and training photos."""

    model_config = ConfigDict(frozen=True)

    fluency: float  # T in eq. 2
    specificity: float  # the weight of log P(class | claims) in a sentence's score
    deny_below: float  # a counterfactual denies only a claim that is less likely than this
    min_presence: float  # below this logit for the subject, a photo is doubtful
    min_similarity: float  # likewise, for its cosine with the nearest training photo
    fusion: Fusion  # how the verifier's answers revise a claim's probability


@dataclass(frozen=True)
class ExplanationNetworks:
    classifier: PhotoClassifier
    reward_model: SentenceClassifier
    generator: SentenceGenerator
    critic: CriticNetwork
    prior: ClassPrior
    lookalikes: LookAlikes
    vote: PhotoVote | None  # None where the linear head decides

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
