"""Upgrading explanation and caption runs of formats 1 and 2.

The values here are facts about those formats. They must not follow today's defaults.
"""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

# Ten settings that were keys of their own, and are now the record `selector`. These are its two presets.
SELECTORS: dict[str, Json] = {
    "mended": {
        **{"min_colours": 2, "keep_repeats": False, "more_phrases": 8, "ties": 0.3, "margin": 0.015},
        **{"nested": True, "rewrite": True, "effects": True, "deny": "unlikely", "more_photos": 8},
    },
    "critic": {
        **{"min_colours": 0, "keep_repeats": True, "more_phrases": 0, "ties": 0.0, "margin": 0.0},
        **{"nested": False, "rewrite": False, "effects": False, "deny": "critic", "more_photos": 0},
    },
}
# What an absent key meant. Format 1 had no vote, verifier or effects.
ABSENT_SELECTOR = SELECTORS["mended"] | {"nested": False, "rewrite": False, "effects": False, "more_photos": 0}
ABSENT_SELECT = {"verifier": None, "classifier": None, "importance": 0.0}
ABSENT_CLASSIFIER = {"voters": 0}

RENAMED_THRESHOLDS = {"telling": "specificity", "least_presence": "min_presence", "least_likeness": "min_similarity"}
RENAMED_WEIGHTS = {"reader": "reward_model", "explainer": "generator"}  # in the checkpoints of format 1


def upgrade_config(config: Json) -> None:
    """A selector that is neither preset stays whole, as a record in `method`, so the run goes on as it began."""
    for arguments in _arguments_of(config, "classifier"):
        _add_absent(arguments, ABSENT_CLASSIFIER)
    for arguments in _arguments_of(config, "select"):
        selector = _take_selector(arguments)
        is_preset = any(selector == {"method": name} | preset for name, preset in SELECTORS.items())
        arguments["method"] = selector["method"] if is_preset else selector
        _add_absent(arguments, ABSENT_SELECT | {"deletion_photos": 0})

    references = (config.get("origin") or {}).get("references") or {}
    for key in list(references):
        section, _, name = key.rpartition(".")
        if section in ("model.select", "stages.select.model") and name in ("method", *ABSENT_SELECTOR):
            del references[key]


def upgrade_settings(settings: Json, config: Json) -> None:
    """Only the run's `config` says which method a caption critic reported. Without it, the default is assumed."""
    if settings["kind"] == "explain":
        settings["selector"] = _take_selector(settings)
        _add_absent(settings, ABSENT_SELECT | {"needs_subject": False, "fusion": [1.0, 0.0, 0.0]})
        settings.update({new: settings.pop(old) for old, new in RENAMED_THRESHOLDS.items() if old in settings})
    elif settings["kind"] == "captions":
        stage = config["stages"][config["main"]] if "stages" in config else {}
        settings["method"] = stage.get("model", {}).get("method", "critic")


def upgrade_checkpoint(checkpoint: Json, module: str) -> None:
    if module.startswith("explain."):
        renamed = {}
        for key, weight in checkpoint["state_dict"].items():
            network, dot, rest = key.partition(".")
            renamed[RENAMED_WEIGHTS.get(network, network) + dot + rest] = weight
        checkpoint["state_dict"] = renamed


def _arguments_of(config: Json, name: str) -> Iterator[Json]:
    """The arguments of each stage of the module `explain.NAME`, and the section `model.NAME` that they copy."""
    shared: Any = (config.get("model") or {}).get(name)
    is_shared = isinstance(shared, dict) and "vision" in shared
    for stage in config["stages"].values():
        if stage["module"] == f"explain.{name}" or (is_shared and stage["model"] == shared):  # or a subclass
            yield stage["model"]
    if is_shared:
        yield shared


def _take_selector(values: Json) -> Json:
    """Remove the method and the ten settings from `values`, and return them as one record."""
    method = values.pop("method", "mended")
    return {"method": method} | {key: values.pop(key, absent) for key, absent in ABSENT_SELECTOR.items()}


def _add_absent(values: Json, absent: Json) -> None:
    values.update({key: value for key, value in absent.items() if key not in values})
