"""A config as nested dicts, read and written by dotted keys, and a command's `key=value` texts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fieldmark.io.errors import InputError, first_line, suggest

Config = dict[str, Any]

NOT_SETTINGS = ("description", "wandb", "published", "plots", "origin")  # they cannot change a result

# An override may add a key here; the constructor's signature judges it. Elsewhere the YAML must have the key.
OPEN_SECTIONS = re.compile(r"trainer|stages\.[^.]+\.(trainer|data)")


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


def override(config: Config, overrides: Sequence[str]) -> list[str]:
    """Apply `key=value` texts in place. Returns the dotted keys that they set."""
    keys: list[str] = []
    for text in overrides:
        typed, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"'{text}' is not an override. Write key=value.")
        key = full_key(config, typed)
        old, new = dict(walk(config)).get(key), _parse(value)
        keys += flatten({key: new})
        if isinstance(old, dict) and not isinstance(new, dict):
            members = ", ".join(f"{typed}.{name}" for name in old)
            raise InputError(f"{typed} is a section. Set one of its keys: {members}.")
        if isinstance(old, dict):
            new = merge(old, new)
        elif isinstance(old, str) and isinstance(new, bool):
            new = value  # YAML reads off, no and on as booleans
        assign(config, key, new)
    return keys


def full_key(config: Config, key: str) -> str:
    """Check an override's key. Those under `model` may go without that prefix: `cells=0`."""
    known = [name for name, _ in walk(config) if not name.startswith("origin")]
    for name in (key, f"model.{key}"):
        parent = name.rpartition(".")[0]
        if name in known or (parent in known and OPEN_SECTIONS.fullmatch(parent)):
            return name
    elsewhere = [name for name in known if name.endswith(f".{key}") and not name.startswith(("stages", "published"))]
    short = [name.removeprefix("model.") for name in known if name.startswith("model.")]
    hint = f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(key, [*known, *short])
    raise InputError(f"Unknown key '{key}'. {hint if hint.startswith('Did') else '`fieldmark show` lists the keys.'}")


def _parse(text: str) -> Any:
    """YAML's reading of an override's value, or the text itself where YAML would mangle a name or a path."""
    has_leading_zero = re.match(r"0\d", text)
    has_yaml_syntax = not text.startswith(("[", "{", "'", '"')) and re.search(r" #|:( |$)", text)
    if has_leading_zero or has_yaml_syntax:
        return text
    try:
        return cast(Config, OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"])))["value"]
    except (yaml.YAMLError, OmegaConfBaseException):
        return text
