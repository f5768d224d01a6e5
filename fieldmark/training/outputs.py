"""A finished stage's files: marking them done, and noticing that one is damaged."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open

from datamodules.io.errors import InputError
from datamodules.io.files import file_digest, read_json, write_json
from fieldmark.run_folder import DIGESTS, DONE, RunFolder, record_files, stage_files
from fieldmark.training.checkpoints import resume_point
from fieldmark.training.prepare import PreparedStage

log = logging.getLogger(__name__)


def mark_done(folder: Path, metrics: Mapping[str, float]) -> None:
    record_files(folder)
    write_json(folder / DONE, dict(metrics))


def damaged_file(folder: Path) -> Path | None:
    """A file that is not as the finished stage left it. Format 1 recorded no digests, so its files must only parse."""
    for path in (folder / DONE, folder / DIGESTS):
        if path.exists() and not _parses(path):
            return path
    if not (folder / DIGESTS).exists():
        return next((path for path in stage_files(folder) if not _parses(path)), None)
    for name, recorded in read_json(folder / DIGESTS).items():
        path = folder / name
        if not path.is_file() or file_digest(path) != recorded:
            return path
    return None


def reopen_damaged(run: RunFolder, stages: Mapping[str, PreparedStage]) -> None:
    """Mark as not done each stage that has a damaged file. Its checkpoints spare it the training."""
    report, metrics = run.path / "report.html", run.path / "metrics.json"
    if run.finished and not (report.exists() and _parses(metrics)):
        metrics.unlink()
    for name, prepared in stages.items():
        folder = run.path / name
        if not (folder / DONE).exists() or not (damaged := damaged_file(folder)):
            continue
        log.warning(f"{damaged} is damaged or missing, so the stage '{name}' writes its files again.")
        metrics.unlink(missing_ok=True)
        if "fit" in prepared.stage.actions and not prepared.stage.source and not resume_point(folder):
            readers = [other for other, later in stages.items() if name in later.upstream]
            for reader in readers:  # they were made from weights that are lost
                shutil.rmtree(run.path / reader, ignore_errors=True)
        (folder / DONE).unlink()


def _parses(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            read_json(path)
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
    except (InputError, SafetensorError):
        return False
    return True
