"""CNP and CS by people, as in the paper: a sheet that hides the method, and two votes of three."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from datamodules.io.errors import InputError
from datamodules.io.files import digest, existing
from datamodules.io.tables.read import plain_name, read_table
from datamodules.io.tables.sheet import write_sheet
from datamodules.qa.pairs import parse_label
from fieldmark.run_folder import RunFolder

VOTES = ("vote_1", "vote_2", "vote_3")
MAJORITY = 2


class MethodRating(TypedDict):
    method: str
    cnp: float
    cs: float
    photos: int


class RatingResults(NamedTuple):
    methods: list[MethodRating]
    partly_rated: int  # photos that are left out until each of their phrases has a majority


def write_rating_sheet(run: RunFolder, path: Path, photos: int) -> int:
    """One row for each phrase that any method used. Nothing in a row, or in their order, tells which."""
    chosen = sorted(_predictions(run), key=lambda record: digest(Path(record["image"]).name))[:photos]
    rows = [
        [_item(record, phrase), record["image"], phrase, *[None] * len(VOTES)]
        for record in chosen
        for phrase in sorted(_phrases(record))
    ]
    write_sheet(path, ["item", "image", "phrase", *VOTES], rows)
    return len(rows)


def count_votes(run: RunFolder, sheets: Sequence[Path]) -> RatingResults:
    """Photos count once two people agree on each of their phrases, so all methods are judged on the same ones."""
    records = _predictions(run)
    items = [{_item(record, phrase) for phrase in _phrases(record)} for record in records]
    votes = _read_votes(sheets, set().union(*items))
    verdicts = {
        item: cast.count(1) >= MAJORITY for item, cast in votes.items() if max(cast.count(0), cast.count(1)) >= MAJORITY
    }
    rated = [record for record, own in zip(records, items, strict=True) if own and own <= verdicts.keys()]
    if not rated:
        raise InputError("No photo has two agreeing votes on each of its phrases yet. Fill in yes or no.")
    methods = [_rate_method(method, rated, verdicts) for method in rated[0]["methods"]]
    with_votes = sum(not own.isdisjoint(votes) for own in items)
    return RatingResults(methods, partly_rated=with_votes - len(rated))


def _rate_method(method: str, records: Sequence[dict[str, Any]], verdicts: dict[str, bool]) -> MethodRating:
    sentences = [[verdicts[_item(record, phrase)] for phrase in record["methods"][method]] for record in records]
    phrases = [verdict for sentence in sentences for verdict in sentence]
    cnp = sum(phrases) / max(1, len(phrases))
    cs = sum(bool(sentence) and all(sentence) for sentence in sentences) / len(sentences)
    return MethodRating(method=method, cnp=cnp, cs=cs, photos=len(records))


def _read_votes(sheets: Sequence[Path], known: set[str]) -> dict[str, list[int]]:
    votes: dict[str, list[int]] = defaultdict(list)
    for path in dict.fromkeys(existing(sheet).resolve() for sheet in sheets):
        table = read_table(path, is_header=lambda cells: "item" in map(plain_name, cells))
        if not table.has_header:
            raise InputError(f"{path} has no item column. Use the sheet that `fieldmark rate --out` wrote.")
        for row in table.rows:
            cells = {plain_name(column): cell for column, cell in row.cells.items()}
            if (item := cells.get("item", "")) not in known:
                raise table.error(row, f"the item '{item}' is not one of this run's.")
            for text in (cell for column, cell in cells.items() if column.startswith("vote") and cell):
                if (vote := parse_label(text)) is None:
                    raise table.error(row, f"the vote '{text[:40]}' is not yes or no.")
                votes[item].append(vote)
            if len(votes.get(item, [])) > len(VOTES):
                raise table.error(row, "this phrase has more than three votes.")
    return votes


def _predictions(run: RunFolder) -> list[dict[str, Any]]:
    lines = existing(run.main / "predictions.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def _phrases(record: dict[str, Any]) -> set[str]:
    return {phrase for phrases in record["methods"].values() for phrase in phrases}


def _item(record: dict[str, Any], phrase: str) -> str:
    return f"p{digest(record['image'], phrase)[:12]}"  # the letter keeps a spreadsheet from reading it as a number
