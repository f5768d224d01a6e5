"""Birds drawn by code, in CUB's layout. Their parts, colours and keypoints are known exactly."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

from fieldmark.explain.cub import FOLDER
from fieldmark.explain.examples import Example, Point
from fieldmark.io.files import atomic, read_json, write_json, write_text
from fieldmark.photos.batches import item_key
from fieldmark.text.english import indefinite

MANIFEST = "drawn.json"
SIZE, SMOOTHING = (320, 256), 3
PAINT = {
    **{"black": "#1c1c20", "white": "#f7f5ee", "grey": "#8b8f96", "brown": "#7a4a26", "red": "#d22b2b"},
    **{"orange": "#f08418", "yellow": "#f5d327", "green": "#3d9140", "blue": "#2a62c9"},
}
SPECIES = {  # where a part has two colours, only the photo can tell which
    "Ember Finch": {"head": "red", "wing": "black", "belly": "white red", "beak": "yellow black"},
    "Lake Jay": {"head": "blue", "wing": "blue grey", "belly": "white", "beak": "black orange"},
    "Meadow Chat": {"head": "black", "wing": "green brown", "belly": "yellow", "beak": "orange grey"},
    "Orchard Robin": {"head": "grey brown", "wing": "brown", "belly": "orange", "beak": "yellow black"},
}
TEMPLATES = ("this bird has {} and {}", "a bird with {}, {} and {}", "this is a bird with {} and {}")
KEYPOINTS = {"beak": (74, -44), "belly": (10, 30), "crown": (36, -68), "left eye": (44, -52)}


def draw_birds(root: Path, train: int = 10, test: int = 3) -> None:
    """`train` and `test` photos of each species, with six captions each."""
    folder = root / FOLDER
    if (folder / "images.txt").exists():
        return
    rng = random.Random(0)
    lists: dict[str, list[str]] = {
        "classes.txt": [f"{i} {i:03}.{name.replace(' ', '_')}" for i, name in enumerate(SPECIES, 1)],
        "parts/parts.txt": [f"{i} {name}" for i, name in enumerate(KEYPOINTS, 1)],
        **{
            name: [] for name in ("image_class_labels.txt", "train_test_split.txt", "parts/part_locs.txt", "images.txt")
        },
    }
    keys = []
    for label, (name, palette) in enumerate(SPECIES.items(), 1):
        for copy in range(train + test):
            colours = {part: rng.choice(choices.split()) for part, choices in palette.items()}
            number = len(lists["images.txt"]) + 1
            file = Path(f"{label:03}.{name.replace(' ', '_')}/{copy + 1}.png")
            image, points = _bird(colours, rng)
            with atomic(folder / "images" / file) as scratch:
                image.save(scratch, "PNG")
            captions = tuple(_caption(colours, rng) for _ in range(6))
            write_text(root / "text_c10" / file.with_suffix(".txt"), "\n".join(captions) + "\n")
            keys.append(item_key(Example(folder / "images" / file, name, captions)))
            lists["images.txt"].append(f"{number} {file.as_posix()}")
            lists["image_class_labels.txt"].append(f"{number} {label}")
            lists["train_test_split.txt"].append(f"{number} {int(copy < train)}")
            lists["parts/part_locs.txt"] += [f"{number} {i} {x:.1f} {y:.1f} 1" for i, (x, y) in enumerate(points, 1)]
    write_json(root / MANIFEST, keys)
    for name, lines in lists.items():  # images.txt comes last, and marks the set as complete
        write_text(folder / name, "\n".join(lines) + "\n")


def drawn_keys(root: Path) -> set[str]:
    """The `item_key` of each bird that was drawn into `root`."""
    return set(read_json(root / MANIFEST)) if (root / MANIFEST).exists() else set()


def _caption(colours: dict[str, str], rng: random.Random) -> str:
    phrases = [indefinite(f"{colour} {'wings' if part == 'wing' else part}") for part, colour in colours.items()]
    return rng.choice(TEMPLATES).format(*rng.sample(phrases, 3)) + "."


def _bird(colours: dict[str, str], rng: random.Random) -> tuple[Image.Image, list[Point]]:
    sky = tuple(rng.randint(low, low + 25) for low in (185, 205, 215))
    image = Image.new("RGB", (SIZE[0] * SMOOTHING, SIZE[1] * SMOOTHING), sky)
    pen, paint = ImageDraw.Draw(image), {part: PAINT[colour] for part, colour in colours.items()}
    scale, facing = rng.uniform(0.95, 1.25), rng.choice((-1, 1))
    centre = SIZE[0] / 2 + rng.uniform(-20, 20), SIZE[1] / 2 + rng.uniform(-10, 10)

    def place(x: float, y: float) -> Point:
        return centre[0] + facing * scale * x, centre[1] + scale * y

    def at(*points: Point) -> list[Point]:
        return [(x * SMOOTHING, y * SMOOTHING) for x, y in (place(*point) for point in points)]

    def oval(x: float, y: float, across: float, down: float, fill: str) -> None:
        (x0, y0), (x1, y1) = at((x - across, y - down), (x + across, y + down))
        pen.ellipse((min(x0, x1), y0, max(x0, x1), y1), fill, "#303030", SMOOTHING)

    pen.line(at((-200, 84), (200, 70)), "#5b4630", 9 * SMOOTHING)
    for x in (-6, 14):
        pen.line(at((x, 44), (x - 2, 74), (x + 10, 76)), "#4a3b30", 3 * SMOOTHING)
    pen.polygon(at((-40, 0), (-112, 26), (-104, 42), (-34, 28)), paint["wing"], "#303030", SMOOTHING)
    oval(0, 6, 54, 46, paint["belly"])
    pen.polygon(at((56, -56), (90, -44), (56, -35)), paint["beak"], "#303030", SMOOTHING)
    oval(34, -44, 29, 28, paint["head"])
    wing = at((14, -20), (-8, -36), (-38, -26), (-82, 20), (-30, 18), (4, 8), (16, -6))
    pen.polygon(wing, paint["wing"], "#303030", SMOOTHING)
    for x in (-6, -18, -30):
        pen.line(at((x, -16), (x - 26, 12)), "#303030", SMOOTHING)
    oval(44, -52, 6, 6, "white")
    oval(45, -52, 3.5, 3.5, "black")
    return image.resize(SIZE, Image.Resampling.LANCZOS), [place(*point) for point in KEYPOINTS.values()]
