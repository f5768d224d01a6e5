"""An export beside sentence-transformers and beside its own run: start-up, memory, throughput and accuracy."""

import json
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import mean

import fieldmark
from benchmarks.faq_data import intents
from benchmarks.peak import peak_bytes
from benchmarks.speed.race import race, summary
from benchmarks.speed.rank import PEERS, map_of, ours, peer_command, split_of, throughput
from benchmarks.tables import RUNS, measured, print_table
from fieldmark.faq.tables import read_entries
from fieldmark.qa.pairs import Pair
from fieldmark.runs.folder import RunFolder

HEATS, STARTS = 7, 3
SMALL = 10  # rows of the file that start-up is timed on
ALONE = 48  # rows that are also scored one at a time
FIELDMARK = sys.executable, "-m", "fieldmark"


def exported(run: RunFolder, name: str) -> Path:
    shutil.rmtree(folder := RUNS / "exports" / name, ignore_errors=True)
    return fieldmark.export(run.path, folder)


def table_of(pairs: Sequence[Pair], name: str) -> Path:
    file = RUNS / f"{name}.json"
    file.write_text(json.dumps([{"question": pair.question, "answer": pair.answer} for pair in pairs]))
    return file


def finish(line: Sequence[object], given: str = "", environment: dict[str, str] | None = None, _: int = 0) -> float:
    """Run a command to its end. Returns its peak memory in MB."""
    return peak_bytes(line, given, environment) / 1e6


def start_up(run: RunFolder, export: Path, faq_export: Path, pairs: list[Pair]) -> None:
    file, few = table_of(pairs[:SMALL], "small"), json.dumps([[pair.question, pair.answer] for pair in pairs[:SMALL]])
    lines = {
        "`rank`, exported": ([*FIELDMARK, "rank", export, file, "--json"], "", None),
        "`ask`, exported": ([*FIELDMARK, "ask", faq_export, "Where is my new card?", "--json"], "", None),
        "`rank`, the run": ([*FIELDMARK, "rank", run.path, file, "--json", "--device", "cpu"], "", None),
    }
    for setting in ("defaults", "onnx-int8"):
        line, environment = peer_command(run, setting)
        lines[PEERS[setting]] = line, few, environment
    laps = race({name: partial(finish, *line) for name, line in lines.items()}, range(STARTS))
    first = laps["`rank`, exported"]
    rows = (
        [name, summary(own.seconds), own.over(first, ".1f"), f"{max(own.results):.0f}"] for name, own in laps.items()
    )
    print_table(f"From start to exit, on {SMALL} rows", ["", "Seconds", "Times as long", "Peak MB"], rows)


def agreement(run: RunFolder, export: Path, faq: RunFolder, faq_export: Path, pairs: list[Pair]) -> None:
    """Beside the metrics that each run recorded."""
    file, model = table_of(pairs, "test"), fieldmark.load(export)
    scores = [record["score"] for record in model.rank_file(file)]
    alone = [model.rank(pair.question, [pair.answer])[0]["score"] for pair in pairs[:ALONE]]
    questions = intents("banking77", "test")
    truths = [entry.label for entry in read_entries(questions)]
    labels = [record["label"] for record in fieldmark.load(faq_export).ask_file(questions)]
    accuracy = mean(label == truth for label, truth in zip(labels, truths, strict=True))
    rows = [
        [name, f"{recorded:.4f}", f"{found:.4f}", f"{finish([*FIELDMARK, *line, '--json']):.0f}"]
        for name, recorded, found, line in (
            ("WikiQA, MAP", run.metrics["test/map"], map_of(scores, pairs), ["rank", export, file]),
            ("BANKING77, accuracy", faq.metrics["test/accuracy"], accuracy, ["ask", faq_export, questions]),
        )
    ]
    print_table("On the whole test file", ["", "The run", "Its export", "Peak MB, exported"], rows)
    gap = max(abs(one - together) for one, together in zip(alone, scores, strict=False))
    print(f"\nThe largest change of a score when {ALONE} rows are ranked one at a time: {gap:.0e}")


def compare(run: RunFolder, export: Path, faq: RunFolder, faq_export: Path) -> None:
    pairs = split_of(run, "test")
    throughput(run, pairs, {"`rank`, exported": ours(export, "auto")}, ["onnx-int8"], HEATS)
    start_up(run, export, faq_export, pairs)
    agreement(run, export, faq, faq_export, pairs)


def main() -> None:
    run, faq = (measured(experiment)[0].runs[0] for experiment in ("qa/wikiqa", "qa/banking77"))
    compare(run, exported(run, "wikiqa"), faq, exported(faq, "banking77"))
