"""What the parts share: their seeds, data and runs, and printing."""

import platform
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from fieldmark.io.download import data_root
from fieldmark.io.errors import InputError
from fieldmark.runs.compare import Group, group_seeds, paired_difference
from fieldmark.runs.sweep import sweep

SEEDS = (0, 1, 2)
DATA, RUNS = data_root(), Path("runs/bench")


def measured(experiment: str, *overrides: str, seeds: Sequence[int] = SEEDS, name: str = "") -> list[Group]:
    """The experiment over all seeds. Runs that are already in runs/bench are not repeated. A variant needs a `name`."""
    grid = [*overrides, f"seed={','.join(map(str, seeds))}", "wandb.mode=disabled"]
    outcome = sweep(experiment, grid, RUNS / "-".join([*experiment.split("/"), *name.lower().split()]))
    if outcome.failed:
        raise InputError(f"{experiment} failed for {'; '.join(outcome.failed)}.")
    return group_seeds(outcome.finished)


def spread(values: Iterable[float], digits: int = 3) -> str:
    values = list(values)
    return f"{statistics.mean(values):.{digits}f}" + (f" ± {statistics.stdev(values):.{digits}f}" if values[1:] else "")


def difference(group: Group, reference: Group) -> str:
    """With its 95% interval, by a paired bootstrap over the test examples."""
    return "{mean:+.3f} [{low:+.3f}, {high:+.3f}]".format(**paired_difference(group, reference) or {})


def metric(group: Group, name: str, digits: int = 3) -> str:
    return spread((run.metrics[name] for run in group.runs), digits) if name in group.runs[0].metrics else ""


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def machine() -> str:
    cpu = torch.cpu.get_capabilities()
    fast = [name for name in ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16") if cpu.get(name)]
    return f"{cpu.get('cpu_name') or platform.machine()}, {torch.get_num_threads()} threads; {', '.join(fast)}"
