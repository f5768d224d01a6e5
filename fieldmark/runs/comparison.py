"""A comparison of runs as tables, a plot and a page. A sweep ends with one."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, digest
from fieldmark.io.outputs import check_new_file, check_page, real_path
from fieldmark.io.results import read_query_cost
from fieldmark.report.page import SideBySide, draw, write_page
from fieldmark.report.sections import Cell, Section, Series, Table
from fieldmark.report.terms import is_own_score, metric_terms, result_in_words
from fieldmark.runs.compare import Group, best_on_dev, group_seeds, paired_difference
from fieldmark.runs.config.keys import to_yaml
from fieldmark.runs.folder import RunFolder

LABEL_WIDTH = 40  # characters; settings that take more get a table of their own
EVERY_ROW = (
    "The cells cannot change these scores: a query reads every row, since the file is small or each label has a vote "
    "of its own."
)


@dataclass(frozen=True)
class Comparison:
    tables: list[Table]  # the scores, and then any settings that the rows' names leave out
    page: Path
    plot: Path


def write_comparison(runs: Sequence[RunFolder], out: Path | None = None) -> Comparison:
    """Write `report.html` and `plot.png` to `out`, or else to a folder under runs/comparisons."""
    folder = out or Path("runs", "comparisons", digest([str(run.path.resolve()) for run in runs])[:8])
    if RunFolder(real_path(folder)).exists:
        raise InputError(f"{folder} holds a run, whose report would be replaced. Choose another --out.")
    groups, config = group_seeds(runs), runs[0].config
    main, further, others = _sort_metrics(runs)
    table, differing = _table(groups, main, further), _settings_tables(groups)
    panels = [_main_plot(groups, main), *(_plot(groups, [name], name) for name in further)]
    plot = SideBySide(title=_recipe(groups), panels=panels)

    sections: list[Section] = [replace(table, title="Results")]
    if main:
        sections.append(replace(plot, title="Plot"))
    labels = _labels(groups)
    if others:
        rows: list[list[Cell]] = [[name, *(_shown(group, name) for group in groups)] for name in others]
        sections.append(Table(title="Baselines, controls and other metrics", columns=["", *labels], rows=rows))
    sections += differing
    listing = "\n".join(
        f"{label}: {run.path.name}" for label, own in zip(labels, groups, strict=True) for run in own.runs
    )
    appendices = {"The first run's config": to_yaml(config), "Runs": listing}

    comparison = Comparison([table, *differing], folder / "report.html", folder / "plot.png")
    check_page(comparison.page)
    if not real_path(comparison.page).exists():  # a plot beside an earlier page is that page's
        check_new_file(comparison.plot)
    description = config["description"] if len({run.config["name"] for run in runs}) == 1 else ""
    write_page(comparison.page, table.title, description, sections, appendices=appendices)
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
    main = [name for name in names if name in followed or is_own_score(name)] or names
    further = [name for name in names if name in asked]
    main = [name for name in main if name not in asked] or main
    return main, further, [name for name in names if name not in main + further]


def _choice(group: Group) -> str:
    return ", ".join(f"{key.removeprefix('model.')}={value}" for key, value in group.settings.items())


def _are_named_by_settings(groups: Sequence[Group]) -> bool:
    return all(len(_choice(group)) <= LABEL_WIDTH for group in groups)


def _labels(groups: Sequence[Group]) -> list[str]:
    """A short name for each row: its settings, or else its experiment's name, or else its folder's."""
    if len(groups) > 1 and _are_named_by_settings(groups):
        return list(map(_choice, groups))
    experiments, folders = [own.runs[0].config["name"] for own in groups], [own.runs[0].path.name for own in groups]
    numbered = [f"{name} ({row})" for row, name in enumerate(experiments, 1)]
    return next(names for names in (experiments, folders, numbered) if len(set(names)) == len(groups))


def _settings_tables(groups: Sequence[Group]) -> list[Table]:
    if _are_named_by_settings(groups):
        return []
    rows: list[list[Cell]] = [[key, *(str(own.settings[key]) for own in groups)] for key in groups[0].settings]
    return [Table(title="Settings that differ", columns=["", *_labels(groups)], rows=rows)]


def _shown(group: Group, metric: str) -> str:
    spread = group.spread(metric)
    if spread is None:
        return ""
    mean, deviation = spread
    digits = 0 if abs(mean) >= 100 else 1 if abs(mean) >= 10 else 3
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
    """For each group, the published figure at its value of the swept key. None stands beside other test data."""
    published = groups[0].runs[0].config["published"]
    if list(groups[0].settings) != [published["key"]] or "test_data" not in published:
        return []
    scored = groups[0].per_example()
    if published["test_data"] and not (scored and scored["data"] == published["test_data"]):
        return []
    figures = [published["figures"].get(group.settings[published["key"]], {}).get(metric) for group in groups]
    return figures if any(figures) else []


def _table(groups: Sequence[Group], scores: Sequence[str], further: Sequence[str]) -> Table:
    keys, labels = list(groups[0].settings), _labels(groups)
    columns: dict[str, list[Any]] = {"": labels}
    columns |= {metric: [_shown(group, metric) for group in groups] for metric in scores}
    terms, notes, verdict = metric_terms([*scores, *further]), [], ""
    if any(len(group.runs) > 1 for group in groups):
        terms["±"] = "the standard deviation over runs that differ only in their random seed."

    costs = [[cost for run in group.runs if (cost := read_query_cost(run.main))] for group in groups]
    if keys == ["model.cells"] and all(costs) and all(cost["reads_every_row"] for own in costs for cost in own):
        verdict = EVERY_ROW
    elif len(groups) > 1 and (scored := groups[0].per_example()):
        gaps = [paired_difference(group, groups[0]) for group in groups[1:]]
        texts = ["{mean:+.3f} [{low:+.3f}, {high:+.3f}]".format(**gap) if gap else "other test data" for gap in gaps]
        columns[f"Δ {scored['metric']}"] = ["", *texts]
        terms["Δ"] = "the gain over the first row, with its 95% interval. If that includes 0, the gain may be chance."
        if all(gap and gap["low"] <= 0 <= gap["high"] for gap in gaps):
            verdict = "On this test set, no row differs clearly from the first."
        elif not all(gaps):
            verdict = "Not all rows have the same test data, so their scores cannot all be compared."

    if beside := {f"published {metric}": figures for metric in scores if (figures := _published(groups, metric))}:
        notes.append(f"Published: {groups[0].runs[0].config['published']['source']}.")
        columns |= beside
    columns |= {metric: [_shown(group, metric) for group in groups] for metric in further}
    if all(costs):
        columns["ms a query"] = [f"{statistics.median(cost['milliseconds'] for cost in own):.2f}" for own in costs]
        terms["ms a query"] = "the milliseconds of one query's vote, without its encoding."
    columns["runs"] = [len(group.runs) for group in groups]
    if any(key.endswith("cells") for key in keys):
        terms["cells"] = "the groups into which the model's memory sorts its evidence. With 0, it has no memory."
    return Table(
        title=_recipe(groups) + (f", by {', '.join(keys)}" if 0 < len(keys) < 3 else ""),
        opening=f"{_opening(groups, labels)} {verdict}".strip(),
        note=" ".join(notes),
        terms=terms,
        columns=list(columns),
        rows=[list(row) for row in zip(*columns.values(), strict=True)],
    )


def _opening(groups: Sequence[Group], labels: Sequence[str]) -> str:
    """How good the best row is, or the first if dev cannot choose."""
    best, metric = best_on_dev(groups) or (groups[0], "")
    label = labels[groups.index(best)]
    result = result_in_words({name: own[0] for name in best.runs[0].metrics if (own := best.spread(name))})
    if not metric:
        return f"{label}: {result}" if result and len(groups) > 1 else result
    rivals = [(name, group) for name, group in zip(labels, groups, strict=True) if group is not best]
    best_mean, *means = (spread[0] for _, group in [(label, best), *rivals] if (spread := group.spread(metric)))
    tied, lead = 1 + means.count(best_mean), min(abs(mean - best_mean) for mean in means)
    margin = f"the first of {tied} that tie" if tied > 1 else f"by {lead:.3f}" if lead >= 0.001 else "by under 0.001"
    opening = f"{label} scores best on the dev examples, {margin} in {metric}. {result}".strip()
    better = [name for name, group in rivals if (gain := paired_difference(group, best)) and gain["low"] > 0]
    return opening + (f" But on test, it is clearly behind {'; '.join(better)}." if better else "")


def _main_plot(groups: Sequence[Group], metrics: Sequence[str]) -> Series:
    """The followed metric and its test twin."""
    measure = metrics[0].rpartition("/")[2] if metrics else ""
    return _plot(groups, [name for name in metrics if name.endswith(measure)], measure)


def _plot(groups: Sequence[Group], metrics: Sequence[str], y: str) -> Series:
    """A line for each metric, beside its published figures."""
    is_short = len(groups) > 1 and _are_named_by_settings(groups)
    names = [", ".join(map(str, group.settings.values())) for group in groups] if is_short else _labels(groups)
    labels = [name if len(name) <= 24 else f"row {row}" for row, name in enumerate(names, 1)]
    lines: dict[str, list[list[Any]]] = {}
    for metric in metrics:
        spreads = zip(labels, (group.spread(metric) for group in groups), strict=True)
        lines[metric] = [[label, *spread] for label, spread in spreads if spread]
        if figures := _published(groups, metric):
            source = groups[0].runs[0].config["published"]["source"]
            lines[source] = [[label, figure] for label, figure in zip(labels, figures, strict=True) if figure]
    return Series(title=_recipe(groups), x=", ".join(groups[0].settings) if is_short else "run", y=y, lines=lines)
