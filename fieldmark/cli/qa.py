"""The commands of evidence-memory QA: rank, trace and audit."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import fieldmark
from datamodules.qa.review import write_review
from datamodules.tables.sheet import check_new_sheet
from fieldmark.cli.experiments import add_command
from fieldmark.records import Ranked
from fieldmark.terminal import print_json, print_section, say
from lightning_modules.qa import cards

TRACERS = "influence (default), cell (the paper's), neighbours, random, random_positive, same_suspects, dealt_suspects"
LISTED = 20


def add_commands(commands: Any) -> None:
    ranking, tracing, auditing = (
        add_command(commands, function.__name__, function) for function in (rank, trace, audit)
    )
    for parser in (ranking, tracing):
        parser.add_argument("run", metavar="RUN", help="a finished QA run's folder")
    for parser in (ranking, auditing):
        parser.add_argument("file", metavar="FILE", help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx")
        parser.add_argument(
            "--columns", type=_columns, metavar="question=NAME,…", help="also answer, label, question_id"
        )
        parser.add_argument(
            "--format", choices=["auto", "asnq"], default="auto", help="asnq: only label 4 is a positive"
        )
    ranking.add_argument("--top", type=_count, default=3, metavar="N", help="answers shown a question (default 3)")
    ranking.add_argument("--evidence", type=_count, default=3, metavar="N", help="training rows an answer (default 3)")
    tracing.add_argument("--method", default="influence", help=TRACERS)
    tracing.add_argument("--top", type=_count, default=3, metavar="N", help="training rows an error (default 3)")
    auditing.add_argument("--top", type=_count, metavar="N", help=f"rows listed (default {LISTED}; a sheet has more)")
    auditing.add_argument("--out", type=Path, metavar="SHEET", help="write a .csv or .xlsx sheet to review")
    auditing.add_argument("--encoder", help="a Hugging Face name or folder (default: that of qa/custom)")
    for parser in (ranking, tracing, auditing):
        parser.add_argument("--device", help="cpu, cuda, cuda:1, mps, … (default: the best present)")
        parser.add_argument("--json", action="store_true", help="print every row, one JSON object a line")


def rank(arguments: Namespace) -> None:
    """rank candidate answers, and show the training rows behind each score"""
    model = fieldmark.load(arguments.run, device=arguments.device)
    records = model.rank_file(
        arguments.file, columns=arguments.columns, format=arguments.format, evidence=arguments.evidence
    )
    if arguments.json:
        return print_json(records)
    questions: dict[str, list[Ranked]] = {}
    for record in records:
        questions.setdefault(record["question"], []).append(record)
    for question, answers in questions.items():
        best = sorted(
            (answer for answer in answers if answer["rank"] <= arguments.top), key=lambda answer: answer["rank"]
        )
        print_section(cards.ranked(question, best))


def trace(arguments: Namespace) -> None:
    """list a run's dev errors, each with the training rows behind it"""
    records = fieldmark.load(arguments.run, device=arguments.device).trace(method=arguments.method, top=arguments.top)
    if arguments.json:
        return print_json(records)
    print_section(cards.traced(f"Dev errors: {len(records)}, the strongest link to training rows first", records))


def audit(arguments: Namespace) -> None:
    """list a labelled file's likely wrong labels, worst first"""
    if arguments.out:
        check_new_sheet(arguments.out)
    options = {name: getattr(arguments, name) for name in ("columns", "format", "encoder", "device")}
    records = fieldmark.audit(arguments.file, **options)
    doubted = [record for record in records if record["suggested_label"] != record["label"]]

    def first(count: int) -> list[Any]:
        return [record for place, record in enumerate(records) if place < count or record["conflict"]]

    if arguments.out:
        write_review(arguments.out, first(arguments.top or max(len(doubted), LISTED)))
    if arguments.json:
        return print_json(records)
    expected = sum(record["suspicion"] for record in records)
    title = f"About {expected:,.0f} of {len(records):,} labels look wrong. The most suspect rows:"
    print_section(cards.audited(title, first(arguments.top or LISTED)))
    if arguments.out:
        say(f"Fill in corrected_label in {arguments.out}, then train with data.corrections={arguments.out}")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _columns(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in text.split(",")]
    if not all(column for _, _, column in parts):
        raise ArgumentTypeError("write it as question=NAME,answer=NAME")
    return {role.strip(): column.strip() for role, _, column in parts}
