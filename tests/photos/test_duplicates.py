import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from fieldmark.encoders.vision.backbone import miniature
from fieldmark.photos import copies


def find(images):
    return copies.find_copies(np.stack([miniature(image) for image in images]), range(len(images)), images.__getitem__)


def on_white(colour, box=(60, 40, 140, 110)):
    image = Image.new("RGB", (200, 150), "white")
    image.paste(colour, box)
    return image


def page(total):
    image = Image.new("RGB", (600, 800), "white")
    image.paste("navy", (30, 30, 570, 110))
    ImageDraw.Draw(image).text((50, 300), f"Invoice\nTotal {total}", "black", ImageFont.load_default(16))
    return image


def blotches(rng):
    return Image.fromarray(rng.integers(0, 256, (3, 4, 3), np.uint8)).resize((96, 72))


def saved_again(image, scale, way=Image.Resampling.BICUBIC):
    buffer = io.BytesIO()
    image.resize((round(image.width * scale), round(image.height * scale)), way).save(buffer, "JPEG", quality=70)
    return Image.open(buffer)


@pytest.mark.parametrize("block", [1, 2**22])
def test_copies_are_grouped_and_other_things_on_the_same_backdrop_are_not(block, monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", block)
    red, with_a_spot, blank = on_white((200, 50, 50)), on_white((200, 50, 50)), Image.new("RGB", (50, 50))
    with_a_spot.paste("black", (10, 10, 18, 18))
    as_bright, moved = on_white((50, 126, 50)), on_white((200, 50, 50), (66, 40, 146, 110))
    images = [red, with_a_spot, as_bright, blank, saved_again(red, 0.5), moved, blank, saved_again(red, 3)]
    assert find(images) == [[3, 6], [7, 0, 4]]


def test_pages_of_one_form_are_not_copies_though_their_copies_are():
    pages = [page(total) for total in ("300.00", "800.00", "306.00", "305.00", "12.50", "7,164.99")]
    assert find(pages) == []
    again = [saved_again(pages[1], 1), saved_again(pages[4], 0.5), saved_again(pages[5], 0.6, Image.Resampling.NEAREST)]
    assert find(pages + again) == [[1, 6], [4, 7], [5, 8]]


def test_a_thumbnail_too_small_to_read_does_not_join_two_pages():
    assert all(len(group) == 2 and 2 in group for group in find([page(3), page(8), saved_again(page(3), 0.1)]))


def test_many_pages_of_one_form_are_not_all_compared_in_full(monkeypatch):
    compared = []
    monkeypatch.setattr(copies, "is_copy", lambda *pair: compared.append(pair))
    find([page(total) for total in range(30)])
    assert len(compared) <= 30 * copies.TRIED


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 16))
def test_cutting_the_search_into_groups_loses_no_copy(seed, group):
    rng = np.random.default_rng(seed)
    images = [blotches(rng) for _ in range(40)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copies, "GROUP", group)
        assert find(images + [saved_again(image, 0.9) for image in images]) == [[n, n + 40] for n in range(40)]
