"""Which files in a stage's folder Fieldmark wrote. Only those are checked for damage, and only those are removed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldmark.io.errors import InputError
from fieldmark.io.files import file_digest, read_json, write_json
from fieldmark.io.scratch import remove_scratch
from fieldmark.runs.migration import unrecorded_files

DONE = "done.json"  # a finished stage's metrics
DIGESTS = "files.json"  # a hash of each file that it wrote. Checkpoints are left out, since a user may delete them
WRITTEN_EARLY = ("history.json", "precision.json")  # before the results
CHECKPOINTS = ("checkpoints/best.ckpt", "checkpoints/last.ckpt")


def start_record(stage: Path) -> None:
    """So that even an unfinished stage can tell its own files from the user's."""
    if _recorded(stage) is None:
        write_json(stage / DIGESTS, {})


@contextmanager
def recording(stage: Path) -> Iterator[None]:
    """Record the files that are written meanwhile as the stage's own, even if the work fails.

    This is for the moments in which a stage writes its results. A user may put files there while it trains.
    """
    before, earlier = _modification_times(stage), {*(_recorded(stage) or ()), *WRITTEN_EARLY}

    def record() -> None:
        own = [name for name, time in _modification_times(stage).items() if time != before.get(name) or name in earlier]
        write_json(stage / DIGESTS, {name: file_digest(stage / name) for name in own})

    try:
        yield
    except BaseException:
        with suppress(OSError):
            record()
        raise
    record()


def own_files(stage: Path) -> list[Path]:
    """What the stage wrote, but for its checkpoints and its two records."""
    recorded = _recorded(stage)
    if recorded is None:
        return unrecorded_files(stage)
    return [stage / name for name in _modification_times(stage) if name in recorded or name in WRITTEN_EARLY]


def remove_stage(stage: Path) -> None:
    """An interruption leaves an unfinished stage. Folders go only once they are empty."""
    removed = [stage / DONE, *(stage / name for name in CHECKPOINTS), *own_files(stage), stage / DIGESTS]
    for path in removed:
        path.unlink(missing_ok=True)
    remove_scratch(stage)
    folders = {folder for path in removed for folder in path.parents if folder.is_relative_to(stage)}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _recorded(stage: Path) -> set[str] | None:
    try:
        return set(read_json(stage / DIGESTS))
    except (InputError, TypeError):
        return None


def _modification_times(stage: Path) -> dict[str, int]:
    files = {path.relative_to(stage): path for path in sorted(stage.rglob("*")) if path.is_file()}
    return {
        name.as_posix(): path.stat().st_mtime_ns
        for name, path in files.items()
        if name.parts[0] not in ("checkpoints", DONE, DIGESTS) and not any(part[0] == "." for part in name.parts)
    }
