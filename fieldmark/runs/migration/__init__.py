"""Everything that is known of older formats. Each is upgraded in memory as it is read; no other code tells them apart.

The formats of a run are 1, 2 and 3. `text.py` upgrades QA and FAQs, and `photos.py` explanations and captions.
"""

from typing import Any

from fieldmark.io.saved import FORMAT
from fieldmark.runs.migration import photos, text

Json = dict[str, Any]


def upgrade_config(config: Json, run_format: int) -> None:
    """Change a run's config in place, so that today's classes take it and train as that run did."""
    if run_format < FORMAT:
        text.upgrade_config(config)
        photos.upgrade_config(config)


def upgrade_settings(settings: Json, config: Json) -> None:
    """Change a model.json in place. `config` is its run's, or as much of that as an export kept."""
    if settings.get("format", 2) < FORMAT:
        text.upgrade_settings(settings, config)
        photos.upgrade_settings(settings)
        settings["format"] = FORMAT


def upgrade_checkpoint(checkpoint: Json, module: str, run_format: int) -> None:
    """Change a checkpoint in place. `module` is the name that its stage gives its class."""
    if run_format < FORMAT:
        photos.upgrade_checkpoint(checkpoint, module)
