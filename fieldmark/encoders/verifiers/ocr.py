"""Reading the writing in a photo, by RapidOCR. Its weights come with the package, and it runs on the CPU."""

import threading
from functools import cache
from typing import Any, NamedTuple

from PIL import Image

from fieldmark.encoders.network import default_threads, import_runtime

LONGEST_RATIO = 4  # a longer photo is padded. The detector enlarges the short side to 736 pixels, whatever that costs

_lock = threading.Lock()  # the engine keeps a call's options as its own state


class Line(NamedTuple):
    text: str
    box: list[float]  # in fractions of the photo


def read_writing(image: Image.Image) -> list[Line]:
    least = max(image.size) // LONGEST_RATIO
    padded = image.crop((0, 0, max(image.width, least), max(image.height, least)))
    with _lock:
        found = _engine()(padded)
    texts = getattr(found, "txts", None) or ()
    corners = [(box / image.size).clip(0, 1) for box in found.boxes] if texts else []
    return [Line(text, [*box.min(0).tolist(), *box.max(0).tolist()]) for text, box in zip(texts, corners, strict=True)]


@cache
def _engine() -> Any:
    import_runtime()

    from rapidocr import RapidOCR

    threads = {"EngineConfig.onnxruntime.intra_op_num_threads": default_threads()}
    return RapidOCR(params={"Global.log_level": "critical", **threads})
