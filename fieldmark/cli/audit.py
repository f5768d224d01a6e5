"""The command that finds wrong labels in a table of text. photo_audit.py takes over where it is given photos."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import fieldmark
from fieldmark.cli.options import add_command, add_inference_options, columns, count
from fieldmark.evidence.review import write_review
from fieldmark.evidence.rows import Row
from fieldmark.faq.cards import audit_sections
from fieldmark.faq.entries import Entry
from fieldmark.io.errors import InputError
from fieldmark.io.tables.sheet import check_new_sheet
from fieldmark.qa.pairs import Pair
from fieldmark.qa.report import CARDS
from fieldmark.report.terminal import print_json, print_section, say

LISTED = 20


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "audit", audit)
    parser.add_argument(
        "file", metavar="FILE", help="a labelled table, or a folder with a folder of photos for each class"
    )
    parser.add_argument("--columns", type=columns, metavar="question=NAME,…", help="also answer, label, question_id")
    parser.add_argument("--format", choices=["auto", "asnq"], default="auto", help="asnq: only label 4 is a positive")
    parser.add_argument("--top", type=count, metavar="N", help=f"rows listed (default {LISTED}; a sheet has more)")
    parser.add_argument("--out", type=Path, help="a .csv or .xlsx sheet, or .html for photos; with --apply, the copy")
    parser.add_argument("--apply", type=Path, metavar="SHEET", help="write FILE to --out, with this sheet's labels")
    parser.add_argument(
        "--encoder", help="a Hugging Face name or folder (default: that of qa/custom or qa/faq; DINOv2 for photos)"
    )
    add_inference_options(parser)


def audit(arguments: Namespace) -> None:
    """list the likely wrong labels in a file or in class folders of photos, or write a copy with the reviewed ones"""
    from fieldmark.cli import photo_audit
    from fieldmark.photos.audit import holds_photos

    is_photos = arguments.format == "auto" and holds_photos(arguments.file, arguments.columns)
    if arguments.apply:
        return _apply(arguments, "Photos moved to another class or left out" if is_photos else "Labels changed")
    if is_photos:
        return photo_audit.audit(arguments)
    if arguments.out:
        check_new_sheet(arguments.out)
    options = {name: getattr(arguments, name) for name in ("columns", "format", "encoder", "device", "precision")}
    records: list[Any] = fieldmark.audit(arguments.file, **options)
    kind: type[Row] = Entry if "overlap" in records[0] else Pair
    doubted = [record for record in records if record["suggested_label"] != record["label"]]

    def first(limit: int) -> list[Any]:
        return [record for place, record in enumerate(records) if place < limit or record["conflict"]]

    if arguments.out:
        write_review(arguments.out, first(arguments.top or max(len(doubted), LISTED)), kind)
    if arguments.json:
        return print_json(records)
    expected = sum(record["suspicion"] for record in records)
    share = f"{expected:,.0f} of {len(records):,}"
    if doubted:
        found = f"About {share} labels look wrong."
    else:
        found = f"Each label is more likely right than wrong, though the doubts add up to about {share}."
    title = f"{found} The most suspect rows:"
    top = arguments.top or LISTED
    for section in audit_sections(title, records, top) if kind is Entry else [CARDS.audited(title, first(top))]:
        print_section(section)
    if arguments.out:
        say(f"Fill in corrected_label in {arguments.out}, then train with data.corrections={arguments.out}")
        say(f"or write a corrected copy: fieldmark audit {arguments.file} --apply {arguments.out} --out COPY")


def _apply(arguments: Namespace, counted: str) -> None:
    if not arguments.out:
        raise InputError("--apply writes a corrected copy. Name it with --out.")
    options = {"columns": arguments.columns, "format": arguments.format}
    changed = fieldmark.write_corrected(arguments.file, arguments.apply, arguments.out, **options)
    if arguments.json:
        return print_json([{"out": str(arguments.out), "changed": changed}])
    say(f"{counted}: {changed:,}. The corrected copy is {arguments.out}")
