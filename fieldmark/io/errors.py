"""The exception that means "the user can mend this", and help in wording it."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """A bad file, setting or argument. The command line prints it without a traceback."""


class PhotoError(InputError):
    """One photo cannot be read. Work on the others can go on."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or all of them when none is near."""
    names = sorted(valid)
    if near := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names[:20])}{', …' if len(names) > 20 else ''}." if names else ""


def first_line(error: BaseException) -> str:
    """A library's complaint, cut to fit in a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
