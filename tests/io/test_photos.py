import io
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fieldmark.io import photos
from fieldmark.io.errors import PhotoError
from fieldmark.io.photos import photo_key, photo_size, read_photo

GREYS = np.zeros((40, 60), np.uint8) + np.uint8(200)
GREYS[:20, :20] = 40  # a dark corner at the top left
UPRIGHT = Image.fromarray(GREYS)


def assert_upright(source):
    photo = read_photo(source)
    assert (photo.size, photo.image.mode) == ((60, 40), "RGB")
    assert np.abs(np.asarray(photo.image, float) - GREYS[..., None]).mean() < 3


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "L"),
        ("a.png", "P"),
        ("a.png", "LA"),
        ("é à.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.webp", "RGBA"),
        ("a.gif", "P"),
    ],
)
def test_every_mode_reads_as_the_same_photo(name, mode):
    UPRIGHT.convert(mode).save(name, quality=95)
    assert_upright(name)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_16_bits_are_scaled_and_not_clipped(name):
    Image.fromarray(GREYS.astype(np.uint16) * 257).save(name)
    assert_upright(name)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270"), (2, "FLIP_LEFT_RIGHT")]
)
def test_exif_rotation(name, orientation, stored):
    exif = Image.Exif()
    exif[photos.ORIENTATION] = orientation
    UPRIGHT.transpose(Image.Transpose[stored]).save(name, exif=exif, **{} if name == "a.tif" else {"quality": 95})
    assert_upright(name)
    assert_upright(Image.open(io.BytesIO(Path(name).read_bytes())))
    assert photo_size(Path(name)) == (60, 40)


def test_what_is_transparent_is_white():
    assert read_photo(Image.new("RGBA", (1, 1), (0, 0, 0, 0))).image.getpixel((0, 0)) == (255, 255, 255)


def test_boxes_of_a_large_photo_are_in_its_own_pixels():
    Image.new("L", (8660, 5774)).save("large.jpg")
    photo = read_photo("large.jpg")
    assert max(photo.image.size) == photos.WORKING_SIDE
    assert photo.pixels([0, 0.5, 1, 1]) == [0, 2887, 8660, 5774]


def test_what_cannot_be_read_says_why(monkeypatch):
    Image.effect_noise((300, 300), 50).save("whole.jpg")
    Path("cut.jpg").write_bytes(Path("whole.jpg").read_bytes()[:2000])
    Path("text.jpg").write_text("not a photo")
    for name, cause in {
        "cut.jpg": "truncated",
        "text.jpg": "not a photo",
        "whol.jpg": "Did you mean",
        ".": "folder",
    }.items():
        with pytest.raises(PhotoError, match=cause):
            read_photo(name)
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(PhotoError, match="megapixels"):
        read_photo("whole.jpg")


def test_a_key_follows_the_content():
    UPRIGHT.save("a.png")
    UPRIGHT.save("b.png")
    assert photo_key(Path("a.png")) == photo_key(Path("b.png"))
    UPRIGHT.resize((9, 9)).save("b.png")
    assert photo_key(Path("a.png")) != photo_key(Path("b.png"))


def exif_with(tag, kind, count, value):
    """A block that says "turn me" (orientation 6), and has one more tag, whose type may be the wrong one for it."""
    entries = sorted([(photos.ORIENTATION, 3, 1, b"\6\0\0\0"), (tag, kind, count, value)])
    return b"Exif\0\0II*\0\x08\0\0\0\2\0" + b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize(
    "entry",
    [(0x011A, 2, 3, b"72\0\0"), (0x0128, 4, 1, b"\0\0\7\0"), (0x8769, 2, 4, b"text"), (0x8825, 4, 1, b"\xff" * 4)],
    ids=["resolution as text", "unit as a long", "a pointer as text", "a pointer to nowhere"],
)
def test_a_mistyped_exif_tag_does_not_matter(name, entry):
    UPRIGHT.transpose(Image.Transpose.ROTATE_90).save(name, exif=exif_with(*entry), quality=95)
    assert_upright(name)
    assert_upright(read_photo(name).image)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"]), st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_photo_raises_nothing_but_photo_error(format, at, damage):
    exif = Image.Exif()
    exif[photos.ORIENTATION] = 6
    UPRIGHT.save(buffer := io.BytesIO(), format, exif=exif)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch, suppress(PhotoError):
        patch.setattr(photos, "MAX_PIXELS", 10**6)
        path = Path(folder, "photo")
        path.write_bytes(buffer.getvalue()[:at] + damage + buffer.getvalue()[at + len(damage) :])
        assert read_photo(path).image.mode == "RGB"


@pytest.mark.parametrize("array", [GREYS, GREYS[..., None], np.dstack([GREYS] * 3) / 255])
def test_an_array_is_a_photo(array):
    assert_upright(array)


@pytest.mark.parametrize("source", [None, b"bytes", np.zeros((3, 40, 60), np.uint8), GREYS * 1.0, GREYS[:0]])
def test_what_is_no_photo_is_refused(source):
    with pytest.raises(PhotoError, match=r"no photo|not a photo|A photo is"):
        read_photo(source)
