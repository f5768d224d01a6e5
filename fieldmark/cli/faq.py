"""The command of FAQs and intents: ask."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.cli.options import add_command, add_inference_options, columns, count, hardware
from fieldmark.faq.cards import asked
from fieldmark.io.tables.text import content_suffix
from fieldmark.report.terminal import print_json, print_section

FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "ask", ask)
    parser.add_argument("run", metavar="RUN", help="a finished qa/faq run's folder, or its export")
    parser.add_argument("question", metavar="TEXT|FILE", help="a question, or a table or .txt file of questions")
    parser.add_argument("--columns", type=columns, metavar="question=NAME", help="where its name is not a usual one")
    parser.add_argument("--evidence", type=count, default=3, metavar="N", help="voters shown; 16 is all (default 3)")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--threshold", type=float, help="say 'no answer' below this score (default: the run's)")
    choice.add_argument(
        "--min-precision", type=float, metavar="SHARE", help="answer only where so many held-out answers were right"
    )
    add_inference_options(parser)


def ask(arguments: Namespace) -> None:
    """answer from an FAQ, and show the rows whose vote chose the answer"""
    model = fieldmark.load(arguments.run, **hardware(arguments))
    options = {name: getattr(arguments, name) for name in ("evidence", "threshold", "min_precision")}
    if _names_a_file(arguments.question):
        records = model.ask_file(arguments.question, columns=arguments.columns, **options)
    else:
        records = [model.ask(arguments.question, **options)]
    if arguments.json:
        return print_json(records)
    for record in records:
        print_section(asked(record["question"], [record]))


def _names_a_file(text: str) -> bool:
    """A mistyped file name is not answered as a question."""
    if len(text.split()) == 1 and content_suffix(Path(text)) in FILE_SUFFIXES:
        return True
    try:
        return Path(text).exists() and not Path(text).is_dir()
    except (OSError, ValueError):  # too long for a name
        return False
