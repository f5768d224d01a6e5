import io

import numpy as np
import pytest
from PIL import Image

from fieldmark.encoders.vision.backbone import miniature
from fieldmark.photos import audit


def on_white(colour, box=(60, 40, 140, 110)):
    image = Image.new("RGB", (200, 150), "white")
    image.paste(colour, box)
    return image


def saved_again(image, scale):
    buffer = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale))).save(buffer, "JPEG", quality=70)
    return Image.open(buffer)


@pytest.mark.parametrize("block", [1, 2**22])
def test_copies_are_grouped_and_other_things_on_the_same_backdrop_are_not(block, monkeypatch):
    monkeypatch.setattr(audit, "BLOCK", block)
    red, with_a_spot, blank = on_white((200, 50, 50)), on_white((200, 50, 50)), Image.new("RGB", (50, 50))
    with_a_spot.paste("black", (10, 10, 18, 18))
    as_bright, moved = on_white((50, 126, 50)), on_white((200, 50, 50), (66, 40, 146, 110))
    images = [red, with_a_spot, as_bright, blank, saved_again(red, 0.5), moved, blank, saved_again(red, 3)]
    assert audit.find_copies(np.stack([miniature(image) for image in images])) == [[0, 4, 7], [3, 6]]
