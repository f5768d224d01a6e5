"""The commands that work on any experiment: list, data, show, run, test, sweep and compare."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.cli.options import add_command
from fieldmark.evidence.lessons import read_history
from fieldmark.io.download import SOURCES
from fieldmark.io.errors import InputError
from fieldmark.report.terminal import print_json, print_summary, say
from fieldmark.runs.config.compose import compose, description, experiments
from fieldmark.runs.config.keys import to_yaml
from fieldmark.runs.folder import RunFolder
from fieldmark.runs.report import headlines, metrics_table


def add_commands(commands: Any) -> None:
    add_command(commands, "list", list_experiments)
    getting = add_command(commands, "data", data)
    getting.add_argument("name", metavar="NAME", help=", ".join(SOURCES))
    getting.add_argument("--mirror", metavar="URL", help="fetch the same file names from under this address")
    parsers = {
        function.__name__: add_command(commands, function.__name__, function)
        for function in (show, run, test, sweep, compare)
    }
    for name in ("show", "run", "sweep"):
        parsers[name].add_argument("experiment", metavar="EXP", help="a name from `list`, or a YAML file")
    parsers["test"].add_argument("run", metavar="RUN", help="a finished run's folder")
    examples = {
        "show": "cells=32",
        "run": "cells=32 seed=1",
        "test": "data.test=new.csv",
        "sweep": "cells=0,16 seed=0,1,2",
    }
    for name, example in examples.items():
        parsers[name].add_argument("overrides", nargs="*", default=[], metavar="key=value", help=f"such as {example}")

    parsers["run"].add_argument(
        "--out", type=Path, metavar="RUN", help="the run's folder (default: a new one in runs/)"
    )
    existing = parsers["run"].add_mutually_exclusive_group()
    existing.add_argument("--resume", action="store_true", help="go on with --out, or else with the latest run of EXP")
    existing.add_argument("--overwrite", action="store_true", help="replace the run in --out")
    parsers["test"].add_argument("--trust", action="store_true", help="import the classes that the run's config names")
    parsers["compare"].add_argument("runs", nargs="+", metavar="RUN", help="folders of runs or of sweeps")
    for name in ("sweep", "compare"):
        parsers[name].add_argument("--out", type=Path, metavar="DIR", help="where to write (default: under runs/)")
    for name in ("test", "compare"):
        parsers[name].add_argument("--json", action="store_true", help="print one JSON object a line")


def list_experiments(arguments: Namespace) -> None:
    """list the experiments"""
    width = max(map(len, experiments()))
    for name in experiments():
        print(f"{name:{width}}  {description(name)}")


def data(arguments: Namespace) -> None:
    """download, verify and unpack a public data set into FIELDMARK_DATA"""
    from fieldmark.io.download import get

    say(f"{arguments.name} is ready in {get(arguments.name, arguments.mirror)}")


def show(arguments: Namespace) -> None:
    """print an experiment's resolved config"""
    print(to_yaml(compose(arguments.experiment, arguments.overrides, complete=False)), end="")


def run(arguments: Namespace) -> None:
    """train and test an experiment"""
    config = compose(arguments.experiment, arguments.overrides)

    from fieldmark.runs import runner

    source = Path(arguments.experiment)
    with RunFolder(source.parent).reading() if source.name == "config.yaml" else nullcontext():
        folder = runner.run(config, arguments.out, resume=arguments.resume, overwrite=arguments.overwrite)
    if folder:
        if (history := read_history(folder.path)) and history.forgotten:
            fieldmark.load(folder.path).save()  # which erases any row that was forgotten while this trained
        print_summary(headlines(folder))
        say(f"Report: {folder.path / 'report.html'}")


def test(arguments: Namespace) -> None:
    """score a finished run on other data, leaving it unchanged"""
    folder = RunFolder.open(arguments.run)

    from fieldmark.runs import runner

    metrics = runner.test(folder, arguments.overrides, trusted=arguments.trust)
    if metrics and arguments.json:
        print_json([metrics])
    elif metrics:
        print_summary([metrics_table(metrics)])


def sweep(arguments: Namespace) -> None:
    """run a grid of settings, and compare the runs"""
    from fieldmark.runs import sweep as sweeping

    outcome = sweeping.sweep(arguments.experiment, arguments.overrides, arguments.out)
    if outcome.finished:
        _report(outcome.finished, outcome.folder)
    if outcome.failed:
        raise InputError(f"These points failed: {'; '.join(outcome.failed)}. Repeat the command to run only those.")


def compare(arguments: Namespace) -> None:
    """compare runs: what differs, the spread over seeds, and paired intervals"""
    from fieldmark.runs.compare import find_runs, group_seeds, summarise

    runs = find_runs(arguments.runs)
    if arguments.json:
        print_json(summarise(group_seeds(runs)))
    else:
        _report(runs, arguments.out)


def _report(runs: list[RunFolder], out: Path | None) -> None:
    from fieldmark.runs.comparison import write_comparison

    comparison = write_comparison(runs, out)
    print_summary(comparison.tables)
    print(f"Plot: {comparison.plot}\nReport: {comparison.page}")
