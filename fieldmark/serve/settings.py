"""What a server is started with, and its limits. docs/serve.md states them."""

from dataclasses import dataclass
from pathlib import Path

MEGABYTE = 2**20
BODY = MEGABYTE
PHOTO_BODY = 30 * MEGABYTE  # of a request that holds photos
BODIES_HELD = 120 * MEGABYTE  # of all requests together
UPLOAD_SECONDS = 60
PIXELS = 64_000_000
TEXT = 10_000  # characters of a question or a candidate answer
TEXTS = 100  # questions or candidates in a request
ALL_TEXT = 50_000  # characters of those together
TEXT_WITH_WORDS = 2_000  # the same under `words`, which encodes a text once for each of its words
LESSON_ROWS = 500
LESSON_PHOTOS = 32
WAIT_SECONDS = 3  # a question is refused if the work ahead of it would take longer


@dataclass(frozen=True)
class Settings:
    """`model` is absolute, and may be a link. `keep_days` is None without an inbox."""

    model: Path
    token: str
    host: str = "127.0.0.1"
    origins: tuple[str, ...] = ()
    keep_days: float | None = None
    device: str | None = None
    precision: str | None = None
    trust: bool = False
