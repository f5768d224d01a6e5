"""A file's bytes, whether or not it is compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from datamodules.io.errors import InputError, first_line

MAX_UNPACKED_BYTES = 2 * 10**9
SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP = b"PK\x03\x04"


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
                if content.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 10**9} GB. Split it.")
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be unpacked: {first_line(error).rstrip('.')}.") from None
    return content.getvalue()


def content_suffix(path: Path) -> str:
    """`.csv` for both `a.csv` and `a.CSV.gz`."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in SUFFIXES else suffix


def _open_zip(file: io.BytesIO) -> Any:
    archive = zipfile.ZipFile(file)
    if "[Content_Types].xml" in archive.namelist():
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
