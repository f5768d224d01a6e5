"""A resolved config as an experiment again.

Resolving copies `${model}` into each stage, so an override of `model.cells` would reach none of them. A resolved
config therefore lists its references under `origin`, spelt `@{model}`, and they are put back when it is read.
"""

import re
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.runs.config.keys import Config, assign, flatten, merge, resolve

FROM_OUTSIDE = re.compile(r"\$\{(?!oc\.select:|merged:)[\w.]+:")  # a resolver that reads the environment or the package


def references(config: Config) -> dict[str, str]:
    """The keys whose values are made of other keys' values."""
    texts = {key: value for key, value in flatten(config).items() if isinstance(value, str)}
    return {
        key: text.replace("${", "@{") for key, text in texts.items() if "${" in text and not FROM_OUTSIDE.search(text)
    }


def saved_references(saved: Config) -> dict[str, str] | None:
    """None if the run did not record them."""
    return (saved.get("origin") or {}).get("references")


def with_references(saved: Config, path: Path) -> Config:
    """`saved` as it was before it was resolved. A copy that was edited apart from its original is refused."""
    config = _unresolved(saved)
    originals = flatten(resolve(config))
    for key, value in flatten(saved).items():
        if key in originals and originals[key] != value and not _is_same_path(originals[key], value):
            raise InputError(
                f"{path}: {key} is {value!r}, but it is a copy of a key that is {originals[key]!r}. "
                "Make the two equal, or leave the file as it was and override the key in the command."
            )
    return config


def keep_absolute_paths(config: Config, saved: Config) -> None:
    """A run makes its data's paths absolute, but not the keys that they were copied from."""
    now, originals = flatten(config), flatten(resolve(_unresolved(saved)))
    for key, value in flatten(saved).items():
        is_untouched = now.get(key) == originals.get(key)
        if is_untouched and _is_same_path(now.get(key), value) and Path(value).is_absolute():
            assign(config, key, value)


def _unresolved(saved: Config) -> Config:
    config = merge(saved, {})
    config.pop("origin", None)
    for key, text in (saved_references(saved) or {}).items():
        assign(config, key, text.replace("@{", "${"))
    return config


def _is_same_path(first: Any, second: Any) -> bool:
    """Whether one is a relative path, and the other is that path made absolute."""
    if not (isinstance(first, str) and isinstance(second, str) and first and second):
        return False
    short, long = sorted((Path(first).expanduser(), Path(second).expanduser()), key=lambda path: len(path.parts))
    return first != second and long.is_absolute() and long.parts[-len(short.parts) :] == short.parts
