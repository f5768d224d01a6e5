"""The heads that can be trained, by name. predictor.py has the scorer of each."""

from typing import Any

from lightning_modules.qa.extensions.vote_head import VoteHead
from lightning_modules.qa.head import Head
from lightning_modules.qa.paper.head import PaperHead
from lightning_modules.qa.settings import HeadName, HeadSettings

HEADS: dict[HeadName, type[Head]] = {"vote": VoteHead, "paper": PaperHead}


def build_head(settings: HeadSettings) -> Head:
    arguments: dict[str, Any] = dict(settings)
    return HEADS[arguments.pop("name", "paper")](**arguments)
