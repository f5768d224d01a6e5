"""What the parts share: their seeds, their runs, and printing."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from datamodules.errors import InputError
from fieldmark.compare import Group, group_seeds
from fieldmark.sweep import sweep

SEEDS = (0, 1, 2)
RUNS = Path("runs/bench")


def measured(experiment: str, *overrides: str, seeds: Sequence[int] = SEEDS) -> list[Group]:
    """The experiment over all seeds. Runs that are already in runs/bench are not repeated."""
    grid = [*overrides, f"seed={','.join(map(str, seeds))}", "wandb.mode=disabled"]
    outcome = sweep(experiment, grid, RUNS / experiment.replace("/", "-"))
    if outcome.failed:
        raise InputError(f"{experiment} failed for {'; '.join(outcome.failed)}.")
    return group_seeds(outcome.finished)


def spread(values: Iterable[float], digits: int = 3) -> str:
    values = list(values)
    return f"{statistics.mean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def metric(group: Group, name: str, digits: int = 3) -> str:
    return spread((run.metrics[name] for run in group.runs), digits) if name in group.runs[0].metrics else ""


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores"
