"""What counts as a caption. The API and the command line both ask here, before any model loads."""

from datamodules.io.errors import InputError

MAX_CHARACTERS = 10_000


def checked_caption(caption: object, limit: int = MAX_CHARACTERS) -> str:
    """The caption, if it is text of at most `limit` characters."""
    if not isinstance(caption, str):
        raise InputError(f"The caption must be text, not {'None' if caption is None else type(caption).__name__}.")
    if len(caption) > limit:
        raise InputError(f"The caption has more than {limit:,} characters. Split it.")
    if "\0" in caption or caption.encode(errors="replace").decode() != caption:
        raise InputError("The caption has bytes that are not text. Save it as UTF-8.")
    return caption
