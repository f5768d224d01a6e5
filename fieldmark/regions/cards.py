"""Results that quote photos, as reports and the terminal show them."""

from collections.abc import Sequence

from fieldmark.evidence.cards import Fields, RowCards
from fieldmark.report.sections import Cards, Cell

LISTED = 20  # changed decisions; `--json` has all


class PhotoCards(RowCards):
    @property
    def columns(self) -> list[str]:
        return ["row", "image", "class"]

    def quoted(self, row: Fields) -> list[Cell]:
        return [row["row"], row["image"], row["label"]]

    def changed(self, title: str, records: Sequence[Fields]) -> Cards:
        cards = [
            {
                "heading": each["image"],
                "text": f"{each['voted'] or 'no class'}, and before {each['voted_before'] or 'no class'}",
                "tags": [_verdict(each)],
                "rows": [],
            }
            for each in records[:LISTED]
        ]
        if others := [each for each in records if not each.get("taught")]:
            right, before = (sum(each[name] == each["label"] for each in others) for name in ("voted", "voted_before"))
            title += f". Of the {len(others):,} that were not taught, {right:,} are now right, and {before:,} were."
        title += f" The first {LISTED} follow; --json lists all." if records[LISTED:] else ""
        return Cards(title=title, columns=self.columns, cards=cards)


def _verdict(record: Fields) -> str:
    if record["voted"] != record["label"]:
        return f"now wrong: it is of {record['label']}"
    return "as taught" if record.get("taught") else "now right"
