"""Bytes to text, however an editor or a spreadsheet saved them."""

import logging
import os
import re
from pathlib import Path

from datamodules.io.errors import InputError
from datamodules.io.tables.compressed import unpacked

log = logging.getLogger(__name__)

ENCODING_VARIABLE = "FIELDMARK_ENCODING"
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What Excel and Notepad save. Left to choose among all that it knows, chardet takes short files for DOS or EBCDIC.
CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "mac-roman"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)


def read_text(path: Path) -> str:
    """The file's text, with `\\n` line ends."""
    return decode(unpacked(path), str(path))


def decode(data: bytes, source: str) -> str:
    """The text in `data`, with `\\n` line ends. `source` names it in messages."""
    encoding = find_encoding(data, source)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{source}, line {line}: this is not {encoding} text. Save it as UTF-8, or name its --encoding."
        ) from None
    if "\0" in text:
        raise InputError(f"{source} is not a text file.")
    return re.sub(r"\r\r\n|\r\n?", "\n", text.lstrip("\ufeff"))


def find_encoding(data: bytes, source: str) -> str:
    """An encoding that the user named replaces a guess only: one command may read UTF-8 files beside theirs."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=UNICODE + CODE_PAGES, compat_names=False)
    encoding = found["encoding"]
    if encoding in UNICODE:
        return encoding
    if named := os.environ.get(ENCODING_VARIABLE):
        return known_encoding(named)
    if encoding:
        log.warning(
            f"{source} is not Unicode, and is read as {encoding}. "
            f"If its letters come out wrong, name the right encoding with --encoding or {ENCODING_VARIABLE}."
        )
    return encoding or "utf-8"


def known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"Unknown encoding '{name}'. Give one such as cp1250, mac-roman or shift-jis.") from None
    return name
