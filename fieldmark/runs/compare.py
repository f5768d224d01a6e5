"""Runs side by side: how their configs differ, the spread over seeds, and whether a gap is more than chance.

A comparison is a table, a plot and a page. A sweep ends with one.
"""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, digest, existing
from fieldmark.io.outputs import check_new_file, check_page, real_path
from fieldmark.io.results import PerExample, read_per_example, read_query_cost
from fieldmark.report.page import SideBySide, draw, write_page
from fieldmark.report.sections import Cell, Section, Series, Table
from fieldmark.runs.config.keys import Config, differences, flatten, settings, to_yaml
from fieldmark.runs.folder import RunFolder, find_latest

RESAMPLES = 10_000
EVERY_ROW = (
    "The cells cannot change these scores: a query reads every row, since the file is small or each label has a vote "
    "of its own."
)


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


@dataclass(frozen=True)
class Comparison:
    table: Table
    page: Path
    plot: Path


def write_comparison(runs: Sequence[RunFolder], out: Path | None = None) -> Comparison:
    """Write `report.html` and `plot.png` to `out`, or else to a folder under runs/comparisons."""
    folder = out or Path("runs", "comparisons", digest([str(run.path.resolve()) for run in runs])[:8])
    if RunFolder(real_path(folder)).exists:
        raise InputError(f"{folder} holds a run, whose report would be replaced. Choose another --out.")
    groups, config = group_seeds(runs), runs[0].config
    main, further, others = _sort_metrics(runs)
    table = _table(groups, main + further)
    panels = [_main_plot(groups, main), *(_plot(groups, [name], name) for name in further)]
    plot = SideBySide(title=_recipe(groups), panels=panels)

    sections: list[Section] = [replace(table, title="Results")]
    if main:
        sections.append(replace(plot, title="Plot"))
    if others:
        columns = [", ".join(groups[0].settings), *map(_label, groups)]
        rows: list[list[Cell]] = [[name, *(_shown(group, name) for group in groups)] for name in others]
        sections.append(Table(title="Baselines, controls and other metrics", columns=columns, rows=rows))
    listing = "\n".join(f"{_label(group)}: {run.path.name}" for group in groups for run in group.runs)
    appendices = {"The first run's config": to_yaml(config), "Runs": listing}

    comparison = Comparison(table, folder / "report.html", folder / "plot.png")
    check_page(comparison.page)
    if not real_path(comparison.page).exists():  # a plot beside an earlier page is that page's
        check_new_file(comparison.plot)
    write_page(comparison.page, table.title, config["description"], sections, appendices=appendices)
    with atomic(comparison.plot) as scratch:
        scratch.write_bytes(draw(plot, "png", wide=True))
    return comparison


def _sort_metrics(runs: Sequence[RunFolder]) -> tuple[list[str], list[str], list[str]]:
    """The monitored or first dev metric, with the model's own test scores; those that `plots` adds; and the rest."""
    names = list(dict.fromkeys(name for run in runs for name in run.metrics))
    config = runs[0].config
    monitor = config["stages"][config["main"]]["monitor"]
    asked = {name for run in runs for name in run.config.get("plots", [])}
    followed = [monitor] if monitor else [name for name in names if re.fullmatch("dev/[^/]+", name)][:1]
    main = [name for name in names if name in followed or re.fullmatch("test/[^/]+", name)] or names
    further = [name for name in names if name in asked]
    main = [name for name in main if name not in asked] or main
    return main, further, [name for name in names if name not in main + further]


def _label(group: Group) -> str:
    return ", ".join(map(str, group.settings.values())) or group.runs[0].config["name"]


def _shown(group: Group, metric: str) -> str:
    spread = group.spread(metric)
    if spread is None:
        return ""
    mean, deviation = spread
    digits = 0 if abs(mean) >= 100 else 3
    return f"{mean:.{digits}f}" + ("" if deviation is None else f" ± {deviation:.{digits}f}")


def _recipe(groups: Sequence[Group]) -> str:
    """The experiments' names, and the pretrained models in them."""
    runs = [run for group in groups for run in group.runs]
    inputs = [part for run in runs for stage in run.manifest["inputs"].values() for part in stage.values()]
    pretrained = [part for part in inputs if isinstance(part, dict) and {"name", "revision"} <= part.keys()]
    models = dict.fromkeys(Path(part["name"]).name for part in pretrained)
    names = ", ".join(dict.fromkeys(run.config["name"] for run in runs))
    return f"{names} with {', '.join(models)}" if models else names


