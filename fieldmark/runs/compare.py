"""Runs side by side: how their configs differ, the spread over seeds, and whether a gap is more than chance."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from fieldmark.io.files import digest, existing
from fieldmark.io.results import PerExample, read_per_example
from fieldmark.runs.config.keys import Config, differences, flatten, settings
from fieldmark.runs.folder import RunFolder, find_latest

RESAMPLES = 10_000


class Difference(TypedDict):
    metric: str
    mean: float
    low: float  # with `high`, the 95% interval
    high: float


@dataclass
class Group:
    """Runs that differ in their seed alone."""

    settings: Config  # those that differ among the groups
    runs: list[RunFolder]

    def spread(self, metric: str) -> tuple[float, float | None] | None:
        """The mean and, with several seeds, the standard deviation."""
        values = [run.metrics[metric] for run in self.runs if metric in run.metrics]
        if not values:
            return None
        return statistics.mean(values), statistics.stdev(values) if len(values) > 1 else None

    def per_example(self) -> PerExample | None:
        """Each test example's score, as a mean over the seeds."""
        scored = [scores for run in self.runs if (scores := read_per_example(run.main))]
        if not scored:
            return None
        means = np.mean([scores["values"] for scores in scored], axis=0)
        return {"metric": scored[0]["metric"], "data": scored[0]["data"], "values": means.tolist()}


def find_runs(paths: Sequence[str | Path]) -> list[RunFolder]:
    """The named runs, and the finished runs in the named sweep folders, each once."""
    found = []
    for name in paths:
        path = existing(find_latest(name))
        inside = [] if RunFolder(path).exists else sorted(marker.parent for marker in path.glob("*/metrics.json"))
        if inside:
            found += sorted(map(RunFolder.open, inside), key=_in_sweep_order)
        else:
            found.append(RunFolder.open(path))
    return list({run.path.resolve(): run for run in found}.values())


def group_seeds(runs: Sequence[RunFolder]) -> list[Group]:
    keys = [key for key in differences([run.config for run in runs]) if not _is_seed(key)]
    several_tests = len({_test_data(run) for run in runs}) > 1
    groups: dict[str, Group] = {}
    for run in runs:
        flat = settings(run.config)
        own = {key: flat.get(key) for key in keys}
        if several_tests:
            own["test data"] = _test_data(run)[:6]
        groups.setdefault(digest(own), Group(own, [])).runs.append(run)
    return list(groups.values())


def paired_difference(group: Group, reference: Group) -> Difference | None:
    """The mean difference with its 95% bootstrap interval over test examples; None unless both saw the same ones."""
    ours, theirs = group.per_example(), reference.per_example()
    if not ours or not theirs or (ours["metric"], ours["data"]) != (theirs["metric"], theirs["data"]):
        return None
    gaps = np.subtract(ours["values"], theirs["values"])
    rng = np.random.default_rng(0)
    means = [rng.choice(gaps, len(gaps)).mean() for _ in range(RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return {"metric": ours["metric"], "mean": float(gaps.mean()), "low": float(low), "high": float(high)}


def best_on_dev(groups: Sequence[Group]) -> tuple[Group, str] | None:
    """The group that is best by the metric that training monitored, if all were judged on the same data."""
    main_stages = [run.config["stages"][run.config["main"]] for group in groups for run in group.runs]
    monitored = {(stage["monitor"], stage["mode"]) for stage in main_stages}
    inputs = [flatten(run.manifest["inputs"]) for group in groups for run in group.runs]
    dev_sets = {frozenset(value for key, value in flat.items() if ".data.dev." in key) for flat in inputs}
    if len(groups) < 2 or len(monitored) > 1 or len(dev_sets) > 1:
        return None
    ((metric, mode),) = monitored
    means = [spread[0] for group in groups if (spread := group.spread(metric))]
    if len(means) < len(groups):
        return None
    best = max(means) if mode == "max" else min(means)
    return groups[means.index(best)], metric


def summarise(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """What `compare --json` prints: a record for each group."""
    return [
        {
            "settings": group.settings,
            "runs": [str(run.path) for run in group.runs],
            "metrics": {
                name: dict(zip(("mean", "std"), group.spread(name) or (), strict=True))
                for name in group.runs[0].metrics
            },
            "difference": paired_difference(group, groups[0]) if group is not groups[0] else None,
        }
        for group in groups
    ]


def _test_data(run: RunFolder) -> str:
    scores = read_per_example(run.main)
    return scores["data"] if scores else ""


def _is_seed(key: str) -> bool:
    return key.rpartition(".")[2] == "seed"


def _in_sweep_order(run: RunFolder) -> list[tuple[str, float, str]]:
    """Numbers by their value, so that 16 comes after 2."""
    values = sorted(settings(run.config).items(), key=lambda item: _is_seed(item[0]))
    return [(key, value, "") if isinstance(value, int | float) else (key, 0, str(value)) for key, value in values]
