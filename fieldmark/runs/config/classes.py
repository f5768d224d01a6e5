"""The classes that a config can name, and checking settings against their signatures."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NotRequired, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from fieldmark.io.errors import InputError, suggest
from fieldmark.io.imports import class_and_arguments, import_object

BUILT_IN = {
    "qa.pairs": "fieldmark.datamodules.QADataModule",
    "qa.stream": "fieldmark.datamodules.StreamedQADataModule",
    "qa.tuning": "fieldmark.lightning_modules.TuneEncoder",
    "qa.features": "fieldmark.lightning_modules.FillCache",
    "qa.ranker": "fieldmark.lightning_modules.MemoryQA",
    "qa.tracing": "fieldmark.lightning_modules.TracingStudy",
    "faq.rows": "fieldmark.datamodules.FAQDataModule",
    "faq.vote": "fieldmark.lightning_modules.MemoryFAQ",
    "vision.features": "fieldmark.lightning_modules.FillScenes",
    "explain.cub": "fieldmark.datamodules.CubDataModule",
    "explain.drawn": "fieldmark.datamodules.DrawnBirdsDataModule",
    "explain.table": "fieldmark.datamodules.ExplainDataModule",
    "explain.regions": "fieldmark.lightning_modules.MemoryRegions",
    "explain.describe": "fieldmark.lightning_modules.Describe",
    "explain.classifier": "fieldmark.lightning_modules.FitClassifier",
    "explain.reward": "fieldmark.lightning_modules.TrainReward",
    "explain.explainer": "fieldmark.lightning_modules.Explainer",
    "explain.critic": "fieldmark.lightning_modules.TrainCritic",
    "explain.select": "fieldmark.lightning_modules.Select",
    "captions.foil": "fieldmark.datamodules.FoilDataModule",
    "captions.critic": "fieldmark.lightning_modules.PhraseCritic",
    "claims.pairs": "fieldmark.datamodules.ClaimPairsDataModule",
    "claims.weights": "fieldmark.lightning_modules.FitClaimWeights",
}

Name = Callable[[str], str]  # an argument's name -> its key as the user would type it


def find_class(name: str, base: type, key: str, *, trusted: bool) -> type:
    """A built-in by its short name or, in a `trusted` config, any class by its dotted path."""
    found = find_object(BUILT_IN.get(name, name), key, trusted=trusted, advice=suggest(name, BUILT_IN))
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key}: '{name}' is not a {base.__name__}.")
    return found


def find_object(path: str, key: str, *, trusted: bool, advice: str = "") -> Any:
    if not trusted and path not in BUILT_IN.values():
        raise InputError(f"This run names {path}, which is not Fieldmark's. Pass --trust to import it.")
    return import_object(path, key, advice)


def check_callbacks(given: object, key: str, *, trusted: bool) -> list[tuple[type, dict[str, Any]]]:
    """Each callback's class and arguments."""
    from lightning import Callback

    callbacks = []
    for each in [] if given is None else given if isinstance(given, list) else [given]:
        path, arguments = class_and_arguments(each, key)
        kind = find_class(str(path), Callback, key, trusted=trusted)
        try:
            inspect.signature(kind).bind(**arguments)
        except TypeError as error:
            raise InputError(f"{key}: {path}: {error}.") from None
        callbacks.append((kind, arguments))
    return callbacks


def check_call(cls: type, arguments: Mapping[str, Any], name: Name) -> dict[str, Any]:
    """The arguments for `cls`, checked by name and type, with absolute `Path`s where it asks for one."""
    parameters = inspect.signature(cls).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    hints = get_type_hints(inspect.unwrap(cls.__init__), include_extras=True)  # type: ignore[misc]
    fields = {p.name: hints.get(p.name, Any) for p in named}
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        fields = dict.fromkeys(arguments, Any) | fields
    return _check(fields, {p.name for p in named if p.default is p.empty}, arguments, name)


def check_value(hint: Any, value: Any, key: str) -> Any:
    if is_typeddict(hint) and isinstance(value, Mapping):
        hints = get_type_hints(hint, include_extras=True)
        fields = {name: get_args(own)[0] if get_origin(own) is NotRequired else own for name, own in hints.items()}
        return _check(fields, set(hint.__required_keys__), value, lambda field: f"{key}.{field}")
    options = (hint, *get_args(hint))
    if Path in options and isinstance(value, str):
        return Path(value).expanduser().absolute()
    if list[Path] in options and isinstance(value, list) and all(isinstance(each, str) for each in value):
        return [Path(each).expanduser().absolute() for each in value]
    if str in options and not {int, float} & set(options) and type(value) is int:
        return str(value)  # a column or a project called 2024
    try:
        TypeAdapter(tuple[hint], config=ConfigDict(arbitrary_types_allowed=True)).validate_python((value,), strict=True)
    except ValidationError as error:
        wanted = dict.fromkeys(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
        plain = [text for text in wanted if not text.startswith("an instance")] or ["a path"]
        raise InputError(f"{key} should be {' or '.join(plain)}, not {value!r}.") from None
    return value


def _check(fields: Mapping[str, Any], required: set[str], values: Mapping[str, Any], name: Name) -> dict[str, Any]:
    for field in values:
        if field not in fields:
            raise InputError(f"Unknown key '{name(field)}'. {suggest(str(field), fields)}")
    if absent := sorted(required - values.keys()):
        raise InputError(f"{name(absent[0])} is required.")
    return {field: check_value(fields[field], value, name(field)) for field, value in values.items()}
