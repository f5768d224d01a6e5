"""A checked caption, as a person sees it."""

from typing import TYPE_CHECKING

from lightning_modules.captions.verdicts import CheckedCaption
from lightning_modules.sections import Mark, Panel

if TYPE_CHECKING:
    from datamodules.io.photos import Photo


def verdict_line(record: CheckedCaption) -> str:
    if record["score"] is None:
        return "Not judged, since it has no claim that can be checked"
    if record["ok"]:
        return f"Supported ({record['score']:.2f})"
    words = record["wrong_word"]
    for claim in record["claims"]:
        start, end = claim["span"]
        if claim["kind"] == "relation" and claim["verdict"] == "doubted" and record["caption"][start:end] == words:
            words = claim["text"]  # “on” alone would say too little
    return f"Doubted ({record['score']:.2f}), for “{words}”"


def checked_panel(record: CheckedCaption, photo: "Photo", side: int) -> Panel:
    marks = []
    for phrase in record["phrases"]:
        if phrase["score"] is None:
            continue
        box = photo.fractions(phrase["box"]) if phrase["box"] else None
        note = f"→ {phrase['suggestion']}" if phrase["suggestion"] else f"{phrase['score']:.2f}"
        marks.append(Mark(text=phrase["text"], box=box, note=note, wrong=phrase["verdict"] == "doubted"))
    for claim in record["claims"]:
        if claim["kind"] == "relation" and claim["verdict"] == "doubted":  # no noun phrase stands for it
            box = photo.fractions(claim["box"]) if claim["box"] else None
            marks.append(Mark(text=claim["text"], box=box, note=f"{claim['score']:.2f}", wrong=True))
    text = record["caption"] + (f"\n→ {record['correction']}" if record["correction"] else "")
    return Panel(image=photo.thumbnail(side), heading=verdict_line(record), text=text, marks=marks)
