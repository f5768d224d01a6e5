"""The folders that hold a model: a run, an export, or what a LightningModule's `save` wrote."""

from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.files import read_json
from fieldmark.io.saved import FORMAT, SETTINGS, SavedModel
from fieldmark.runs.export_folder import open_folder
from fieldmark.runs.migration import upgrade_settings

DOES = {
    "qa": "ranks answers",
    "faq": "answers from an FAQ (qa/faq)",
    "explain": "explains photos",
    "captions": "checks captions",
    "claims": "checks captions",
}


def read_model(folder: Path, config: dict[str, Any] | None = None) -> SavedModel:
    """The model whose model.json is in `folder`."""
    settings = read_json(folder / SETTINGS)
    if not isinstance(settings, dict) or "kind" not in settings:
        raise InputError(f"{folder / SETTINGS} is damaged: it names no kind of model.")
    if settings.get("format", 0) > FORMAT:
        raise InputError(f"{folder} was written by a newer Fieldmark (format {settings['format']}). Upgrade.")
    upgrade_settings(settings, config or {})
    return SavedModel(folder, settings)


def saved_model(name: str | Path, *kinds: str) -> SavedModel:
    """The model of a run, an export or a saved folder. It must be of one of the `kinds`."""
    path = Path(name)
    saved = read_model(path if (path / SETTINGS).exists() else open_folder(name).model)
    if saved.kind not in kinds:
        raise InputError(f"{name} {DOES[saved.kind]}. This needs a model that {DOES[kinds[0]]}.")
    return saved
