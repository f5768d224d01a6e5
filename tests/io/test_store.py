import shutil
from types import SimpleNamespace

import numpy as np
import platformdirs
import pytest
from platformdirs.macos import MacOS

from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.store import SKIPPED, FeatureStore, cache_root

ITEMS = list(range(6))
VALUES = np.arange(600, dtype="f4").reshape(6, 100)


def compute(items):
    return {"x": VALUES[items]}


def never(items):
    raise AssertionError(f"{items} are in the store")


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path))


@pytest.fixture
def store():
    """As two ranks leave it, neither of which saw the other's shard."""
    first, second = FeatureStore({"model": "a"}), FeatureStore({"model": "a"})
    first.fill(ITEMS[:4], digest, compute)
    second.fill(ITEMS[4:], digest, compute)
    return FeatureStore({"model": "a"})


def test_two_writers_fill_one_store(store):
    assert (store.map([5, 1, 5, 3], digest, never)["x"] == VALUES[[5, 1, 5, 3]]).all()
    assert not len(store.map([], digest, never)["x"])


def test_other_settings_share_nothing(store):
    assert FeatureStore({"model": "b"}).missing(ITEMS, digest) == ITEMS


def test_a_crash_loses_one_shard_and_nothing_is_computed_twice():
    calls = []

    def crashing(items):
        calls.append(items)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return compute(items)

    items = [4, 0, 4, 3, 1, 2]
    with pytest.raises(KeyboardInterrupt):
        FeatureStore({}, shard=2, order=int).map(items, digest, crashing)
    assert (FeatureStore({}, shard=2, order=int).map(items, digest, crashing)["x"] == VALUES[items]).all()
    assert calls == [[0, 1], [2, 3], [2, 3], [4]]


def test_a_skipped_item_has_no_row_and_is_tried_again():
    def from_three(items):
        return compute([item for item in items if item >= 3]) | {SKIPPED: np.array(items) < 3}

    store = FeatureStore({}, shard=2)
    assert (store.map(ITEMS, digest, from_three)["x"] == VALUES[3:]).all()
    assert store.missing(ITEMS, digest) == ITEMS[:3]


@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data[:900] + b"!" + data[901:]])
def test_a_damaged_shard_is_computed_again(store, damage):
    shard = max(store.folder.glob("*.safetensors"), key=lambda path: path.stat().st_size)
    shard.write_bytes(damage(shard.read_bytes()))
    store = FeatureStore({"model": "a"})
    assert store.missing(ITEMS, digest) == ITEMS[:4]
    assert (store.map(ITEMS, digest, compute)["x"] == VALUES).all()


def test_a_fill_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e6))
    store = FeatureStore({}, shard=1)
    with pytest.raises(InputError, match=r"needs 6 MB.*2 MB free"):
        store.map(ITEMS, digest, lambda items: {"x": np.zeros((len(items), 10**6), np.uint8)})
    assert store.missing(ITEMS, digest) == ITEMS


def test_the_cache_is_in_the_systems_place(monkeypatch, tmp_path):
    monkeypatch.delenv("FIELDMARK_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(platformdirs, "PlatformDirs", MacOS)
    assert cache_root() == tmp_path / "Library/Caches/fieldmark"
