"""Files to batches of tensors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datamodules.captions.datamodule import FoilDataModule
    from datamodules.explain.datamodule import CubDataModule, ExplainDataModule
    from datamodules.faq.datamodule import FAQDataModule
    from datamodules.qa.datamodule import QADataModule

__all__ = ["CubDataModule", "ExplainDataModule", "FAQDataModule", "FoilDataModule", "QADataModule"]

_HOMES = {
    "QADataModule": "datamodules.qa.datamodule",
    "FAQDataModule": "datamodules.faq.datamodule",
    "ExplainDataModule": "datamodules.explain.datamodule",
    "CubDataModule": "datamodules.explain.datamodule",
    "FoilDataModule": "datamodules.captions.datamodule",
}


def __getattr__(name: str) -> Any:
    """Import a public class on first use, so that inference never pays for Lightning."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
