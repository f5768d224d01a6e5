"""What an export's model.json says of a QA model, and the head that it describes."""

from typing import Any, Literal, NotRequired, TypedDict

from lightning_modules.backends.pair_encoder import EncoderSettings
from lightning_modules.qa.extensions.vote_head import VoteHead
from lightning_modules.qa.head import Head, MemorySettings
from lightning_modules.qa.paper.head import PaperHead

HeadName = Literal["vote", "paper"]
HEADS: dict[HeadName, type[Head]] = {"vote": VoteHead, "paper": PaperHead}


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
    encoder: EncoderSettings
    head: HeadSettings
    loss: LossSettings


def build_head(settings: HeadSettings) -> Head:
    arguments: dict[str, Any] = dict(settings)
    return HEADS[arguments.pop("name", "paper")](**arguments)
