"""`audit`, where it is given photos."""

from argparse import Namespace
from pathlib import Path

from fieldmark.io.errors import InputError
from fieldmark.photos.audit import audit_photos
from fieldmark.photos.audit_review import (
    LISTED,
    describe_audit,
    describe_group,
    duplicate_groups,
    most_suspect,
    write_review,
)
from fieldmark.report.render import check_review_name
from fieldmark.report.sections import Cell, Table
from fieldmark.report.terminal import print_json, print_section, say


def audit(arguments: Namespace) -> None:
    if arguments.apply:
        raise InputError("--apply corrects tables of text. Move the photos, or change their classes in the table.")
    if arguments.out:
        check_review_name(arguments.out)
    records = audit_photos(arguments.file, arguments.columns, arguments.encoder, arguments.device, arguments.precision)
    if arguments.out:
        write_review(arguments.out, Path(arguments.file).resolve().name, records, arguments.top)
    if arguments.json:
        return print_json(records)

    top = arguments.top or LISTED
    rows: list[list[Cell]] = [
        [each["suspicion"], each["class"], each["suggested_class"], each["image"]]
        for each in most_suspect(records, top)
    ]
    title = f"{describe_audit(records)} The most suspect:"
    print_section(Table(title=title, columns=["suspicion", "class", "looks like", "image"], rows=rows))
    groups = duplicate_groups(records)
    for group in groups[:top]:
        say(f"{len(group)} {describe_group(group)}:")
        for record in group[:top]:
            say(record["image"], lead="  ")
    if groups[top:]:
        say(f"… and {len(groups[top:]):,} more groups of duplicates, which --json and --out list.")
    if arguments.out:
        say(f"To go through them, open {arguments.out}")
