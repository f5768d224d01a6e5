"""Bytes to text, however an editor or a spreadsheet saved them."""

import codecs
import re
from pathlib import Path

from datamodules.io.errors import InputError

BOMS = {  # UTF-32 first: its little-endian mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
# Western text has lone accented letters. Runs of high bytes mean Cyrillic, Greek or CJK in a legacy code page.
NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|[\x80-\xff]{6}")


def read_text(path: Path) -> str:
    """The file's text with `\\n` line ends. Reads UTF-8, UTF-16, UTF-32 and Windows-1252."""
    data = path.read_bytes()
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: unknown or mixed text encoding. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not a text file.")
    return re.sub(r"\r\r\n|\r\n?", "\n", text.lstrip("\ufeff"))


def _encoding(data: bytes) -> str:
    for bom, encoding in BOMS.items():
        if data.startswith(bom):
            return encoding
    head = data[:200]
    if head.count(0) > len(head) // 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    try:
        data.decode("utf-8")
    except UnicodeDecodeError:
        if not UTF8_CHARACTER.search(data) and not NOT_WESTERN.search(data):
            return "cp1252"
    return "utf-8"
