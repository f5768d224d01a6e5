"""A digest of the code that can change a run's results."""

import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from datamodules.io.defaults import ROOT
from datamodules.io.files import digest, file_digest
from fieldmark.config.plan import Stage

OWN_FOLDERS = ("datamodules", "lightning_modules", "fieldmark/training")
OWN_PACKAGES = ("datamodules", "lightning_modules", "fieldmark")
SOURCES = (".py", ".yaml", ".tsv")  # with the word lists and calibration texts


def code_digest(stages: Sequence[Stage]) -> str:
    """Of Fieldmark's models and training, and of the user's own classes with what they import from beside them."""
    files = {path for folder in OWN_FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in SOURCES}
    roots: set[Path] = set()
    for stage in stages:
        for cls in (stage.module, stage.datamodule):
            _add_with_imports(sys.modules[cls.__module__], roots)
    for root in roots:
        files.update(root.rglob("*.py") if root.is_dir() else [root])
    return digest(sorted(map(file_digest, files)))


def _add_with_imports(module: ModuleType, roots: set[Path]) -> None:
    root = _root(module)
    if root is None or root in roots:
        return
    roots.add(root)
    if root.parent.name in ("site-packages", "dist-packages"):  # its neighbours are libraries
        return
    for value in list(vars(module).values()):
        imported = inspect.getmodule(value)
        if imported and (other := _root(imported)) and other.parent == root.parent:
            _add_with_imports(imported, roots)


def _root(module: ModuleType) -> Path | None:
    """The folder of the module's top package, or else its own file. None for Fieldmark's."""
    names = module.__name__.split(".")
    file = Path(vars(module).get("__file__") or "")
    if names[0] in OWN_PACKAGES or not file.is_file():
        return None
    depth = len(names) - (file.stem != "__init__")
    return file.parents[depth - 1] if depth else file
