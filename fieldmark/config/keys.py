"""A config as nested dicts, read and written by dotted keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from datamodules.io.errors import InputError, first_line

Config = dict[str, Any]

NOT_SETTINGS = ("description", "wandb", "published", "plots", "implies", "origin")  # they cannot change a result


def walk(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every section and value, with its dotted key."""
    for key, value in config.items():
        yield f"{prefix}{key}", value
        if isinstance(value, Mapping):
            yield from walk(value, f"{prefix}{key}.")


def flatten(config: Mapping[str, Any]) -> Config:
    """The values by dotted key."""
    return {key: value for key, value in walk(config) if not isinstance(value, Mapping)}


def assign(config: Config, key: str, value: Any) -> None:
    *parents, leaf = key.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
    config[leaf] = value


def is_within(key: str, section: str) -> bool:
    return key == section or key.startswith(f"{section}.")


def merge(base: Config, changes: Config) -> Config:
    """A deep copy of `base` with `changes`. Unlike OmegaConf's merge, it leaves interpolations alone."""
    merged = {key: merge(value, {}) if isinstance(value, dict) else value for key, value in base.items()}
    for key, value in changes.items():
        if isinstance(value, dict):
            old = merged.get(key)
            value = merge(old if isinstance(old, dict) else {}, value)
        merged[key] = value
    return merged


def resolve(config: Config) -> Config:
    """A copy with a value in place of each `${…}`."""
    try:
        return cast(Config, OmegaConf.to_container(OmegaConf.create(config), resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {first_line(error)}") from None


def to_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(OmegaConf.create(config))


def settings(config: Config) -> Config:
    """By dotted key, the values that can change a result, less the stages' copies of top-level ones."""
    flat = flatten({key: value for key, value in config.items() if key not in NOT_SETTINGS})
    return {key: value for key, value in flat.items() if not (_names_a_source(key) or _is_copy(key, flat))}


def differences(configs: Sequence[Config]) -> list[str]:
    """The keys of the settings on which the configs do not all agree."""
    flats = [settings(config) for config in configs]
    keys = dict.fromkeys(key for flat in flats for key in flat)
    return [key for key in keys if any(flat.get(key) != flats[0].get(key) for flat in flats)]


def stage_data(config: Config, stage: Config) -> Config:
    """The arguments of a stage's DataModule."""
    return dict(stage["data"] if stage.get("own_data") else config["data"] | stage["data"])


def _names_a_source(key: str) -> bool:
    return bool(re.fullmatch(r"stages\.[^.]+\.from", key))


def _is_copy(key: str, flat: Config) -> bool:
    match key.split("."):
        case ["stages", stage, section, *rest]:
            originals = [[section, *rest], rest, [section, stage, *rest]]
        case ["model", _, *rest]:
            originals = [["model", *rest]]
        case _:
            originals = []
    return any(name in flat and flat[name] == flat[key] for name in map(".".join, originals))
