"""Class folders of photos that even a random backbone tells apart."""

import numpy as np
from PIL import Image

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
