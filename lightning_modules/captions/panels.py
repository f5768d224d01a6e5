"""A checked caption, as a person sees it."""

from collections.abc import Mapping
from typing import Any

from datamodules.io.photos import Photo
from lightning_modules.sections import Mark, Panel


def verdict(record: Mapping[str, Any]) -> str:
    if record["score"] is None:
        return "Not judged, since it names nothing that a box can confirm"
    return (
        f"Supported ({record['score']:.2f})"
        if record["ok"]
        else f"Doubted ({record['score']:.2f}), for “{record['wrong_word']}”"
    )


def checked_panel(record: Mapping[str, Any], photo: Photo, side: int) -> Panel:
    marks = [
        Mark(
            text=phrase["text"],
            box=photo.fractions(phrase["box"]),
            note=f"→ {phrase['suggestion']}" if phrase["suggestion"] else f"{phrase['score']:.2f}",
            wrong=phrase["verdict"] == "doubted",
        )
        for phrase in record["phrases"]
        if phrase["box"]
    ]
    text = record["caption"] + (f"\n→ {record['correction']}" if record["correction"] else "")
    return Panel(image=photo.thumbnail(side), heading=verdict(record), text=text, marks=marks)
