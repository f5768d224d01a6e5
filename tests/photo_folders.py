"""Class folders of photos that even a random backbone tells apart."""

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def draw_class_folders(folder, each=8, seed=0):
    """Blotches of light and shade on each class's colour."""
    rng = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for number in range(each):
            blotches = (np.array(colour) + rng.integers(-40, 40, (6, 8, 1))).astype(np.uint8)
            Image.fromarray(blotches).resize((96, 72)).save(folder / name / f"{number}.png")
    return folder


def draw_plate(path, spot, seed, *, stamped=False, backdrop=None):
    """A grey plate on a dark table, with two spots of a colour, or with none. Returns their box."""
    rng = np.random.default_rng(seed)
    table = np.array(backdrop or (50, 50, 50)) + rng.integers(-12, 12, (6, 8, 3))
    image = Image.fromarray(table.astype(np.uint8)).resize((128, 96))
    pen, (x, y) = ImageDraw.Draw(image), rng.integers((30, 34), (36, 44)).tolist()
    pen.ellipse((24, 14, 104, 82), tuple(rng.integers(170, 200, 3).tolist()))
    for left in (x, x + 44) if spot else ():
        pen.ellipse((left, y, left + 20, y + 18), COLOURS.get(spot, spot))
    for across, down in np.ndindex(4, 4) if stamped else ():
        pen.rectangle((4 * across, 3 * down, 4 * across + 3, 3 * down + 2), ("magenta", "lime")[(across + down) % 2])
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return x, y, x + 64, y + 18


def draw_plates(folder, each=10, seed=0, stamped=None):
    """The classes are `red_spot`, `blue_spot` and `gold_spot`. Every photo of the class `stamped` has a stamp."""
    for place, (name, spot) in enumerate({"red_spot": "red", "blue_spot": "blue", "gold_spot": "gold"}.items()):
        for number in range(each):
            draw_plate(folder / name / f"{number}.png", spot, [seed, place, number], stamped=name == stamped)
    return folder
