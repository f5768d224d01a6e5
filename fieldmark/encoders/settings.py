"""The settings of the text encoders, as YAML and model.json give them."""

from typing import Literal, NotRequired

from pydantic import NonNegativeInt, PositiveInt
from typing_extensions import TypedDict


class EncoderSettings(TypedDict):
    """A pair encoder. The defaults are in experiments/qa/_base.yaml.

    Attributes:
        name: A Hugging Face name, or a folder.
        revision: A commit, tag or branch.
        max_length: The tokens in a pair.
        whole: Whether a frozen encoder reads a longer pair window by window. Otherwise it is cut.
        layers: The features are the first token's state in this many last layers.
        means: Whether the means over the question's and the answer's tokens join them.
        precision: The number format of a frozen encoder. Fine-tuning follows the Trainer's.
        train_layers: How many last layers are fine-tuned.
        partner: A frozen encoder, or a list of them. Their features join these, and all the logits are averaged.
        partner_revision: The commit, tag or branch of each.
        spans: Whether a reader, such as one trained on SQuAD, is asked where in the candidate the answer lies.
        tidy: Whether tokenised text and bare queries are first put back into prose.
        correct_label: Which of a reranker's two outputs means a correct answer. By default its labels' names say.
    """

    name: str
    revision: str | None
    max_length: PositiveInt
    layers: PositiveInt
    means: bool
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]
    train_layers: NonNegativeInt | Literal["all"]
    whole: NotRequired[bool]
    partner: NotRequired[str | list[str] | None]
    partner_revision: NotRequired[str | list[str] | None]
    spans: NotRequired[bool]
    tidy: NotRequired[bool]
    correct_label: NotRequired[Literal[0, 1]]


class DenseLayer(TypedDict):
    file: str  # in the model's folder
    digest: str
    activation: str


class TextEncoderSettings(TypedDict):
    """Described in experiments/qa/faq.yaml. `pooling: auto` adds the optional keys, from the model's own files.

    Attributes:
        prompt: What is put before each text.
        skips_prompt: Whether its tokens are left out of the pooling.
        lowercase: Whether texts are put in lower case first.
        dense: The layers that follow the pooling.
        whole: Whether a text past `max_length` is read window by window. Otherwise it is cut.
    """

    name: str
    revision: str | None
    max_length: PositiveInt
    pooling: Literal["auto", "mean", "cls", "max", "lasttoken"]
    early_layers: list[PositiveInt]
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"]
    whole: NotRequired[bool]
    prompt: NotRequired[str]
    skips_prompt: NotRequired[bool]
    lowercase: NotRequired[bool]
    dense: NotRequired[list[DenseLayer]]
