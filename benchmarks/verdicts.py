"""What `check --kept` drops, of true and of false captions.

python -m benchmarks.verdicts [--dev] [--quick] [TABLE …]

A TABLE of your own has the columns image, caption and true (1 or 0), and may have style.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.claim_data import Labelled, flickr, labelled, read_labelled, style_pairs
from benchmarks.tables import DATA, print_table
from fieldmark.captions.checkers import CaptionChecker, CheckerChoice
from fieldmark.captions.claims.checker import ClaimChecker
from fieldmark.captions.claims.pairs import read_pairs
from fieldmark.captions.verdicts import CheckedCaption
from fieldmark.io.progress import progress

VERDICTS = ("doubted", "unsure", "not judged")


def checked(checker: CaptionChecker, rows: Sequence[Labelled]) -> list[CheckedCaption]:
    captions, records = defaultdict(dict), {}
    options = {"correct": False} if isinstance(checker, ClaimChecker) else {}
    for row in rows:
        captions[row.photo][row.caption] = None
    for photo, own in progress("checking", len(captions), "photo", iterable=captions.items()):
        records |= {(photo, each["caption"]): each for each in checker.check(photo, list(own), 0.5, False, **options)}
    return [records[row.photo, row.caption] for row in rows]


def shares(rows: Sequence[Labelled], records: Sequence[CheckedCaption]) -> list[str]:
    """Of the true captions and then of the false: their number, and each verdict's share as a mean over the kinds."""
    cells = []
    for truth in (True, False):
        kinds = defaultdict(Counter)
        for row, record in zip(rows, records, strict=True):
            if row.is_true == truth:
                kinds[row.kind][record["verdict"]] += 1
        cells.append(str(sum(counts.total() for counts in kinds.values())))
        for verdict in VERDICTS:
            cells.append(f"{fmean(own[verdict] / own.total() for own in kinds.values()):.3f}" if kinds else "")
    return cells


def report(tables: Sequence[Path] = (), dev: bool = False, quick: bool = False) -> None:
    checker, sets = CheckerChoice(quick=quick).load("cpu"), defaultdict(list)
    if not tables:
        sets["Pairs"] = labelled(read_pairs(DATA / f"claims/pairs_{'dev' if dev else 'test'}.csv"))
        sets["Flickr8k"] = flickr(training=dev)
    for row in labelled(style_pairs()) if dev else []:
        sets[f"Dev {row.kind}"].append(row)
    for table in tables:
        for row in read_labelled(table):
            sets[f"{table.stem} {row.kind}"].append(row)
    columns = ["", *(cell for truth in ("True", "False") for cell in (f"{truth} captions", *VERDICTS))]
    rows = ([name, *shares(own, checked(checker, own))] for name, own in sets.items())
    path = "`check --quick`" if quick else "`check`"
    print_table(f"Verdicts of {path} on {'dev' if dev else 'test'}, with the cut at {checker.cut}", columns, rows)


def main() -> None:
    report()
    report(quick=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", type=Path, metavar="TABLE", help="in place of the built-in sets")
    parser.add_argument("--dev", action="store_true", help="the captions that the weights and the cut were fitted on")
    parser.add_argument("--quick", action="store_true", help="the quick path")
    report(**vars(parser.parse_args()))
