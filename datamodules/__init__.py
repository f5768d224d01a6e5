"""The DataModules. This folder is installed as `fieldmark.datamodules`."""

if __name__ != "fieldmark.datamodules":  # or each class would exist twice, under two names
    raise ImportError("Fieldmark's DataModules are in `fieldmark.datamodules`. Import them from there.")

from .claims import ClaimPairsDataModule
from .explain import BaseExplainDataModule, CubDataModule, DrawnBirdsDataModule, ExplainDataModule
from .faq import FAQDataModule
from .foil import FoilDataModule
from .photos import PhotoDataModule
from .qa import QADataModule, StreamedQADataModule

__all__ = [
    "BaseExplainDataModule",
    "ClaimPairsDataModule",
    "CubDataModule",
    "DrawnBirdsDataModule",
    "ExplainDataModule",
    "FAQDataModule",
    "FoilDataModule",
    "PhotoDataModule",
    "QADataModule",
    "StreamedQADataModule",
]
