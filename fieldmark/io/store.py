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
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fieldmark.io.arrays import Arrays
from fieldmark.io.errors import InputError
from fieldmark.io.files import atomic, digest, write_json
from fieldmark.io.progress import progress

log = logging.getLogger(__name__)

FORMAT = 2
SKIPPED = "skipped"  # see `FeatureStore.fill`

Item = TypeVar("Item")
Key = Callable[[Item], str]  # a `digest` of the item's content
Compute = Callable[[list[Item]], Arrays]  # named arrays, with a row for each item

_indexing = threading.RLock()  # one for all stores, so that a store can be pickled


def cache_root() -> Path:
    """FIELDMARK_CACHE, or the system's place for caches."""
    if named := os.environ.get("FIELDMARK_CACHE"):
        return Path(named).expanduser()
    import platformdirs  # which a server of exports does not have

    return platformdirs.user_cache_path("fieldmark", appauthor=False)


class FeatureStore:
    """Named arrays for each item that a frozen model has seen.

    Args:
        settings: All that the arrays depend on besides the item, as JSON. Other settings have another folder.
        unit: What the progress bar calls an item.
        shard: The most items that are computed at once, and so the most work that a crash can lose.
        order: A sort key for the missing items, to bring those of like length into one shard.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        unit: str = "item",
        shard: int = 256,
        order: Callable[[Any], Any] | None = None,
    ) -> None:
        self.settings, self.unit, self.shard, self.order = dict(settings), unit, shard, order
        self.folder = cache_root() / f"v{FORMAT}" / digest(self.settings)
        self._index: dict[str, tuple[Path, int]] = {}
        self._verified: set[Path] = set()
        for path in sorted(self.folder.glob("*.safetensors")):
            try:
                with safe_open(path, "np") as file:
                    self._add(path, [key.tobytes().hex() for key in file.get_tensor("keys")])
            except (SafetensorError, FileNotFoundError):
                self._discard(path)

    def map(self, items: Iterable[Item], key: Key[Item], compute: Compute[Item], *, announce: bool = False) -> Arrays:
        """The items' arrays, stacked in their order. Only the items that the store lacks are computed.

        A skipped item has no row. With no rows, any name gives an empty array. Work of more than one shard is
        logged with its size, and with `announce` any work is.
        """
        return self._read(self.fill(items, key, compute, announce=announce))

    def fill(
        self, items: Iterable[Item], key: Key[Item], compute: Compute[Item], *, announce: bool = False
    ) -> list[str]:
        """`map` without reading, as when ranks share out the work. Returns the keys of the items that are stored.

        `compute` may skip some items, such as unreadable photos, and mark them in a boolean array named `SKIPPED`.
        """
        keyed = [(key(item), item) for item in items]
        missing = list(self._missing(dict(keyed)).items())
        if order := self.order:
            missing.sort(key=lambda entry: order(entry[1]))
        if missing:
            self._compute(missing, compute, quiet=not announce and len(missing) <= self.shard)
        return [name for name, _ in keyed if name in self._index]

    def missing(self, items: Iterable[Item], key: Key[Item]) -> list[Item]:
        """One item for each key that is not stored. Those in a damaged shard are among them."""
        return list(self._missing({key(item): item for item in items}).values())

    def check_space(self, count: int, sample: Arrays, *, quiet: bool = False) -> None:
        """Refuse `count` more items if they cannot fit, and say how much they take. `sample` has some items' arrays."""
        self.folder.mkdir(parents=True, exist_ok=True)
        needed = count * sum(array[:1].nbytes for array in sample.values())
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f"The feature cache needs {needed / 1e6:,.0f} MB, but {cache_root()} has {free / 1e6:,.0f} MB free. "
                "Make room, or set FIELDMARK_CACHE to another disk."
            )
        if not quiet:
            log.info(f"Encoding {count:,} new entries into the feature cache ({needed / 1e6:,.1f} MB).")

    def _missing(self, keyed: Mapping[str, Item]) -> dict[str, Item]:
        with _indexing:
            shards = {self._index[key][0] for key in keyed if key in self._index}
            for path in shards - self._verified:
                if path.exists() and path.stem.endswith(_checksum(path.read_bytes())):
                    self._verified.add(path)
                else:
                    self._discard(path)
            return {key: item for key, item in keyed.items() if key not in self._index}

    def _compute(self, missing: Sequence[tuple[str, Item]], compute: Compute[Item], *, quiet: bool) -> None:
        """The first shard gives an item's size, for the check of the disk's space."""
        has_space = False
        with progress(f"encoding {self.unit}s", len(missing), self.unit, disable=quiet) as bar:
            for start in range(0, len(missing), self.shard):
                shard = missing[start : start + self.shard]
                arrays = dict(compute([item for _, item in shard]))
                skipped = arrays.pop(SKIPPED, np.zeros(len(shard), bool))
                if keys := [key for (key, _), skip in zip(shard, skipped, strict=True) if not skip]:
                    if not has_space:
                        self.check_space(len(missing) - start, arrays, quiet=quiet)
                        has_space = True
                    self._write(keys, arrays)
                bar.update(len(shard))

    def _write(self, keys: Sequence[str], arrays: Arrays) -> None:
        packed = np.frombuffer(bytes.fromhex("".join(keys)), np.uint8).reshape(len(keys), -1)
        data = save({"keys": packed} | {name: np.ascontiguousarray(array) for name, array in arrays.items()})
        path = self.folder / f"{digest(list(keys))}-{_checksum(data)}.safetensors"
        write_json(self.folder / "settings.json", self.settings)
        with atomic(path) as scratch:
            scratch.write_bytes(data)
        self._add(path, keys)
        self._verified.add(path)

    def _read(self, keys: Sequence[str]) -> Arrays:
        """Of each shard, only the rows from the first wanted one to the last are read."""
        wanted = defaultdict(list)
        for position, key in enumerate(keys):
            path, row = self._index[key]
            wanted[path].append((position, row))
        arrays: dict[str, np.ndarray] = {}
        for path, places in wanted.items():
            positions, rows = np.array(places).T
            first, last = int(rows.min()), int(rows.max())
            with safe_open(path, "np") as file:
                for name in sorted(set(file.keys()) - {"keys"}):
                    part = file.get_slice(name)[first : last + 1]
                    if name not in arrays:
                        arrays[name] = np.empty((len(keys), *part.shape[1:]), part.dtype)
                    arrays[name][positions] = part[rows - first]
        return arrays or defaultdict(lambda: np.empty(0))

    def _add(self, path: Path, keys: Sequence[str]) -> None:
        with _indexing:
            self._index.update((key, (path, row)) for row, key in enumerate(keys))

    def _discard(self, path: Path) -> None:
        log.warning(f"The cache entry {path} is damaged; its rows will be encoded again.")
        path.unlink(missing_ok=True)
        self._index = {key: place for key, place in self._index.items() if place[0] != path}


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"
