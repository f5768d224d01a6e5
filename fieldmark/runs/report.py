"""A run's report."""

import json
from collections.abc import Mapping
from dataclasses import replace

from fieldmark.io.files import read_json, write_json
from fieldmark.io.results import SHORTCUTS
from fieldmark.report.sections import Cards, Section, Series, Table, read_sections
from fieldmark.report.terms import metric_terms, result_in_words
from fieldmark.runs.config.keys import to_yaml
from fieldmark.runs.folder import RunFolder


def run_sections(run: RunFolder) -> list[Section]:
    """What the stages wrote, the headlines first."""
    sections = [section for stage in run.config["stages"] for section in read_sections(run.path / stage)]
    return sorted(sections, key=lambda section: not section.headline)


def headlines(run: RunFolder) -> list[Section]:
    """What is printed when a run ends."""
    return [_abridged(section) for section in run_sections(run) if section.headline] or [metrics_table(run.metrics)]


def _abridged(section: Section) -> Section:
    if not isinstance(section, Cards) or len(section.cards) <= section.shown:
        return section
    note = f"The report has {len(section.cards) - section.shown:,} more. {section.note}"
    return replace(section, cards=section.cards[: section.shown], note=note)


def metrics_table(metrics: Mapping[str, float]) -> Table:
    """The model's own scores come before those of its baselines and controls, which have longer names."""
    names = sorted(metrics, key=lambda name: name.count("/") > 1)
    return Table(
        title="Metrics",
        opening=result_in_words(metrics),
        terms=metric_terms(names),
        columns=["metric", "value"],
        rows=[[name, metrics[name]] for name in names],
    )


def write_run_report(run: RunFolder, metrics: Mapping[str, float]) -> None:
    from fieldmark.report.page import write_page

    for found in (run.path / stage / SHORTCUTS for stage in run.config["stages"]):
        if found.exists():
            write_json(run.path / SHORTCUTS, read_json(found))
    curves = [curve for stage in run.config["stages"] for curve in _curves(run, stage)]
    manifest = run.manifest
    write_page(
        run.path / "report.html",
        run.config["name"],
        f"{run.config['description']} Seed {manifest['seed']}, {manifest['started'][:10]}.",
        run_sections(run) or [metrics_table(metrics)],
        curves,
        {
            "Config": to_yaml(run.config),
            "All metrics": json.dumps(metrics, indent=1),
            "Versions, data hashes and model revisions": json.dumps(manifest, indent=1, ensure_ascii=False),
        },
    )


def _curves(run: RunFolder, stage: str) -> list[Series]:
    history = run.path / stage / "history.json"
    points: dict[str, list[list[float]]] = {}
    for metrics in read_json(history) if history.exists() else []:
        epoch = metrics.pop("epoch")
        for name, value in metrics.items():
            points.setdefault(name, []).append([epoch, value])
    lines = {name: line for name, line in points.items() if len(line) > 1}  # one epoch makes no curve
    return [Series(title=f"{stage}: {name}", x="epoch", y=name, lines={name: line}) for name, line in lines.items()]
