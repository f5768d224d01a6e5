"""Tiny models of the real classes, and data in which even their random weights can find a signal."""

import random
from pathlib import Path

from fieldmark.check_device.tiny_data import (  # noqa: F401
    FILLERS,
    RIGHT,
    TOPICS,
    WRONG,
    intent_rows,
    qa_rows,
    write_csv,
    write_foil,
)
from fieldmark.check_device.tiny_models import save_backbone, save_encoder, save_grounder  # noqa: F401

FAQ_HEADER = ("question", "label", "answer")
SURPRISE = ["swan dusk", f"{WRONG} {WRONG} moor shore zebra", 1]  # a correct answer that reads like a wrong one


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def files_with(text, folder):
    return [path.name for path, content in contents(folder).items() if text.lower().encode() in content.lower()]


def draw_flowers(folder, each=8):
    """Not birds: one caption a photo, in a table whose photos lie beside it."""
    from PIL import Image, ImageDraw

    rng, rows = random.Random(0), []
    folder.mkdir(exist_ok=True)
    for name, petals in {"Poppy": "red", "Iris": "blue", "Aster": "white"}.items():
        for number in range(each):
            centre, (x, y) = rng.choice(["yellow", "black"]), (rng.randint(44, 52) for _ in range(2))
            image = Image.new("RGB", (96, 96), (60, rng.randint(120, 160), 60))
            pen = ImageDraw.Draw(image)
            for across, down in ((-22, 0), (22, 0), (0, -22), (0, 22)):
                pen.circle((x + across, y + down), 17, petals)
            pen.circle((x, y), 13, centre)
            image.save(folder / f"{name} {number}.png")
            caption = rng.choice(["This flower has {} petals and a {} centre.", "The petals are {}, with a {} centre."])
            rows.append([f"{name} {number}.png", name, caption.format(petals, centre)])
    return write_csv(folder / "flowers.csv", rows, ("Photo", "Species", "Description"))
