"""Arrays in files that hold no code. It needs only NumPy."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from fieldmark.io.errors import InputError, first_line
from fieldmark.io.files import atomic, existing

Arrays = Mapping[str, np.ndarray]


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return load_file(existing(path))
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {first_line(error)}.") from None


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Those whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
