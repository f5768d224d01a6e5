"""Puts the three top folders inside the wheel's one package. An editable install reads them from the checkout."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TOP_FOLDERS = ("experiments", "lightning_modules", "datamodules")


class ShipTopFolders(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            build_data["force_include"] |= {name: f"fieldmark/{name}" for name in TOP_FOLDERS}
