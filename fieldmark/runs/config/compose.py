"""Finding an experiment's YAML, merging it over its bases, and applying overrides. Imports nothing heavy.

A run's resolved config is an experiment too. Resolving copies `${model}` into each stage, so an override of
`model.cells` would reach none of them. A resolved config therefore lists its references under `origin`, spelt
`@{model}`, and they are put back when it is read.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fieldmark.io.defaults import EXPERIMENTS, PACKAGE
from fieldmark.io.errors import InputError, first_line, suggest
from fieldmark.io.files import existing
from fieldmark.io.tables.text import read_text
from fieldmark.runs.config.keys import Config, assign, flatten, merge, override, resolve
from fieldmark.runs.folder import RunFolder, was_taught
from fieldmark.runs.migration import upgrade_loose_config

FROM_OUTSIDE = re.compile(
    r"\$\{(?!oc\.select:|merged:|unset:|neither:)[\w.]+:"
)  # a resolver that reads the environment or the package

OmegaConf.register_resolver("packaged", lambda name: str(PACKAGE / name), replace=True)
OmegaConf.register_resolver("unset", lambda value: value is None, replace=True)
OmegaConf.register_resolver("neither", lambda *values: not any(values), replace=True)
OmegaConf.register_resolver("merged", lambda *sections: reduce(merge, map(_resolved, sections)), replace=True)

STAGE: Config = {
    "module": "???",
    "datamodule": "???",
    "actions": ["fit", "test"],
    "model": {},
    "data": {},
    "own_data": None,
    "trainer": {},
    "monitor": None,
    "mode": "max",
    "patience": None,
    "from": None,
    "when": True,  # a stage for which this is null or false is left out
}


@dataclass(frozen=True)
class Layer:
    """One YAML file in a chain of bases."""

    values: Config
    is_built_in: bool
    resolved: Config | None = None  # the file as it stands, if `run` or `show` wrote it


def experiments() -> dict[str, Path]:
    paths = sorted(path for path in EXPERIMENTS.rglob("*.yaml") if not path.name.startswith("_"))
    return {path.relative_to(EXPERIMENTS).with_suffix("").as_posix(): path for path in paths}


def description(experiment: str) -> str:
    return str(_merged(_layers(_find(experiment, Path()))).get("description", ""))


def compose(experiment: str, overrides: Sequence[str] = (), *, complete: bool = True) -> Config:
    """The resolved config. Unless `complete`, a required value may stay `???`.

    Its `origin` holds the keys that the user `changed` from the built-in values, and its `references`.
    """
    path = _find(experiment, Path())
    name = experiment if experiment in experiments() else path.stem
    root = Layer({"name": name} | _load(EXPERIMENTS / "_base.yaml"), is_built_in=True)
    layers = [root, *_layers(path)]
    saved = next((layer.resolved for layer in layers if layer.resolved), None)
    config = _merged(layers)
    _check_layout(config, layers, path, [*root.values, *(saved or ())])
    config["stages"] = {name: merge(STAGE, stage) for name, stage in config["stages"].items() if stage is not None}

    own = [layer for layer in layers if not (layer.is_built_in or layer.resolved)]
    user_keys = [*flatten(_merged(own)), *override(config, overrides)]
    has_lost_references = saved is not None and saved_references(saved) is None
    if saved and has_lost_references:
        _refuse_copied_keys(user_keys, saved, list(root.values), path)
    changed = _changed(config, layers, user_keys)

    missing = [key for key, value in flatten(config).items() if value == "???"]
    if missing and complete:
        raise InputError(f"{experiment} needs a value for {missing[0]}. Add {missing[0]}=… to the command.")
    _drop_unneeded_stages(config)
    resolved = resolve(config)
    if saved:
        keep_absolute_paths(resolved, saved)
    origin = {"references": None if has_lost_references else references(config), "changed": changed}
    return resolved | {"origin": origin}


def _drop_unneeded_stages(config: Config) -> None:
    conditions = {name: stage["when"] for name, stage in resolve(config)["stages"].items()}
    config["stages"] = {
        name: stage for name, stage in config["stages"].items() if conditions[name] not in (None, False)
    }
    for stage in config["stages"].values():
        del stage["when"]


def _changed(config: Config, layers: Sequence[Layer], user_keys: Collection[str]) -> list[str]:
    """The user's keys whose values are not the built-in ones."""
    given = flatten(_merged([layer for layer in layers if layer.is_built_in or layer.resolved]))
    now = flatten(config)
    earlier = [key for layer in layers for key in (layer.resolved or {}).get("origin", {}).get("changed", [])]
    return sorted({*earlier, *(key for key in user_keys if now.get(key) != given.get(key))})


