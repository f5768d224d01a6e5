"""What the runner uses on any Lightning class that has it. `StageModule` offers more."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from lightning import LightningModule


@runtime_checkable
class HasProvenance(Protocol):
    def provenance(self) -> Mapping[str, Any]:
        """Data hashes or model revisions, as JSON values."""


@runtime_checkable
class HasSummary(Protocol):
    summary: Mapping[str, float]  # final metrics that no action logs


@runtime_checkable
class RestoresFromExport(Protocol):
    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> LightningModule:
        """The trained module, from its stage's folder."""
