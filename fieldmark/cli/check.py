"""The command that checks captions."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import fieldmark
from datamodules.io.errors import InputError
from datamodules.io.photo_table import photo_path
from datamodules.io.tables.read import Table
from datamodules.text.tagger import Tagger
from fieldmark.api.captions import read_rows
from fieldmark.cli.explain import print_phrases
from fieldmark.cli.options import add_command, add_inference_options, columns, hardware
from fieldmark.report.verdicts import checked_panel, verdict_line
from fieldmark.terminal import print_json, say
from lightning_modules import sections
from lightning_modules.captions.verdicts import Checked, CheckedRow

WITH_THUMBNAILS = 1000  # the most doubted rows of a page; the others are listed


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "check", check)
    parser.add_argument("image", nargs="?", metavar="IMAGE")
    parser.add_argument("caption", nargs="?", metavar="CAPTION")
    parser.add_argument("--file", type=Path, help="a table of image and caption, in place of those two")
    parser.add_argument(
        "--columns", type=columns, metavar="image=NAME,…", help="the table's names for image and caption"
    )
    parser.add_argument("--run", help="a finished foil/critic run (default: the pretrained grounder alone)")
    parser.add_argument("--threshold", type=float, default=0.5, help="flag scores below this (default 0.5)")
    parser.add_argument("--out", type=Path, metavar="PATH", help="a picture, or with --file an .html page")
    parser.add_argument("--grounder", help="without --run: an OWL-ViT's Hugging Face name or folder")
    parser.add_argument("--tagger", choices=get_args(Tagger), help="without --run: spaCy's model, or lexicon for none")
    add_inference_options(parser)


def check(arguments: Namespace) -> None:
    """say whether a caption is true of its photo, and mend the wrong word"""
    if bool(arguments.file) == (arguments.image is not None) or (not arguments.file and arguments.caption is None):
        raise InputError('Give a photo and its caption, as in `check cat.jpg "A cat."`, or else --file.')
    options = {name: value for name in ("grounder", "tagger") if (value := getattr(arguments, name))}
    if arguments.run and options:
        raise InputError(f"A run has its own {next(iter(options))}. Leave out --{next(iter(options))}.")
    table = read_rows(arguments.file, arguments.columns) if arguments.file else None
    if table and arguments.out and arguments.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{arguments.out}: with --file, --out is a page, and its name ends in .html.")

    checker: Any = fieldmark.load(arguments.run, **hardware(arguments)) if arguments.run else fieldmark
    options |= {"threshold": arguments.threshold} | ({} if arguments.run else hardware(arguments))
    if table:
        return _check_file(checker.check_file(table.path, columns=arguments.columns, **options), table, arguments)
    record = checker.check(arguments.image, arguments.caption, out=arguments.out, **options)
    if arguments.json:
        return print_json([record])
    _print(record)
    print_phrases(record["phrases"])
    if arguments.out:
        say(f"Picture: {arguments.out}")


def _check_file(checked: Iterable[CheckedRow], table: Table, arguments: Namespace) -> None:
    records = []
    for record in checked:
        records.append(record)
        if arguments.json:
            print_json([record])
        elif not record["ok"]:
            _print_row(record)
    failed = sum(bool(record["error"]) for record in records)
    doubted = sum(record["ok"] is False for record in records)
    summary = f"{len(records) - failed:,} captions checked, {doubted:,} doubted."
    if arguments.out:
        _write_page(arguments.out, table, records, summary)
    if not arguments.json:
        say(summary + (f" Page: {arguments.out}" if arguments.out else ""))
    if failed:
        raise InputError(f"{failed:,} of {len(records):,} rows could not be checked; each says why.")


def _print_row(record: CheckedRow) -> None:
    say(f"Row {record['row']}, {record['image']}")
    if record["error"]:
        say(record["error"], lead="  Error: ")
    else:
        _print(record, lead="  ")


def _print(record: Checked, lead: str = "") -> None:
    say(f"{verdict_line(record)}: {record['caption']}", lead=lead)
    if record["correction"]:
        say(record["correction"], lead=f"{lead}  → ")


def _write_page(path: Path, table: Table, records: list[CheckedRow], summary: str) -> None:
    from datamodules.io.photos import read_photo
    from fieldmark.report.page import write_page

    checked = sorted((r for r in records if not r["error"]), key=lambda r: 2 if r["score"] is None else r["score"])
    panels = []
    for record in checked[:WITH_THUMBNAILS]:
        panel = checked_panel(record, read_photo(photo_path(table, table.rows[record["row"] - 1])), 280)
        panels.append(panel | {"heading": f"Row {record['row']}. {panel['heading']}"})
    errors: list[list[Any]] = [[r["row"], r["image"], r["error"]] for r in records if r["error"]]
    rest: list[list[Any]] = [[r["row"], r["image"], verdict_line(r), r["caption"]] for r in checked[WITH_THUMBNAILS:]]
    parts: list[sections.Table | sections.Gallery] = [
        sections.Table(title="Rows that could not be checked", columns=["row", "image", "error"], rows=errors),
        sections.Gallery(title="Captions, the most doubted first", rows=[panels] if panels else []),
        sections.Table(title="The other captions", columns=["row", "image", "verdict", "caption"], rows=rest),
    ]
    write_page(path, table.path.name, summary, [part for part in parts if part.rows])
