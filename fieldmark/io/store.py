"""The feature store: what a frozen model computed, kept by content so that it is computed once.

A store is a folder of immutable safetensors shards, each written atomically under the checksum of its bytes and read
through a memory map. So ranks and runs can fill one store at once, without locks.
"""

import logging
import os
import shutil
import threading
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, digest, write_json

log = logging.getLogger(__name__)

FORMAT = 1

_indexing = threading.RLock()  # one for all stores, so that a store can be pickled


def cache_root() -> Path:
    """FIELDMARK_CACHE, or the system's place for caches. On any system, a cache that is in ~/.cache stays in use."""
    if named := os.environ.get("FIELDMARK_CACHE"):
        return Path(named).expanduser()
    unix = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fieldmark").expanduser()
    return unix if unix.is_dir() else platformdirs.user_cache_path("fieldmark", appauthor=False)


class FeatureStore:
    """Named arrays for each key (a `digest` of content), under the `settings` of the model that computed them."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = dict(settings)
        self.folder = cache_root() / f"v{FORMAT}" / digest(self.settings)
        self._index: dict[str, tuple[Path, int]] = {}
        self._verified: set[Path] = set()
        for path in sorted(self.folder.glob("*.safetensors")):
            try:
                with safe_open(path, "np") as shard:
                    self._add(path, [key.tobytes().hex() for key in shard.get_tensor("keys")])
            except (SafetensorError, FileNotFoundError):
                self._discard(path)

    def missing(self, keys: Sequence[str]) -> set[str]:
        """The keys that are not stored. Those in a damaged shard are among them."""
        with _indexing:
            shards = {self._index[key][0] for key in keys if key in self._index}
            for path in shards - self._verified:
                if path.exists() and path.stem.endswith(_checksum(path.read_bytes())):
                    self._verified.add(path)
                else:
                    self._discard(path)
            return {key for key in keys if key not in self._index}

    def check_space(self, entries: int, entry_bytes: int) -> None:
        """Say how much a fill will take, and refuse one that cannot fit."""
        self.folder.mkdir(parents=True, exist_ok=True)
        needed, free = entries * entry_bytes, shutil.disk_usage(self.folder).free
        if needed > free:
            raise InputError(
                f"The feature cache needs {needed / 1e6:,.0f} MB, but {cache_root()} has {free / 1e6:,.0f} MB free. "
                "Make room, or set FIELDMARK_CACHE to another disk."
            )
        log.info(f"Encoding {entries:,} new entries into the feature cache ({needed / 1e6:,.1f} MB).")

    def write(self, keys: Sequence[str], arrays: Mapping[str, np.ndarray]) -> None:
        """Add one shard, with a row of each array for each key."""
        packed = np.frombuffer(bytes.fromhex("".join(keys)), np.uint8).reshape(len(keys), -1)
        data = save({"keys": packed} | {name: np.ascontiguousarray(array) for name, array in arrays.items()})
        path = self.folder / f"{digest(list(keys))}-{_checksum(data)}.safetensors"
        write_json(self.folder / "settings.json", self.settings)
        with atomic(path) as scratch:
            scratch.write_bytes(data)
        self._add(path, keys)
        self._verified.add(path)

    def read(self, keys: Sequence[str], name: str) -> np.ndarray:
        """The array `name` of each key, stacked in the keys' order. None of them may be `missing`."""
        wanted = defaultdict(list)
        for position, key in enumerate(keys):
            path, row = self._index[key]
            wanted[path].append((position, row))
        result = np.empty(0)
        for path, places in wanted.items():
            with safe_open(path, "np") as shard:
                array = shard.get_tensor(name)
            if not len(result):
                result = np.empty((len(keys), *array.shape[1:]), array.dtype)
            positions, rows = np.array(places).T
            result[positions] = array[rows]
        return result

    def row(self, key: str) -> dict[str, np.ndarray]:
        """Every array of one key, without reading the rest of its shard."""
        path, row = self._index[key]
        with safe_open(path, "np") as shard:
            return {name: shard.get_slice(name)[row] for name in shard.keys() if name != "keys"}  # noqa: SIM118

    def _add(self, path: Path, keys: Sequence[str]) -> None:
        with _indexing:
            self._index.update((key, (path, row)) for row, key in enumerate(keys))

    def _discard(self, path: Path) -> None:
        log.warning(f"The cache entry {path} is damaged; its rows will be encoded again.")
        path.unlink(missing_ok=True)
        self._index = {key: place for key, place in self._index.items() if place[0] != path}


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
