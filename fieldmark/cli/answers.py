"""The commands that use a text model: ask, triage, rank, trace and export."""

import io
import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.api.exporting import PRECISIONS
from fieldmark.api.loading import is_table
from fieldmark.cli.options import add_command, add_model, columns, count, hardware, load_model
from fieldmark.faq.cards import asked_cards, triage_sections
from fieldmark.faq.model import Asked, FAQModel
from fieldmark.io.errors import InputError
from fieldmark.io.files import existing
from fieldmark.io.tables.sheet import check_new_sheet
from fieldmark.io.tables.text import content_suffix, named_encoding
from fieldmark.qa.model import Ranked
from fieldmark.qa.report import ranked_cards
from fieldmark.report.terminal import print_json, print_section, print_summary, say
from fieldmark.runs.model_folder import TEXT_KINDS, ModelFolder

log = logging.getLogger(__name__)

FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "ask", ask)
    _add_faq_options(parser)
    parser.add_argument(
        "question",
        nargs="?",
        metavar="TEXT|FILE",
        help="a question, or a table or .txt file of them (default, or -: standard input, with one on each line)",
    )
    parser.add_argument("--evidence", type=count, default=3, metavar="N", help="voters shown; 16 is all (default 3)")
    parser.add_argument("--words", action="store_true", help="mark the words whose removal moves the vote most")

    parser = add_command(commands, "triage", triage)
    _add_faq_options(parser)
    parser.add_argument("log", metavar="LOG", help="a table of messages, or a .txt file with one on each line")
    parser.add_argument("--out", type=Path, metavar="SHEET", help="a new .xlsx or .csv file, to fill in and teach")
    parser.add_argument("--top", type=count, default=10, metavar="N", help="groups shown of each kind (default 10)")

    parser = add_command(commands, "rank", rank)
    add_model(parser)
    parser.add_argument("file", metavar="FILE", help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx")
    parser.add_argument("--columns", type=columns, metavar="question=NAME,…", help="also answer, label, question_id")
    parser.add_argument("--format", choices=["auto", "asnq"], default="auto", help="asnq: only label 4 is a positive")
    parser.add_argument("--top", type=count, default=3, metavar="N", help="answers shown a question (default 3)")
    parser.add_argument("--evidence", type=count, default=3, metavar="N", help="voters shown; 64 is all (default 3)")
    parser.add_argument(
        "--words", action="store_true", help="mark the answer's words whose removal moves its score most"
    )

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


def _add_faq_options(parser: ArgumentParser) -> None:
    add_model(parser, "an FAQ's run, export or saved model; or its table or a bot's files, with no training")
    parser.add_argument("--columns", type=columns, metavar="question=NAME,…", help="also question=SUBJECT+BODY")
    parser.add_argument("--encoder", help="for a table: the sentence encoder (default: that of qa/faq)")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--threshold", type=float, help="say 'no answer' below this score (default: the model's)")
    choice.add_argument(
        "--min-precision", type=float, metavar="SHARE", help="answer only where so many held-out answers were right"
    )


def _load_faq(arguments: Namespace) -> tuple[FAQModel, dict[str, str] | None]:
    """The model, and the names of the columns of a file that it is asked."""
    if is_table(arguments.run):
        options = {"columns": arguments.columns, "encoder": arguments.encoder, **hardware(arguments)}
        return fieldmark.load_table(arguments.run, **options), None  # it remembers its table's names, and tries them
    if arguments.encoder:
        raise InputError(f"{arguments.run} has the encoder that it was trained with. Leave out --encoder.")
    return load_model(arguments, "faq"), arguments.columns


def ask(arguments: Namespace) -> None:
    """answer from an FAQ, and show the rows whose vote chose the answer"""
    model, asked_columns = _load_faq(arguments)
    options = {name: getattr(arguments, name) for name in ("evidence", "threshold", "min_precision", "words")}
    records: Iterable[Asked]
    if arguments.question in (None, "-"):
        records = _ask_each_line(model, options)
    elif _names_a_file(arguments.question):
        records = model.ask_file(arguments.question, columns=asked_columns, **options)
    else:
        records = [model.ask(arguments.question, **options)]
    if arguments.json:
        return print_json(records)
    for record in records:
        print_section(asked_cards(record["question"], [record]))
        sys.stdout.flush()


def _ask_each_line(model: FAQModel, options: dict[str, Any]) -> Iterator[Asked]:
    """Of standard input. A line is answered before the next is read, so a person or a program can converse."""
    model.ask([], **options)  # a bad option is refused at once
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=named_encoding() or "utf-8-sig", errors="replace")
    if sys.stdin.isatty():
        print("Type a question on each line. Ctrl-D ends.", file=sys.stderr)
    for row, line in enumerate(filter(str.strip, sys.stdin), 1):
        (record,) = model.ask_file([line], **options)
        yield record | {"row": row}


def triage(arguments: Namespace) -> None:
    """ask a log of messages, and group the unanswered: new topics, and new wordings of a known answer"""
    existing(arguments.log)
    if arguments.out:
        check_new_sheet(arguments.out)
    model, asked_columns = _load_faq(arguments)
    options = {name: getattr(arguments, name) for name in ("out", "threshold", "min_precision")}
    found = model.triage(arguments.log, columns=asked_columns, **options)
    total = found.answered + sum(group["size"] for group in found.groups) + sum(found.set_aside.values())
    counts = f"Answered: {found.answered:,} of {total:,} messages ({found.answered / total:.0%})."
    counts += "".join(f" Set aside as {reason}: {number:,}." for reason, number in found.set_aside.items())
    if arguments.json:
        log.info(counts)
        return print_json(found.groups)
    say(counts)
    print()
    for section in triage_sections(found, arguments.top):
        print_section(section)
    if arguments.out and not found.groups:
        say("There is nothing to fill in, so no sheet is written.")
    elif arguments.out:
        say(
            f"In {arguments.out}, fill in corrected_label, and answer for a new topic. The first rows teach the most. "
            f"Then: fieldmark teach {arguments.run} {arguments.out}"
        )


def rank(arguments: Namespace) -> None:
    """rank candidate answers, and show the training rows behind each score"""
    options = {name: getattr(arguments, name) for name in ("columns", "format", "evidence", "words")}
    records = load_model(arguments, "qa").rank_file(arguments.file, **options)
    if arguments.json:
        return print_json(records)
    questions: dict[str, list[Ranked]] = {}
    for record in records:
        questions.setdefault(record["question"], []).append(record)
    ranked = {question: sorted(answers, key=lambda answer: answer["rank"]) for question, answers in questions.items()}
    print_summary(
        [ranked_cards(q, [own for own in every if own["rank"] <= arguments.top]) for q, every in ranked.items()]
    )


def trace(arguments: Namespace) -> None:
    """list a model's dev errors, each with the training rows behind it"""
    model = load_model(arguments, *TEXT_KINDS)
    records = model.trace(method=arguments.method, top=arguments.top)
    if arguments.json:
        return print_json(records)
    linked = sum(record["link"] != "weak" for record in records)
    title = f"Rows that were held out of training and are decided wrongly: {len(records):,}."
    if linked:
        title += f" Suspect training labels may explain {linked:,} of them, and those come first."
    elif records:
        title += " No suspect training label explains any of them."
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
