"""Building each stage's objects, and noting what it will be made from. Nothing is written yet."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from lightning import LightningDataModule, LightningModule, seed_everything

from fieldmark.io.errors import InputError
from fieldmark.io.files import digest, existing, file_digest, seed_from
from fieldmark.report.sections import Section
from fieldmark.runs.config.plan import Stage


@runtime_checkable
class HasProvenance(Protocol):
    def provenance(self) -> Mapping[str, Any]:
        """Data hashes or model revisions, as JSON values."""


@runtime_checkable
class HasSummary(Protocol):
    summary: Mapping[str, float]  # final metrics that no action logs


@runtime_checkable
class RestoresFromExport(Protocol):
    @classmethod
    def from_export(cls, folder: Path, **arguments: Any) -> LightningModule:
        """The trained module, from its stage's folder."""


@runtime_checkable
class DeclaredStage(Protocol):
    """What the runner uses of a `StageModule`, which describes each member."""

    reads: tuple[str, ...]
    may_read: tuple[str, ...]
    writes: tuple[str, ...]
    inputs: dict[str, Path]

    def export(self, folder: Path) -> None: ...

    def write_results(self, folder: Path) -> None: ...

    def sections(self) -> Sequence[Section]: ...


@dataclass(frozen=True)
class PreparedStage:
    stage: Stage
    module: LightningModule
    data: LightningDataModule
    provenance: dict[str, Any]  # its data's hashes and its pretrained models' revisions
    reads: dict[str, str]  # for each name that the module reads, the stage that writes it
    upstream: list[str]  # the stages that its result can depend on, in their order


def prepare(stages: Sequence[Stage], seed: int) -> dict[str, PreparedStage]:
    """The stages by name. All data is read before any model loads."""
    loaded = _load_data(stages)
    prepared: dict[str, PreparedStage] = {}
    writers: dict[str, str] = {}
    for stage in stages:
        module = build_module(stage, seed)
        data, provenance = loaded[stage.name]
        if isinstance(module, HasProvenance):
            provenance = provenance | _provenance(module)
        if isinstance(module, DeclaredStage):
            offered = [name for name in module.may_read if name in writers]
            reads = _find_writers(stage.name, [*module.reads, *offered], writers)
            needed = {name for writer in reads.values() for name in (writer, *prepared[writer].upstream)}
            writers |= dict.fromkeys(module.writes, stage.name)
        else:
            reads, needed = {}, set(prepared)  # it declares nothing, so it may read any earlier stage's folder
        writers[stage.name] = stage.name
        upstream = [name for name in prepared if name in needed]
        prepared[stage.name] = PreparedStage(stage, module, data, provenance, reads, upstream)
    return prepared


def build_module(stage: Stage, seed: int) -> LightningModule:
    seed_everything(seed_from(seed, stage.name), verbose=False)
    return stage.module(**stage.model)


def load_data(stage: Stage) -> tuple[LightningDataModule, dict[str, Any]]:
    """The DataModule and its provenance. One that offers none is known by the files that it is given."""
    if issubclass(stage.datamodule, HasProvenance):
        data = stage.datamodule(**stage.data)
        return data, _provenance(data)
    files = {key: _path_digest(existing(value)) for key, value in stage.data.items() if isinstance(value, Path)}
    return stage.datamodule(**stage.data), {"files": files}


def _load_data(stages: Sequence[Stage]) -> dict[str, tuple[LightningDataModule, dict[str, Any]]]:
    """Stages that ask for the same data share one DataModule, so its files are read once."""
    loaded: dict[str, tuple[LightningDataModule, dict[str, Any]]] = {}
    for stage in stages:
        first = next(other for other in stages if other.has_data_of(stage))
        loaded[stage.name] = load_data(stage) if first is stage else loaded[first.name]
    return loaded


def _provenance(part: HasProvenance) -> dict[str, Any]:
    """As `run.json` will give it back, with lists for tuples."""
    return json.loads(json.dumps(dict(part.provenance())))


def _find_writers(stage: str, reads: Sequence[str], writers: Mapping[str, str]) -> dict[str, str]:
    for name in reads:
        if name not in writers:
            raise InputError(f"The stage '{stage}' reads '{name}', which no earlier stage writes.")
    return {name: writers[name] for name in reads}


def _path_digest(path: Path) -> str:
    """A file by its content. A folder, which may be huge, by its files' names, sizes and times."""
    if path.is_file():
        return file_digest(path)
    files = {file.relative_to(path).as_posix(): file.stat() for file in path.rglob("*") if file.is_file()}
    return digest({name: (status.st_size, int(status.st_mtime)) for name, status in files.items()})
