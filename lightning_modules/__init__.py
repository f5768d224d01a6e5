"""Batches to decisions: models, their metrics and their LightningModules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_modules.captions.module import PhraseCritic
    from lightning_modules.explain.module import Explainer
    from lightning_modules.faq.module import MemoryFAQ
    from lightning_modules.qa.module import MemoryQA

__all__ = ["Explainer", "MemoryFAQ", "MemoryQA", "PhraseCritic"]

_HOMES = {
    "MemoryQA": "lightning_modules.qa.module",
    "MemoryFAQ": "lightning_modules.faq.module",
    "Explainer": "lightning_modules.explain.module",
    "PhraseCritic": "lightning_modules.captions.module",
}


def __getattr__(name: str) -> Any:
    """Import a public class on first use, so that inference never pays for Lightning."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
