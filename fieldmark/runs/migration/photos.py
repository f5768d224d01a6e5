"""Upgrading explanation and caption runs of formats 1 and 2."""

from typing import Any


def upgrade_config(config: dict[str, Any]) -> None: ...


def upgrade_settings(settings: dict[str, Any]) -> None: ...


def upgrade_checkpoint(checkpoint: dict[str, Any], module: str) -> None: ...
