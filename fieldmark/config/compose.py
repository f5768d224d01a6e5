"""Finding an experiment's YAML, merging it over its bases, and applying overrides. Imports nothing heavy."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from datamodules.io.defaults import EXPERIMENTS, ROOT
from datamodules.io.errors import InputError, first_line, suggest
from datamodules.io.files import existing
from datamodules.io.tables.text import read_text

Config = dict[str, Any]

OmegaConf.register_resolver("packaged", lambda name: str(ROOT / name), replace=True)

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
}
# An override may add a key here; the constructor's signature judges it. Elsewhere the YAML must have the key.
OPEN_SECTIONS = re.compile(r"trainer|stages\.[^.]+\.(trainer|data)")


def experiments() -> dict[str, Path]:
    paths = sorted(path for path in EXPERIMENTS.rglob("*.yaml") if not path.name.startswith("_"))
    return {path.relative_to(EXPERIMENTS).with_suffix("").as_posix(): path for path in paths}


def description(experiment: str) -> str:
    return str(_with_bases(_find(experiment, Path()), ()).get("description", ""))


def compose(experiment: str, overrides: Sequence[str] = (), *, complete: bool = True) -> Config:
    """The resolved config. Unless `complete`, a required value may stay `???`."""
    path = _find(experiment, Path())
    defaults = _load(EXPERIMENTS / "_base.yaml")
    name = experiment if experiment in experiments() else path.stem
    config = _merge({"name": name} | defaults, _with_bases(path, ()))
    _check_layout(config, path, ["name", *defaults])
    config["stages"] = {name: _merge(STAGE, stage) for name, stage in config["stages"].items() if stage is not None}
    override(config, overrides)
    missing = [key for key, value in flatten(config).items() if value == "???"]
    if missing and complete:
        raise InputError(f"{experiment} needs a value for {missing[0]}. Add {missing[0]}=… to the command.")
    try:
        return cast(Config, OmegaConf.to_container(OmegaConf.create(config), resolve=True))
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {first_line(error)}") from None


def override(config: Config, overrides: Sequence[str]) -> None:
    """Apply `key=value` texts in place."""
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"'{text}' is not an override. Write key=value.")
        *parents, leaf = full_key(config, key).split(".")
        section = config
        for parent in parents:
            section = section[parent]
        old, new = section.get(leaf), _parse(value)
        if isinstance(old, dict) and not isinstance(new, dict):
            raise InputError(f"{key} is a section. Set one of its keys: {', '.join(f'{key}.{name}' for name in old)}.")
        if isinstance(old, dict):
            new = _merge(old, new)
        elif isinstance(old, str) and isinstance(new, bool):
            new = value  # YAML reads off, no and on as booleans
        section[leaf] = new


def full_key(config: Config, key: str) -> str:
    """Check an override's key. Those under `model` may go without that prefix: `cells=0`."""
    known = {name: None for name, _ in _walk(config)}
    for name in (key, f"model.{key}"):
        parent = name.rpartition(".")[0]
        if name in known or (parent in known and OPEN_SECTIONS.fullmatch(parent)):
            return name
    elsewhere = [name for name in known if name.endswith(f".{key}") and not name.startswith(("stages", "published"))]
    short = [name.removeprefix("model.") for name in known if name.startswith("model.")]
    hint = f"Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(key, [*known, *short])
    raise InputError(f"Unknown key '{key}'. {hint if hint.startswith('Did') else '`fieldmark show` lists the keys.'}")


def flatten(config: Mapping[str, Any]) -> Config:
    """The values by dotted key."""
    return {key: value for key, value in _walk(config) if not isinstance(value, Mapping)}


def settings(config: Config) -> Config:
    """By dotted key, the values that can change a result, less the stages' copies of top-level ones."""
    flat = flatten({key: value for key, value in config.items() if key not in ("description", "wandb", "published")})

    def is_copy(key: str) -> bool:
        match key.split("."):
            case ["stages", stage, section, *rest]:
                originals = [[section, *rest], rest, [section, stage, *rest]]
            case ["model", _, *rest]:
                originals = [["model", *rest]]
            case _:
                originals = []
        return any(name in flat and flat[name] == flat[key] for name in map(".".join, originals))

    return {key: value for key, value in flat.items() if not (re.match(r"stages\..*\.from$", key) or is_copy(key))}


def differences(configs: Sequence[Config]) -> list[str]:
    """The keys of the settings on which the configs do not all agree."""
    flats = [settings(config) for config in configs]
    keys = dict.fromkeys(key for flat in flats for key in flat)
    return [key for key in keys if any(flat.get(key) != flats[0].get(key) for flat in flats)]


def stage_data(config: Config, stage: Config) -> Config:
    """The arguments of a stage's DataModule."""
    return dict(stage["data"] if stage.get("own_data") else config["data"] | stage["data"])


def to_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(OmegaConf.create(config))


def _walk(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        yield f"{prefix}{key}", value
        if isinstance(value, Mapping):
            yield from _walk(value, f"{prefix}{key}.")


def _parse(text: str) -> Any:
    """YAML's reading of an override's value, or the text itself where YAML would mangle a name or a path."""
    if re.match(r"0\d", text) or (not text.startswith(("[", "{", "'", '"')) and re.search(r" #|:( |$)", text)):
        return text
    try:
        return cast(Config, OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"])))["value"]
    except (yaml.YAMLError, OmegaConfBaseException):
        return text


def _merge(base: Config, changes: Config) -> Config:
    """A deep copy of `base` with `changes`. Unlike OmegaConf's merge, it leaves interpolations alone."""
    merged = {key: _merge(value, {}) if isinstance(value, dict) else value for key, value in base.items()}
    for key, value in changes.items():
        old = merged.get(key)
        merged[key] = _merge(old if isinstance(old, dict) else {}, value) if isinstance(value, dict) else value
    return merged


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
        if (config := _parse_yaml(read_text(path))) is None:
            raise InputError(f"{path} should hold a mapping of keys to values.")
        return _merge(config, {})
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or first_line(error)
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: not valid YAML ({cause}).") from None


def _with_bases(path: Path, children: tuple[Path, ...]) -> Config:
    if path in children:
        raise InputError(f"{path} is its own base.")
    config = _load(path)
    base = config.pop("base", None)
    return _merge(_with_bases(_find(str(base), path.parent), (*children, path)), config) if base else config


def _check_layout(config: Config, path: Path, runner_keys: Sequence[str]) -> None:
    """A top-level key is the runner's, or is read by some `${…}`. Anything else is a typo."""
    read = re.findall(r"\$\{(\w+)", str(config))
    for key in config:
        if key not in runner_keys and key not in read:
            valid = ["base", *runner_keys, *(name for name in read if name in config)]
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
