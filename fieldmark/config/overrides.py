"""A command's `key=value` texts, and the values that setting a key implies."""

import re
from collections.abc import Collection, Sequence
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from datamodules.io.errors import InputError, suggest
from fieldmark.config.keys import Config, assign, flatten, is_within, merge, walk

# An override may add a key here; the constructor's signature judges it. Elsewhere the YAML must have the key.
OPEN_SECTIONS = re.compile(r"trainer|stages\.[^.]+\.(trainer|data)")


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
    known = [name for name, _ in walk(config) if not name.startswith(("implies.", "origin"))]
    for name in (key, f"model.{key}"):
        parent = name.rpartition(".")[0]
        if name in known or (parent in known and OPEN_SECTIONS.fullmatch(parent)):
            return name
    elsewhere = [name for name in known if name.endswith(f".{key}") and not name.startswith(("stages", "published"))]
    short = [name.removeprefix("model.") for name in known if name.startswith("model.")]
    hint = f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(key, [*known, *short])
    raise InputError(f"Unknown key '{key}'. {hint if hint.startswith('Did') else '`fieldmark show` lists the keys.'}")


def apply_implications(config: Config, user_keys: Collection[str]) -> None:
    """`implies: {a: {b: value}}` sets `b` for a user who sets `a`, or a key under it."""
    causes = {key: key for key in user_keys}  # for each key that is decided, the user's key that decided it
    for trigger, implied in config["implies"].items():
        cause = next((key for key in user_keys if is_within(key, trigger)), None)
        if cause is None:
            continue
        for key, value in (implied or {}).items():
            current = flatten(config).get(key)
            if key in causes and current != value:
                other = f"{key} is {current}" if causes[key] == key else f"{causes[key]} only to {key}={current}"
                raise InputError(f"{cause} applies only to {key}={value}, and {other}. Drop one of the two.")
            assign(config, key, value)
            causes.setdefault(key, cause)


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
