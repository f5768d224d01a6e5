"""The heads that can be trained, by name. predictor.py has the scorer of each."""

from typing import Any

from fieldmark.qa.head import Head
from fieldmark.qa.paper_head import PaperHead
from fieldmark.qa.settings import HeadName, HeadSettings
from fieldmark.qa.vote_head import VoteHead

HEADS: dict[HeadName, type[Head]] = {"vote": VoteHead, "paper": PaperHead}


def build_head(settings: HeadSettings) -> Head:
    arguments: dict[str, Any] = dict(settings)
    return HEADS[arguments.pop("name", "paper")](**arguments)
