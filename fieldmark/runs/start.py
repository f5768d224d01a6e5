"""Claiming a run folder: a new one, or an unfinished one that still fits its config and data."""

import glob
import inspect
import os
import platform
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from types import ModuleType

from fieldmark.evidence.lessons import LOG, writing_lessons
from fieldmark.io.defaults import PACKAGE, TOP
from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, file_digest, timestamp, write_json, write_text
from fieldmark.io.saved import FORMAT
from fieldmark.io.tables.text import named_encoding
from fieldmark.runs import slurm
from fieldmark.runs.config.keys import Config, flatten, to_yaml
from fieldmark.runs.config.plan import Stage
from fieldmark.runs.folder import (
    LATEST,
    REPLACING,
    RESULTS,
    RETRAINING,
    Manifest,
    RunFolder,
    finish_replacing,
    holds_lessons,
    remove_run_files,
    runs_of,
    stages_of,
    was_taught,
)
from fieldmark.runs.lock import locked
from fieldmark.runs.model_folder import ModelFolder
from fieldmark.runs.prepare import PreparedStage
from fieldmark.runs.resume import check_inputs
from fieldmark.runs.stage_files import own_files

PACKAGES = ("fieldmark", "torch", "lightning", "torchmetrics", "transformers", "numpy")

OWN_FOLDERS = (PACKAGE, TOP / "lightning_modules", TOP / "datamodules")
SOURCES = (".py", ".yaml", ".tsv", ".txt")  # with the word lists and calibration texts


@contextmanager
def claim(
    config: Config, manifest: Manifest, out: Path | None, *, resume: bool, overwrite: bool
) -> Iterator[RunFolder]:
    """The run's folder, which no other process can claim meanwhile."""
    folder = RunFolder(out or _new_folder(runs_of(config["name"])))
    _check_free(folder, resume=resume, overwrite=overwrite)  # before the lock's file is written there
    with locked(folder.path):
        _check_free(folder, resume=resume, overwrite=overwrite)
        if folder.exists and resume:
            check_inputs(folder, manifest["inputs"])
        else:
            if folder.exists:
                _check_inputs_stay(config, folder)
                remove_run_files(folder, config["stages"])
                _remove_wandb_log(folder)
                shutil.rmtree(folder.path / RETRAINING, ignore_errors=True)
                (folder.path / LOG).unlink(missing_ok=True)  # all of its lessons were undone
            _begin(folder.path, config, manifest)
        yield folder


def refuse_to_replace_lessons(run: Path) -> None:
    if RunFolder(run).exists and holds_lessons(run):
        raise InputError(
            f"{run} holds lessons, which this would lose, so it is left as it is.\n"
            f"Choose another --out, or train with them: fieldmark run {run / 'config.yaml'} --out {run}"
        )


def run_to_replace(out: Path | None, lessons: Path | None, *, may_overwrite: bool) -> RunFolder | None:
    """The run in `out`, if the new run is trained with that run's own lessons."""
    if not out or not RunFolder(out).exists:
        return None
    finish_replacing(out)
    if not lessons or out.resolve() != lessons.resolve():
        return None
    if not (may_overwrite or was_taught(out)):
        raise InputError(f"{out} already holds a run, and no lessons. Choose another --out, or add --overwrite.")
    return RunFolder(out)


def replace_run(old: RunFolder, new: RunFolder) -> None:
    """Put a finished run in the place of the one whose lessons it was trained with. The lessons stay where they are."""
    with writing_lessons(old.path) as log:
        if not log.revision:
            log.start(ModelFolder.open(old.path).history())
    with locked(old.path):
        with writing_lessons(old.path):  # so that nobody forgets a row meanwhile
            new.path.replace(old.path / REPLACING)
        finish_replacing(old.path)


def new_manifest(seed: int, stages: Mapping[str, PreparedStage]) -> Manifest:
    return {
        "format": FORMAT,
        "id": os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:12],  # a W&B sweep agent chooses its own
        "started": timestamp(),
        "seed": seed,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        "code": code_digest([prepared.stage for prepared in stages.values()]),
        "inputs": {name: prepared.provenance for name, prepared in stages.items()},
        "reads": {name: prepared.reads for name, prepared in stages.items()},
        "encoding": named_encoding(),
        "slurm_job": slurm.job_id(),
    }


def _check_free(folder: RunFolder, *, resume: bool, overwrite: bool) -> None:
    if not resume:
        refuse_to_replace_lessons(folder.path)
    if folder.exists and not (resume or overwrite):
        raise InputError(f"{folder.path} already holds a run. Choose another --out, or add --resume or --overwrite.")
    if not folder.exists and (folder.path.is_file() or any(folder.path.glob("[!.]*"))):
        raise InputError(f"{folder.path} exists and is not a run. Choose a new or empty folder for --out.")


def _check_inputs_stay(config: Config, run: RunFolder) -> None:
    """Refuse to overwrite a run if the new one reads a file that the old one wrote, such as its predictions."""
    removed = [*(run.path / name for name in RESULTS), *(path for own in stages_of(run) for path in own_files(own))]
    paths = {os.path.realpath(path) for path in removed}
    for key, value in flatten({"data": config["data"]}).items():
        for named in value if isinstance(value, list) else [value]:
            if isinstance(named, str) and os.path.realpath(named) in paths:
                raise InputError(f"{key} is {named}, which overwriting would remove. Copy it, or choose another --out.")


def _remove_wandb_log(run: RunFolder) -> None:
    """W&B names a log's folder for the run's id, and links to the newest."""
    with suppress(InputError, OSError):
        for folder in (run.path / "wandb").glob(f"*run-*-{glob.escape(run.manifest['id'])}"):
            shutil.rmtree(folder)
        for link in (run.path / "wandb").iterdir():
            if link.is_symlink() and not link.exists():
                link.unlink()
        (run.path / "wandb").rmdir()


def _begin(folder: Path, config: Config, manifest: Manifest) -> None:
    try:
        write_text(folder / "config.yaml", to_yaml(config))
        write_json(folder / "run.json", manifest)
    except BaseException:  # a folder with only one of the two could neither resume nor begin
        (folder / "config.yaml").unlink(missing_ok=True)
        raise


def _new_folder(home: Path) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = home / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    with suppress(OSError):  # where links are not allowed, `find_latest` stands in
        (home / LATEST).unlink(missing_ok=True)
        (home / LATEST).symlink_to(path.name, target_is_directory=True)
    return path


def code_digest(stages: Sequence[Stage]) -> str:
    """Of Fieldmark's models and training, and of the user's own classes with what they import from beside them."""
    files = {path for folder in OWN_FOLDERS for path in folder.rglob("*") if path.suffix in SOURCES}
    roots: set[Path] = set()
    for stage in stages:
        for named in (stage.module, stage.datamodule, *stage.imported):
            if module := sys.modules.get(getattr(named, "__module__", "")):
                _add_with_imports(module, roots)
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
    if names[0] == "fieldmark" or not file.is_file():
        return None
    depth = len(names) - (file.stem != "__init__")
    return file.parents[depth - 1] if depth else file
