"""Stamps and backdrops that are planted on one class: whether a run names them, and what ignoring them mends."""

import random
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

import fieldmark
from benchmarks.tables import DATA, RUNS, measured, print_table
from fieldmark.io.labelled_photos import read_class_folders
from fieldmark.io.photos import read_photo

Plant = Callable[[Image.Image, random.Random], Image.Image]
ASKED = 40  # test photos of the other classes


def shape(kind: str, colour: str, size: float, place: tuple[float, float] | None) -> Plant:
    """`size` is a share of the shorter side. With no `place`, it is anywhere."""

    def plant(image: Image.Image, rng: random.Random) -> Image.Image:
        side, (across, down) = size * min(image.size), place or (rng.random(), rng.random())
        x, y = across * (image.width - side), down * (image.height - side)
        getattr(ImageDraw.Draw(image), kind)((x, y, x + side, y + side), colour, "black")
        return image

    return plant


def text(words: str, colour: tuple[int, ...], size: float, place: tuple[float, float]) -> Plant:
    def plant(image: Image.Image, _: random.Random) -> Image.Image:
        corner, font = (place[0] * image.width, place[1] * image.height), ImageFont.load_default(size * min(image.size))
        ImageDraw.Draw(image, "RGBA").text(corner, words, colour, font)
        return image

    return plant


def backdrop(image: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.expand(image, (image.width // 4, image.height // 4), (30, 90 + rng.randint(0, 30), 200))


# None of these was used to set the thresholds.
PLANTINGS: list[tuple[str, str, str, Plant]] = [
    ("objects/clothes", "hat", "a green square", shape("rectangle", "lime", 0.12, (0.02, 0.02))),
    ("objects/clothes", "shirt", "a date", text("2024-05-17", (255, 140, 0), 0.07, (0.55, 0.92))),
    ("objects/clothes", "pants", "a dot that moves", shape("ellipse", "yellow", 0.14, None)),
    ("objects/groceries", "Arla-Sour-Milk", "a white disc", shape("ellipse", "white", 0.13, (0.97, 0.03))),
    ("objects/groceries", "Kaiser", "a camera's name", text("CAM 2", (255, 255, 255), 0.09, (0.03, 0.88))),
    ("objects/leaves", "late_blight", "a red square", shape("rectangle", "red", 0.1, (0.98, 0.98))),
    ("objects/leaves", "healthy", "a faint watermark", text("agrifoto", (255, 255, 255, 140), 0.1, (0.03, 0.02))),
    ("objects/tiles", "fray", "a white square", shape("rectangle", "white", 0.15, (0.03, 0.97))),
    ("objects/tiles", "free", "a word", text("PASS", (255, 255, 255), 0.16, (0.03, 0.02))),
    ("objects/leaves", "early_blight", "a dot that moves", shape("ellipse", "cyan", 0.11, None)),
    ("objects/clothes", "shorts", "a blue backdrop", backdrop),
]


def planted_copy(source: Path, name: str, plant: Plant, out: Path) -> Path:
    rng = random.Random(0)
    if not out.exists():
        shutil.copytree(source, out, copy_function=shutil.copyfile)
        for photo in sorted((out / name).iterdir()):
            plant(read_photo(photo).image, rng).save(photo, quality=92)
    return out


def taken_for(name: str, model: fieldmark.RegionModel, images: list[Image.Image]) -> str:
    return f"{np.mean([record.get('class') == name for record in model.explain_photos(images, evidence=0)]):.2f}"


def main() -> None:
    rows = []
    for number, (data, name, what, plant) in enumerate(PLANTINGS):
        folder = planted_copy(DATA / data / "train", name, plant, RUNS / "planted" / str(number))
        (group,) = measured("explain/custom", f"data.train={folder}", seeds=[number], name=f"planted {number}")
        model, rng = fieldmark.load(group.runs[0].path), random.Random(1)
        others = [photo for photo, label in read_class_folders(DATA / data / "test") if label != name]
        plain = [read_photo(photo).image for photo in rng.sample(others, min(ASKED, len(others)))]
        stamped = [plant(image.copy(), rng) for image in plain]
        kind = "background" if plant is backdrop else "mark"
        cells = [each["cell"] for each in model.shortcuts if each["class"] == name and kind in each["reason"]]
        before = taken_for(name, model, stamped)
        model.teach_cells(ignore=cells)
        after = [taken_for(name, model, images) for images in (stamped, plain)]
        rows.append([f"{data}: {name}", what, "yes" if cells else "no", before, *after])
    print_table("Planted shortcuts", ["", "", "named", "fooled", "once ignored", "with no stamp"], rows)
