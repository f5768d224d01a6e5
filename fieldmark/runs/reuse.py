"""`stages.NAME.from`: taking a finished stage from another run."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.runs.config.keys import flatten, stage_data
from fieldmark.runs.config.plan import Stage
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.prepare import PreparedStage, load_data
from fieldmark.runs.resume import damaged_file
from fieldmark.runs.stage_files import DONE

log = logging.getLogger(__name__)


def open_source(path: Path, stage: str) -> RunFolder:
    source = RunFolder.open(path, finished=False)
    if source.stage_metrics(stage) is None:
        raise InputError(f"stages.{stage}.from: {path} has no finished stage '{stage}'.")
    if damaged := damaged_file(source.path / stage):
        raise InputError(f"stages.{stage}.from: {damaged} is damaged or missing. Mend that run with --resume.")
    return source


def check_origin(taken: PreparedStage, source: RunFolder, stages: Mapping[str, PreparedStage]) -> None:
    """Refuse a stage if it, or one that it read, was made from other data or another pretrained model."""
    name = taken.stage.name
    for each in (name, *taken.upstream):
        if each in source.manifest["inputs"] and (key := _other_input(stages[each], source, taken, stages)):
            raise InputError(
                f"stages.{name}.from: in {source.path}, the stage '{each}' was made from another {key}. "
                "Give this run the same, or let it make the stage itself."
            )
    ours, theirs = flatten(taken.stage.model), flatten(source.config["stages"][name]["model"])
    shared = [key for key in theirs if key in ours and not isinstance(ours[key], Path)]
    if other := [f"{key}={theirs[key]}" for key in shared if ours[key] != theirs[key]]:
        log.warning(f"The stage '{name}' is taken as {source.path} made it, with {', '.join(other)}.")


def take(run: Path, stage: str, target: Path) -> None:
    """Copy a finished stage, its done marker last."""
    if not (target / DONE).exists():
        source = open_source(run, stage).path / stage
        shutil.copytree(source, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns(DONE))
        shutil.copy(source / DONE, target)


def _other_input(
    prepared: PreparedStage, source: RunFolder, taken: PreparedStage, stages: Mapping[str, PreparedStage]
) -> str | None:
    """The name of a data hash or model revision that differs between `prepared` and `source`."""
    stage = prepared.stage
    recorded = source.manifest["inputs"][stage.name]
    key = _first_difference(stage, recorded, prepared.provenance)
    if key is None or "seed" not in stage.data:
        return key

    # The seed cuts the splits. Other splits matter only if a later stage uses this one with today's splits.
    readers = [later for later in stages.values() if taken.stage.name in later.upstream and not later.stage.source]
    seed = stage_data(source.config, source.config["stages"][stage.name]).get("seed", stage.data["seed"])
    if seed == stage.data["seed"]:
        return key
    _, with_their_seed = load_data(replace(stage, data=stage.data | {"seed": seed}))
    if remaining := _first_difference(stage, recorded, prepared.provenance | with_their_seed):
        return remaining
    if any(later.stage.has_data_of(stage) for later in readers):
        return f"{key} (cut with seed {seed})"
    if prepared is taken:
        log.warning(f"The stage '{stage.name}' keeps the splits that seed {seed} cut for {source.path}.")
    return None


def _first_difference(stage: Stage, recorded: Mapping[str, Any], provenance: Mapping[str, Any]) -> str | None:
    sees_test_data = "test" in stage.actions or "predict" in stage.actions
    now = flatten(provenance)
    for key, value in flatten(recorded).items():
        is_location = isinstance(value, str) and Path(value).is_absolute()  # a folder's revision is its content
        if is_location or key.endswith("precision") or (key.startswith("data.test.") and not sees_test_data):
            continue
        if now.get(key, value) != value:
            return ".".join(key.split(".")[:2])
    return None
