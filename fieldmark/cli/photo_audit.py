"""`audit`, where it is given photos."""

from argparse import Namespace
from typing import cast

import fieldmark
from fieldmark.io.files import existing
from fieldmark.photos.audit import PhotoSuspect
from fieldmark.photos.audit_review import (
    LISTED,
    SHORTCUT_ADVICE,
    apply_command,
    describe_audit,
    describe_group,
    duplicate_groups,
    most_suspect,
    shortcuts_in,
    write_review,
)
from fieldmark.photos.shortcuts import shortcut_sections
from fieldmark.report.render import check_review_name, is_page
from fieldmark.report.sections import Cell, Table
from fieldmark.report.terminal import plain, print_json, print_section, say


def audit(arguments: Namespace) -> None:
    if arguments.out:
        check_review_name(arguments.out)
    options = {name: getattr(arguments, name) for name in ("columns", "encoder", "device", "precision")}
    records = cast(list[PhotoSuspect], fieldmark.audit(arguments.file, **options))
    if arguments.out:
        write_review(arguments.out, existing(arguments.file), records, arguments.top)
    if arguments.json:
        return print_json(records)

    top = arguments.top or LISTED
    rows: list[list[Cell]] = [
        [each["suspicion"], each["class"], each["suggested_class"], each["image"]]
        for each in most_suspect(records, top)
    ]
    title = f"{describe_audit(records)} The most suspect:"
    print_section(Table(title=title, columns=["suspicion", "class", "looks like", "image"], rows=rows))
    if strays := [each for each in records if each["no_class"]]:
        title = f"Like none of the classes: {len(strays):,}"
        print_section(
            Table(
                title=title,
                columns=["filed under", "image"],
                rows=[[each["class"], each["image"]] for each in strays[:top]],
            )
        )
    for section in shortcut_sections(shortcuts_in(records), SHORTCUT_ADVICE, private=True):
        print_section(section)
    groups = duplicate_groups(records)
    for group in groups[:top]:
        say(f"{len(group)} {describe_group(group)}:")
        for record in group[:top]:
            say(record["image"], lead="  keep       " if record["keep"] else "  leave out  ")
    if groups[top:]:
        say(f"… and {len(groups[top:]):,} more groups of duplicates, which --json and --out list.")
    if not arguments.out:
        say("To correct them, write a page or a sheet to review: add --out review.html or --out review.xlsx")
    elif is_page(arguments.out):
        say(f"To go through them and write a corrected copy, open {arguments.out}")
    else:
        say(f"Fill in corrected_class and leave_out in {arguments.out}, then write a corrected copy:")
        print(plain(apply_command(existing(arguments.file), arguments.out)))