def _refuse_copied_keys(user_keys: Collection[str], saved: Config, runner_keys: Sequence[str], path: Path) -> None:
    in_stages = {key for stage in saved["stages"].values() for key in flatten(stage)}
    for key in user_keys:
        if key == "seed" or key in in_stages or key.partition(".")[0] not in runner_keys:
            raise InputError(
                f"{path} does not say which keys are copies, and its stages hold their own {key}. "
                f"Start from the experiment ({saved['name']}), or set the key under stages.NAME."
            )


def _find(name: str, beside: Path) -> Path:
    if name.endswith((".yaml", ".yml")):
        return existing(beside / Path(name).expanduser()).resolve()
    if not (path := EXPERIMENTS / f"{name}.yaml").is_file():
        raise InputError(f"Unknown experiment '{name}'. {suggest(name, experiments())}")
    return path


@cache
def _parse_yaml(text: str) -> Any:
    """Cached, since `list` reads each base many times."""
    is_mapping = isinstance(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), dict)
    return OmegaConf.to_container(OmegaConf.create(text)) if is_mapping else None


def _load(path: Path) -> Config:
    try:
        text = path.read_text(encoding="utf-8") if _is_built_in(path) else read_text(path)  # which is slow to start
        if (config := _parse_yaml(text)) is None:
            raise InputError(f"{path} should hold a mapping of keys to values.")
        return merge(config, {})
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML ({cause}).") from None


def _layers(path: Path, children: tuple[Path, ...] = ()) -> list[Layer]:
    """The file's bases, and then the file."""
    if path in children:
        raise InputError(f"{path} is its own base.")
    if path.name == "config.yaml" and RunFolder(path.parent).exists:
        values = RunFolder.open(path.parent, finished=False).config  # which notices if it is cut short
        if was_taught(path.parent):
            values["data"]["lessons"] = str(path.parent)
    else:
        upgrade_loose_config(values := _load(path))
    if "origin" in values:  # `run` or `show` wrote it
        return [Layer(with_references(values, path), is_built_in=False, resolved=values)]
    base = values.pop("base", None) or []
    names = base if isinstance(base, list) else [base]
    bases = [layer for name in names for layer in _layers(_find(str(name), path.parent), (*children, path))]
    return [*bases, Layer(values, _is_built_in(path))]


def _is_built_in(path: Path) -> bool:
    return path.resolve().is_relative_to(EXPERIMENTS.resolve())


def _resolved(section: Any) -> Any:
    return OmegaConf.to_container(section, resolve=True)


def _merged(layers: Sequence[Layer]) -> Config:
    return reduce(merge, (layer.values for layer in layers), {})


def _check_layout(config: Config, layers: Sequence[Layer], path: Path, known: Sequence[str]) -> None:
    """A top-level key is a `known` one, or is read by a `${…}` of any layer. Anything else is a typo."""
    read = re.findall(r"\$\{(\w+)", str([layer.values for layer in layers]))
    for key in config:
        if key not in known and key not in read:
            valid = ["base", *known, *(name for name in read if name in config)]
            hint = f"Did you mean 'model.{key}'?" if key in config.get("model", {}) else suggest(str(key), valid)
            raise InputError(f"{path}: unknown key '{key}'. {hint}")
    for key in ("trainer", "data", "wandb", "stages", "published"):
        if not isinstance(config[key], dict):
            raise InputError(f"{path}: '{key}' should be a mapping of keys to values.")
    for name, stage in config["stages"].items():
        if not re.fullmatch(r"[\w-]+", str(name)) or not isinstance(stage, dict | None):
            raise InputError(f"{path}: the stage '{name}' needs a plain name, and a mapping under it.")
        for key in (stage or {}).keys() - STAGE.keys():
            raise InputError(f"{path}: unknown key 'stages.{name}.{key}'. {suggest(str(key), STAGE)}")
    if not any(config["stages"].values()):
        raise InputError(f"{path} has no stages. Start it from an experiment, as in `base: qa/custom`.")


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
