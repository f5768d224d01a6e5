"""A file's text, however it was compressed or encoded."""

import bz2
import gzip
import io
import logging
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from fieldmark.io.errors import InputError, first_line
from fieldmark.io.tables.limits import MAX_LINES, check_at_most, check_unpacked

log = logging.getLogger(__name__)

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP = b"PK\x03\x04"
CONTENT_TYPES = "[Content_Types].xml"  # what makes a zip a workbook

ENCODING_VARIABLE = "FIELDMARK_ENCODING"
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What Excel and Notepad save, and two from Unix. Among all that it knows, chardet takes short files for DOS or EBCDIC.
CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "mac-roman"),
    *("cp874", "cp932", "cp949", "gb18030", "big5", "koi8-r", "euc_jis_2004"),
)


def unpacked(path: Path) -> bytes:
    """Compression is known by the first bytes, not by the name. A workbook is a zip too, and is left whole."""
    data = path.read_bytes()
    opener = next((opener for magic, opener in OPENERS.items() if data.startswith(magic)), None)
    if opener is None:
        return data
    content = io.BytesIO()
    try:
        with opener(io.BytesIO(data)) as stream:
            while chunk := stream.read(1 << 24):
                content.write(chunk)
                check_unpacked(path, content.tell(), len(data))
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be unpacked: {first_line(error).rstrip('.')}.") from None
    return content.getvalue()


def content_suffix(path: Path) -> str:
    """`.csv` for both `a.csv` and `a.CSV.gz`."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


def _open_zip(file: io.BytesIO) -> Any:
    archive = zipfile.ZipFile(file)
    if CONTENT_TYPES in archive.namelist():
        file.seek(0)
        return file
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]  # macOS adds hidden files
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files, and is neither one table nor an .xlsx workbook")
    return archive.open(names[0])


def _open_zstandard(file: io.BytesIO) -> Any:
    import pyarrow

    return pyarrow.input_stream(file, compression="zstd")


OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _open_zstandard,
    ZIP: _open_zip,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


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
    if text.count("\0") > 1 + len(text) // 20:  # pasted text may bring a few
        raise InputError(f"{source} is not a text file.")
    text = with_plain_line_ends(text.lstrip("\ufeff"))
    check_at_most(source, text.count("\n"), MAX_LINES, "lines")
    return text


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def find_encoding(data: bytes, source: str) -> str:
    """Unicode is detected. The encoding that the user named applies only to other files, in place of a guess."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=UNICODE + CODE_PAGES, compat_names=False)
    encoding = found["encoding"]
    if encoding in UNICODE:
        return encoding
    if named := named_encoding():
        return known_encoding(named)
    if encoding:
        log.warning(
            f"{source} is not Unicode, and is read as {encoding}. "
            f"If its letters come out wrong, name the right encoding with --encoding or {ENCODING_VARIABLE}."
        )
    return encoding or "utf-8"


def named_encoding() -> str | None:
    return os.environ.get(ENCODING_VARIABLE) or None


@contextmanager
def reading_as(encoding: str | None) -> Iterator[None]:
    """The encoding travels in the environment, which also takes it to other ranks and to a sweep's points."""
    before = os.environ.get(ENCODING_VARIABLE, "")
    if encoding:
        os.environ[ENCODING_VARIABLE] = known_encoding(encoding)
    try:
        yield
    finally:
        os.environ[ENCODING_VARIABLE] = before


def known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"Unknown encoding '{name}'. Give one such as cp1250, mac-roman or shift-jis.") from None
    return name
