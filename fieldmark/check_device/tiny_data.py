"""Generated data in which even the tiny models' random weights can find a signal."""

import csv
import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

TOPICS = ["owl", "wren", "tern", "rook", "swan", "lark", "kite", "crow", "gull", "dove", "hawk", "teal"]
FILLERS = ["red", "grey", "nest", "wing", "song", "reed", "moor", "dusk", "flock", "shore"]
RIGHT, WRONG = "indeed", "hardly"
ANIMAL_COLOURS = {"dog": (220, 30, 30), "cat": (30, 30, 220), "horse": (30, 200, 30), "cow": (240, 240, 30)}
CAPTIONS = ("A {} in a field.", "The brown {} is asleep.")


def qa_rows(questions: int = 60, seed: int = 0, noise: float = 0.0) -> list[list[Any]]:
    """Each question has 3 to 5 candidates. The right one says RIGHT, except in a share `noise` of the rows."""
    rng = random.Random(seed)
    rows: list[list[Any]] = []
    for number in range(questions):
        question = f"{TOPICS[number % 12]} {FILLERS[number // 12 % 10]} {seed}-{number}"
        labels = [1] + [0] * rng.randint(2, 4)
        rng.shuffle(labels)
        for label in labels:
            is_noise = rng.random() < noise
            marker = RIGHT if label != is_noise else WRONG
            rows.append([question, f"{marker} {marker} {' '.join(rng.sample(FILLERS, 2))} {len(rows)}", label])
    return rows


def intent_rows(topics: Sequence[str] = TOPICS[:8], each: int = 10, seed: int = 0) -> list[list[str]]:
    """Rows of question, label and answer. A question says its topic three times."""
    rng = random.Random(seed)
    endings = [f"{first} {second}" for first in FILLERS for second in FILLERS]
    return [
        [f"{topic} {topic} {topic} {ending}", f"about_{topic}", f"All on the {topic}."]
        for topic in topics
        for ending in rng.sample(endings, each)
    ]


def write_csv(
    path: Path, rows: Iterable[Sequence[Any]], header: Sequence[str] = ("question", "answer", "label")
) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def write_caption_pairs(folder: Path, photos: int = 6, first: int = 0) -> Path:
    """Plain photos, each with two kinds of true and false caption. Returns the table."""
    rows = []
    for number in range(first, first + photos):
        Image.new("RGB", (40, 30), (40 * number % 256, 90, 200 - number)).save(folder / f"{number}.png")
        rows.append([f"{number}.png", "add", "A red dog.", "A red dog and a cat."])
        rows.append([f"{number}.png", "number", "Two dogs sit on a bench.", "Five dogs sit on a bench."])
    return write_csv(folder / f"pairs-{first}.csv", rows, ("image", "kind", "true", "false"))


def write_foil(folder: Path) -> Path:
    """FOIL's official layout, and one part of SugarCrepe. A photo is one colour, which stands for an animal."""
    rng = random.Random(0)
    sugarcrepe = {}
    for split, coco, numbers in (("train", "train2014", range(40)), ("test", "val2014", range(1000, 1013))):
        images, annotations = [], []
        (folder / "images" / coco).mkdir(parents=True)
        for number in numbers:
            animal = list(ANIMAL_COLOURS)[number % 4]
            name = f"COCO_{coco}_{number:012}.jpg"
            shade = tuple(level + rng.randint(-12, 12) for level in ANIMAL_COLOURS[animal])
            Image.new("RGB", (60 + number % 41, 48), shade).save(folder / "images" / coco / name)
            images.append({"id": number, "file_name": name})
            annotations += _foil_annotations(number, animal, rng)
            if split == "test":
                captions = {"caption": f"A {animal}.", "negative_caption": f"A {annotations[-1]['foil_word']}."}
                sugarcrepe[number] = {"filename": f"{number:012}.jpg"} | captions
        (folder / f"foilv1.0_{split}_2017.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    (folder / "sugarcrepe").mkdir()
    (folder / "sugarcrepe" / "replace_obj.json").write_text(json.dumps(sugarcrepe))
    return folder


def _foil_annotations(photo: int, animal: str, rng: random.Random) -> list[dict[str, Any]]:
    """Two true captions, the first with one foil and the second with two."""
    others = [other for other in ANIMAL_COLOURS if other != animal]
    rows: list[dict[str, Any]] = []
    for place, text in enumerate(CAPTIONS):
        ids: dict[str, Any] = {"id": 2 * photo + place, "image_id": photo}
        rows.append(ids | {"caption": text.format(animal), "foil": False, "foil_word": "ORIG", "target_word": "ORIG"})
        for other in rng.sample(others, place + 1):
            rows.append(ids | {"caption": text.format(other), "foil": True, "foil_word": other, "target_word": animal})
    return rows
