"""A user's own classes and functions, named by their dotted paths."""

import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError, first_line


def import_object(path: str, key: str, advice: str = "") -> Any:
    """Modules in the working folder are found too. `key` is the setting that names it."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}: cannot import '{path}' ({first_line(error)}). {advice}".rstrip()) from None


def class_and_arguments(given: object, key: str) -> tuple[Any, dict[str, Any]]:
    """From a class or its dotted path, or from `{class_path: …, init_args: {…}}` as LightningCLI writes it."""
    if not isinstance(given, Mapping):
        return given, {}
    arguments = given.get("init_args") or {}
    if "class_path" not in given or given.keys() - {"class_path", "init_args"} or not isinstance(arguments, Mapping):
        raise InputError(f"{key}: give a dotted path, or `class_path` with a mapping under `init_args`.")
    return given["class_path"], dict(arguments)


def imported(given: Any, key: str) -> Any:
    """The object itself, whether it was given or named."""
    return import_object(given, key) if isinstance(given, str) else given


def dotted_path(given: object) -> str:
    """The path by which another process can import it, or "" if there is none."""
    if isinstance(given, str):
        return given
    module, name = getattr(given, "__module__", None), getattr(given, "__qualname__", "<")
    is_importable = module not in (None, "__main__") and getattr(sys.modules.get(str(module)), name, None) is given
    return f"{module}.{name}" if is_importable else ""
