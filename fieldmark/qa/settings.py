"""What model.json says of a QA model."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

if TYPE_CHECKING:
    from fieldmark.encoders.settings import EncoderSettings
    from fieldmark.evidence.memory import Addressing


HeadName = Literal["vote", "paper"]


class MemorySettings(TypedDict):
    """`dim` is the width of the encoder's features. `MemoryQA` describes the others."""

    dim: int
    components: int
    cells: int
    epsilon: float
    addressing: "Addressing"
    temperature: float


class HeadSettings(MemorySettings):
    """The head's `name`, and the arguments of its constructor."""

    name: NotRequired[HeadName]  # format 1 has only the paper's head, and does not name it
    shortcut: NotRequired[bool]
    voters: NotRequired[int]
    probes: NotRequired[int]
    power: NotRequired[float]
    separation: NotRequired[float]


class LossSettings(TypedDict):
    listwise: float
    penalty: float  # `l2` over the number of training rows


class QASettings(TypedDict):
    encoder: "EncoderSettings"
    head: HeadSettings
    loss: LossSettings
