"""The one style of progress bar."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


def progress(what: str, total: float | None, unit: str, **options: Any) -> "tqdm[Any]":
    """A bar on stderr. It appears after a second, and in a log file is redrawn only every ten."""
    from tqdm import tqdm

    pause = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=what, total=total, unit=unit, delay=1, mininterval=pause, dynamic_ncols=True, **options)
