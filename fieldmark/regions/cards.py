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
                "tags": ["now right" if each["voted"] == each["label"] else f"now wrong: it is of {each['label']}"],
                "rows": [],
            }
            for each in records[:LISTED]
        ]
        if records:
            right, before = (sum(each[name] == each["label"] for each in records) for name in ("voted", "voted_before"))
            title += f". Now right: {right:,}; right before: {before:,}."
            title += f" The first {LISTED} (--json lists all):" if records[LISTED:] else ""
        return Cards(title=title, columns=self.columns, cards=cards)