def _published(groups: Sequence[Group], metric: str) -> list[float | None]:
    """For each group, the published figure at its value of the swept key."""
    published = groups[0].runs[0].config["published"]
    if list(groups[0].settings) != [published["key"]]:
        return []
    figures = [published["figures"].get(group.settings[published["key"]], {}).get(metric) for group in groups]
    return figures if any(figures) else []


def _table(groups: Sequence[Group], metrics: Sequence[str]) -> Table:
    keys = list(groups[0].settings)
    columns: dict[str, list[Any]] = {key: [str(group.settings[key]) for group in groups] for key in keys}
    columns["runs"] = [len(group.runs) for group in groups]
    columns |= {metric: [_shown(group, metric) for group in groups] for metric in metrics}
    notes = ["Mean ± standard deviation over seeds."] if max(columns["runs"]) > 1 else []
    costs = [[cost for run in group.runs if (cost := read_query_cost(run.main))] for group in groups]
    if all(costs):
        columns["ms a query"] = [f"{statistics.median(cost['milliseconds'] for cost in own):.2f}" for own in costs]
        notes.append("The time is that of one query's vote, without its encoding.")
    if keys == ["model.cells"] and all(costs) and all(cost["reads_every_row"] for own in costs for cost in own):
        notes.append(EVERY_ROW)
    elif len(groups) > 1 and (scored := groups[0].per_example()):
        gaps = [paired_difference(group, groups[0]) for group in groups[1:]]
        texts = ["{mean:+.3f} [{low:+.3f}, {high:+.3f}]".format(**gap) if gap else "other test data" for gap in gaps]
        columns[f"Δ {scored['metric']}"] = ["", *texts]
        notes.append("Δ is against the first row, with a 95% paired bootstrap interval over the examples.")
        if all(gap and gap["low"] <= 0 <= gap["high"] for gap in gaps):
            notes.append("Every interval includes 0: these runs cannot be told apart.")
    beside = {f"published {metric}": figures for metric in metrics if (figures := _published(groups, metric))}
    if beside:
        notes.append(f"Published: {groups[0].runs[0].config['published']['source']}.")
    if best := best_on_dev(groups):
        notes.append(_best_note(groups, *best))
    columns |= beside
    return Table(
        title=_recipe(groups) + (f", by {', '.join(keys)}" if 0 < len(keys) < 3 else ""),
        note=" ".join(notes),
        columns=list(columns),
        rows=[list(row) for row in zip(*columns.values(), strict=True)],
    )


def _best_note(groups: Sequence[Group], best: Group, metric: str) -> str:
    choice = ", ".join(f"{key}={value}" for key, value in best.settings.items())
    means = [spread[0] for group in (best, *groups) if (spread := group.spread(metric))]
    tied = means[1:].count(means[0])
    return f"Best by {metric}: {choice}" + (f", the first of {tied} that tie." if tied > 1 else ".")


def _main_plot(groups: Sequence[Group], metrics: Sequence[str]) -> Series:
    """The followed metric and its test twin."""
    measure = metrics[0].rpartition("/")[2] if metrics else ""
    return _plot(groups, [name for name in metrics if name.endswith(measure)], measure)


def _plot(groups: Sequence[Group], metrics: Sequence[str], y: str) -> Series:
    """A line for each metric, beside its published figures."""
    labels = [label if len(label) <= 24 else f"row {row}" for row, label in enumerate(map(_label, groups), 1)]
    lines: dict[str, list[list[Any]]] = {}
    for metric in metrics:
        spreads = zip(labels, (group.spread(metric) for group in groups), strict=True)
        lines[metric] = [[label, *spread] for label, spread in spreads if spread]
        if figures := _published(groups, metric):
            source = groups[0].runs[0].config["published"]["source"]
            lines[source] = [[label, figure] for label, figure in zip(labels, figures, strict=True) if figure]
    return Series(title=_recipe(groups), x=", ".join(groups[0].settings)[:80], y=y, lines=lines)
