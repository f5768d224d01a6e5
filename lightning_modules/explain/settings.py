"""What an explanation model keeps besides its weights. Both classes share one flat object, the export's model.json."""

from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from datamodules.text.lexicon import Lexicon
from datamodules.text.tagger import Tagger
from lightning_modules.backends.scene_encoder import VisionSettings
from lightning_modules.explain.extensions.verification import UNREVISED, Fusion
from lightning_modules.explain.paper.grounding import Locate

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
