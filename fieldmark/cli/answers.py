"""The commands that use a text model: ask, rank, trace and export."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.api.exporting import PRECISIONS
from fieldmark.cli.options import add_command, add_model, columns, count, hardware, load_model
from fieldmark.faq.report import asked_cards
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.text import content_suffix
from fieldmark.qa.model import Ranked
from fieldmark.qa.report import ranked_cards
from fieldmark.report.terminal import print_json, print_section, say
from fieldmark.runs.folder import find_latest
from fieldmark.runs.model_folder import TEXT_KINDS, ModelFolder

FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "ask", ask)
    add_model(parser, "an FAQ's run, export or saved model; or a table of questions and answers, with no training")
    parser.add_argument("question", metavar="TEXT|FILE", help="a question, or a table or .txt file of questions")
    parser.add_argument("--columns", type=columns, metavar="question=NAME,…", help="names that are not usual ones")
    parser.add_argument("--encoder", help="for a table: the sentence encoder (default: that of qa/faq)")
    parser.add_argument("--evidence", type=count, default=3, metavar="N", help="voters shown; 16 is all (default 3)")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--threshold", type=float, help="say 'no answer' below this score (default: the model's)")
    choice.add_argument(
        "--min-precision", type=float, metavar="SHARE", help="answer only where so many held-out answers were right"
    )

    parser = add_command(commands, "rank", rank)
    add_model(parser)
    parser.add_argument("file", metavar="FILE", help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx")
    parser.add_argument("--columns", type=columns, metavar="question=NAME,…", help="also answer, label, question_id")
    parser.add_argument("--format", choices=["auto", "asnq"], default="auto", help="asnq: only label 4 is a positive")
    parser.add_argument("--top", type=count, default=3, metavar="N", help="answers shown a question (default 3)")
    parser.add_argument("--evidence", type=count, default=3, metavar="N", help="voters shown; 64 is all (default 3)")

    parser = add_command(commands, "trace", trace)
    add_model(parser)
    parser.add_argument("--method", default="influence", help="influence (default), cell (the paper's) or neighbours")
    parser.add_argument("--top", type=count, default=3, metavar="N", help="training rows an error (default 3)")

    parser = add_command(commands, "export", export)
    parser.add_argument("run", metavar="MODEL", help="a QA or FAQ run, or a saved model")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument(
        "--precision", choices=PRECISIONS, help="the encoders' (default: int8 where the run uses it, else float32)"
    )


def ask(arguments: Namespace) -> None:
    """answer from an FAQ, and show the rows whose vote chose the answer"""
    asked_columns = arguments.columns
    if existing(find_latest(arguments.run)).is_file():
        model = fieldmark.load_table(
            arguments.run, columns=arguments.columns, encoder=arguments.encoder, **hardware(arguments)
        )
        asked_columns = None  # the model remembers the table's names, and tries them on a file of questions too
    elif arguments.encoder:
        raise InputError(f"{arguments.run} has the encoder that it was trained with. Leave out --encoder.")
    else:
        model = load_model(arguments, "faq")
    options = {name: getattr(arguments, name) for name in ("evidence", "threshold", "min_precision")}
    if _names_a_file(arguments.question):
        records = model.ask_file(arguments.question, columns=asked_columns, **options)
    else:
        records = [model.ask(arguments.question, **options)]
    if arguments.json:
        return print_json(records)
    for record in records:
        print_section(asked_cards(record["question"], [record]))


def rank(arguments: Namespace) -> None:
    """rank candidate answers, and show the training rows behind each score"""
    options = {name: getattr(arguments, name) for name in ("columns", "format", "evidence")}
    records = load_model(arguments, "qa").rank_file(arguments.file, **options)
    if arguments.json:
        return print_json(records)
    questions: dict[str, list[Ranked]] = {}
    for record in records:
        questions.setdefault(record["question"], []).append(record)
    for question, answers in questions.items():
        best = [answer for answer in answers if answer["rank"] <= arguments.top]
        print_section(ranked_cards(question, sorted(best, key=lambda answer: answer["rank"])))


def trace(arguments: Namespace) -> None:
    """list a model's dev errors, each with the training rows behind it"""
    model = load_model(arguments, *TEXT_KINDS)
    records = model.trace(method=arguments.method, top=arguments.top)
    if arguments.json:
        return print_json(records)
    title = f"Dev errors: {len(records)}, the strongest link to training rows first"
    print_section(model.CARDS.traced(title, records, with_weak=arguments.method != "influence"))


def export(arguments: Namespace) -> None:
    """write a folder that rank, ask, explain and teach take in a run's place, offline and without torch"""
    out = fieldmark.export(arguments.run, arguments.out, precision=arguments.precision)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    is_of_photos = ModelFolder.open(out).saved().kind == "regions"
    held = "your photos' paths, and a small picture of each" if is_of_photos else "the text of the model's rows"
    say(f"The export is {out} ({size / 1e6:,.0f} MB). It holds {held}.")


def _names_a_file(text: str) -> bool:
    """A mistyped file name is not answered as a question."""
    if len(text.split()) == 1 and content_suffix(Path(text)) in FILE_SUFFIXES:
        return True
    try:
        return Path(text).exists() and not Path(text).is_dir()
    except (OSError, ValueError):  # too long for a name
        return False
