import shutil
from types import SimpleNamespace

import numpy as np
import platformdirs
import pytest
from platformdirs.macos import MacOS

from fieldmark.io.errors import InputError
from fieldmark.io.files import digest
from fieldmark.io.store import FeatureStore, cache_root

KEYS = [digest(i) for i in range(6)]
VALUES = np.arange(600, dtype="f4").reshape(6, 100)


@pytest.fixture
def store(monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDMARK_CACHE", str(tmp_path))
    first, second = FeatureStore({"model": "a"}), FeatureStore({"model": "a"})
    first.write(KEYS[:4], {"x": VALUES[:4]})
    second.write(KEYS[4:], {"x": VALUES[4:]})
    return FeatureStore({"model": "a"})


def test_two_writers_fill_one_store(store):
    assert store.missing([*KEYS, digest("new")]) == {digest("new")}
    assert (store.read([KEYS[i] for i in (5, 0, 5, 2)], "x") == VALUES[[5, 0, 5, 2]]).all()


def test_other_settings_share_nothing(store):
    assert FeatureStore({"model": "b"}).missing(KEYS) == set(KEYS)


@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data[:900] + b"!" + data[901:]])
def test_a_damaged_shard_counts_as_missing(store, damage):
    (shard,) = store.folder.glob(f"{digest(KEYS[:4])}*")
    shard.write_bytes(damage(shard.read_bytes()))
    assert FeatureStore({"model": "a"}).missing(KEYS) == set(KEYS[:4])


def test_a_fill_that_cannot_fit_is_refused(store, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e6))
    with pytest.raises(InputError, match=r"needs 5 MB.*2 MB free"):
        store.check_space(5, 10**6)


def test_the_cache_is_in_the_systems_place_unless_an_older_one_exists(monkeypatch, tmp_path):
    monkeypatch.delenv("FIELDMARK_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(platformdirs, "PlatformDirs", MacOS)
    assert cache_root() == tmp_path / "Library/Caches/fieldmark"
    (tmp_path / ".cache/fieldmark").mkdir(parents=True)
    assert cache_root() == tmp_path / ".cache/fieldmark"
