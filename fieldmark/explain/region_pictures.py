"""A decision by regions for a person to look at: as one picture, as a row of a report, and as a page's card."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fieldmark.explain.records import Explanation, Region
from fieldmark.explain.region_records import FEWEST_REGIONS, cell_title
from fieldmark.io.labelled_photos import spoken
from fieldmark.io.photos import Photo
from fieldmark.photos.grounding import grounded_marks
from fieldmark.regions.pictures import HEAT_NOTE, heat_map, outlined, region_crop, voter_crop
from fieldmark.regions.predictor import RegionPredictor
from fieldmark.report.pictures import TILE, Strip, encoded, save_panels
from fieldmark.report.render import Thumbnails, embed
from fieldmark.report.sections import Mark, Panel

CARD_CROP = 128  # pixels
LEAST_SHOWN = 0.02  # the weight below which a region is not drawn


class Crop(NamedTuple):
    key: Hashable | None  # the same for a crop that other photos show too
    draw: Callable[[int], Image.Image]  # from its side
    label: str
    name: str = ""
    is_other: bool = False  # whether it is of another class than the decision


class CropRow(NamedTuple):
    heading: str
    crops: list[Crop]


def save_region_picture(path: Path, model: RegionPredictor, photo: Photo, side: int, record: Explanation) -> None:
    """The photo beside its heat map, above each heavy region with the same region of its voters."""
    rows = [*_voter_rows(model, photo, record), _why_not_row(model, photo, record)]
    strips = [Strip(row.heading, [(encoded(crop.draw(TILE)), crop.label) for crop in row.crops]) for row in rows]
    save_panels(path, _panels(photo, side, record), strips)


def report_row(model: RegionPredictor, photo: Photo, record: Explanation, truth: str) -> list[Panel]:
    """The photo, its heat map, and its heaviest region above its first voters'."""
    panels = _panels(photo, 320, record)
    if truth != record["class"]:
        panels[0]["heading"] += f" (in truth {spoken(truth)})"
    for heading, crops in _voter_rows(model, photo, record)[:2]:
        sheet = Image.new("RGB", (2 * CARD_CROP + 2, 2 * CARD_CROP + 2), "white")
        for place, crop in enumerate(crops[:4]):
            sheet.paste(crop.draw(CARD_CROP), (place % 2 * (CARD_CROP + 2), place // 2 * (CARD_CROP + 2)))
        text = f"This photo, and then its voters: {'; '.join(crop.label for crop in crops[1:4])}."
        panels.append(Panel(image=encoded(sheet), heading=heading, text=text, marks=[]))
    return panels


def region_card(
    model: RegionPredictor, photo: Photo, record: Explanation, side: int, thumbnails: Thumbnails
) -> dict[str, Any]:
    """What the page's template needs beyond the record."""

    def numbered(row: CropRow) -> tuple[str, list[dict[str, Any]]]:
        return row.heading, [
            {
                "number": thumbnails.add(key or object(), partial(draw, CARD_CROP)),
                "label": label,
                "name": name,
                "other": other,
            }
            for key, draw, label, name, other in row.crops
        ]

    return {
        "picture": embed(_outlined(photo, record, side), side),
        "marks": _marks(photo, record),
        "heat": embed(heat_map(photo.image, record["heat"], side // 2), side // 2),
        "heat_note": _heat_note(record),
        "region_rows": list(map(numbered, _voter_rows(model, photo, record))),
        "why_not": numbered(_why_not_row(model, photo, record)),
    }


def region_heading(region: Region) -> str:
    title = cell_title(region["cell"], region["name"])
    title = title[0].upper() + title[1:]
    if "effect" in region:
        return f"{title}: effect {region['effect']:+.2f}, on {region['area']:.0%} of the photo"
    return f"{title}: {region['weight']:.0%} of the vote, on {region['area']:.0%} of the photo"


def shown_regions(record: Explanation) -> list[Region]:
    return [region for region in record["regions"][:FEWEST_REGIONS] if region["weight"] >= LEAST_SHOWN]


def _panels(photo: Photo, side: int, record: Explanation) -> list[Panel]:
    heading = f"{spoken(record['class'])}, {record['probability']:.2f}"
    if record["doubtful"]:
        heading += f". Doubtful: {'; '.join(record['doubts'])}"
    heat = encoded(heat_map(photo.image, record["heat"], side))
    against = f"{spoken(record['class'])} against {spoken(_rival(record))}"
    return [
        Panel(
            image=encoded(_outlined(photo, record, side)),
            heading=heading,
            text=record["sentence"],
            marks=_marks(photo, record),
        ),
        Panel(image=heat, heading=against, text=_heat_note(record), marks=[]),
    ]


def _rival(record: Explanation) -> str:
    """The class that the heat map is drawn against."""
    other = record["counterfactual"]["class"]
    return record["runner_up"] if other == record["class"] else other


def _outlined(photo: Photo, record: Explanation, side: int) -> Image.Image:
    masks = [_mask(record, region["patches"]) for region in shown_regions(record)]
    return outlined(photo.image, masks, side)


def _mask(record: Explanation, patches: list[int]) -> np.ndarray:
    return np.isin(np.arange(len(record["heat"]) ** 2), patches)


def _heat_note(record: Explanation) -> str:
    if not record["evidence_decides"]:
        return (
            "Orange is where hiding a region moves your classifier most. The training photos are only an illustration."
        )
    return HEAT_NOTE.format(own=spoken(record["class"]), other=spoken(_rival(record)))


def _marks(photo: Photo, record: Explanation) -> list[Mark]:
    """The regions, which are drawn in outline, and then the phrases that do not share a region's box."""
    regions = shown_regions(record)
    marks = [
        Mark(
            text=cell_title(each["cell"], each["name"]),
            box=None,
            note=f"{each['weight']:.0%}",
            wrong=False,
        )
        for each in regions
    ]
    taken = [[0, 0, *photo.size], *(region["box"] for region in regions)]
    return marks + grounded_marks(photo, [phrase for phrase in record["phrases"] if phrase["box"] not in taken])


def _own_crop(photo: Photo, record: Explanation, patches: list[int]) -> Crop:
    return Crop(None, partial(region_crop, photo.image, _mask(record, patches)), "this photo")


def _voter_rows(model: RegionPredictor, photo: Photo, record: Explanation) -> list[CropRow]:
    rows = []
    for region in shown_regions(record):
        crops = [_own_crop(photo, record, region["patches"])]
        for voter in region["evidence"]:
            key, label = (voter["number"], region["cell"]), spoken(voter["class"])
            label = f"{voter['weight']:.2f} {label}" if record["evidence_decides"] else label
            crops.append(
                Crop(key, partial(voter_crop, model, *key), label, voter["image"], voter["class"] != record["class"])
            )
        rows.append(CropRow(region_heading(region), crops))
    return rows


def _why_not_row(model: RegionPredictor, photo: Photo, record: Explanation) -> CropRow:
    counterfactual = record["counterfactual"]
    key, name = (counterfactual["nearest"]["number"], counterfactual["cell"]), spoken(counterfactual["class"])
    crops = [
        Crop(key, partial(voter_crop, model, *key), f"the nearest {name}", counterfactual["nearest"]["image"], True)
    ]
    if counterfactual["patches"]:
        crops.insert(0, _own_crop(photo, record, counterfactual["patches"]))
    return CropRow(f"Why not {name}? {counterfactual['sentence']}", crops)
