"""Class folders of photos that even a random backbone tells apart."""

from functools import cache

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


def draw_plate(path, spot, seed, *, stamped=False, table="wood", spots=2):
    """A plate on a table, with spots of one kind or with none. Returns the spots' box.

    The photo is 16 squares across. Each kind of thing has a pattern of its own, which fills its squares.
    """
    rng, kinds = np.random.default_rng(seed), np.full((16, 16), table, object)
    row, column = rng.integers((5, 3), (9, 5)).tolist()
    kinds[3:13, 3:13] = "plate"
    for left in (column, column + 7)[: spots if spot else 0]:
        kinds[row : row + 2, left : left + 2] = spot
    kinds[:2, :2] = "stamp" if stamped else table
    pixels = np.vstack([np.hstack([_pattern(kind) for kind in line]) for line in kinds]) + rng.normal(
        0, 25, (128, 128, 3)
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((256, 128), Image.Resampling.NEAREST).save(path)
    return 16 * column, 8 * row, 16 * (column + 9), 8 * (row + 2)


@cache
def _pattern(kind):
    rng = np.random.default_rng(list(kind.encode()))
    return rng.uniform(80, 170, 3) + rng.normal(0, 50, (8, 8, 3))


def draw_plates(folder, each=10, seed=0, stamped=None):
    """The classes are `red_spot`, `blue_spot` and `gold_spot`. Every photo of the class `stamped` has a stamp."""
    for place, (name, spot) in enumerate({"red_spot": "red", "blue_spot": "blue", "gold_spot": "gold"}.items()):
        for number in range(each):
            draw_plate(folder / name / f"{number}.png", spot, [seed, place, number], stamped=name == stamped)
    return folder


def save_patch_backbone(folder):
    """A DINOv2 whose patches know their own pixels and nothing else, so that it is plain which of them can decide."""
    import torch
    import transformers

    torch.manual_seed(0)
    size = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 128, "patch_size": 8}
    model = transformers.Dinov2Model(transformers.Dinov2Config(**size, initializer_range=0.2, layerscale_value=0.0))
    model.embeddings.position_embeddings.data.zero_()
    model.save_pretrained(folder)
    return folder
