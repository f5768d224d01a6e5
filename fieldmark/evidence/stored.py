"""The saved form of any task's evidence: model.json, and one file with the rows and every array.

The rows and their vectors share a file so that forgetting can replace both in one step.
"""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fieldmark.evidence.core import Rows
from fieldmark.evidence.rows import R, Record
from fieldmark.io.arrays import Arrays, read_arrays, write_arrays
from fieldmark.io.errors import InputError
from fieldmark.io.saved import SavedModel, write_settings

EVIDENCE = "evidence.safetensors"
TUNED = "weights.safetensors"  # beside it, if the model has fine-tuned encoders
CHECKSUM = "checksum"  # among the arrays, of all the others
TRAIN = "train"  # the split that is the evidence


@dataclass(frozen=True)
class Stored:
    """A model as plain data. For each split of `rows`, `arrays` has its vectors under `vectors.<split>`."""

    settings: dict[str, Any]
    rows: Mapping[str, list[Record]]
    arrays: Arrays

    @classmethod
    def read(cls, saved: SavedModel) -> "Stored":
        arrays = read_arrays(saved.folder / EVIDENCE)
        if (recorded := arrays.pop(CHECKSUM, None)) is not None and recorded != _checksum(arrays):
            raise InputError(f"{saved.folder / EVIDENCE} is damaged: it is not as it was written. Restore it.")
        try:
            return cls(saved.settings, json.loads(arrays.pop("rows").tobytes()), arrays)
        except (KeyError, ValueError):
            raise InputError(f"{saved.folder / EVIDENCE} is damaged: its rows cannot be read.") from None

    def write(self, folder: Path) -> None:
        rows = json.dumps(self.rows, ensure_ascii=False).encode()
        write_settings(folder, self.settings["kind"], self.settings)
        arrays = {**self.arrays, "rows": np.frombuffer(rows, np.uint8)}
        write_arrays(folder / EVIDENCE, arrays | {CHECKSUM: np.array(_checksum(arrays))})

    def splits(self, kind: type[R]) -> dict[str, Rows[R]]:
        splits = {}
        for name, saved in self.rows.items():
            vectors = self.arrays[f"vectors.{name}"]
            if len(saved) != len(vectors):
                raise InputError(
                    f"The model is damaged: it has {len(saved):,} {name} rows and {len(vectors):,} vectors."
                )
            splits[name] = Rows([kind.from_saved(row) for row in saved], vectors)
        return splits


def _checksum(arrays: Arrays) -> int:
    value = 0
    for name in sorted(arrays):
        value = zlib.crc32(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data, value)
    return value
