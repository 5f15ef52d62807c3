import errno
import json
import os
import shutil

import numpy as np
import pytest

from checkpoints.files import CheckpointError, DamagedError
from checkpoints.store import CheckpointStore


def save(store, number, shared=()):
    chunk = store.write_chunk({"rows": {"x": np.full(3, number)}})
    store.save({"number": number}, {"a/b": {"w": np.full(2, number)}}, [*shared, chunk])
    return chunk


@pytest.fixture
def store(tmp_path):
    store = CheckpointStore(tmp_path / "latest")
    for number in (1, 2, 3):
        save(store, number)
    return CheckpointStore(store.folder)


def test_it_loads_the_newest_and_keeps_only_the_one_before(store):
    loaded = store.load()
    assert (loaded.facts, loaded.damage) == ({"number": 3}, None)
    assert loaded.arrays["a/b"]["w"].tolist() == [3, 3]
    assert sorted(path.name for path in store.folder.iterdir()) == ["000002", "000003", "chunks"]
    assert len(list(store.folder.glob("chunks/*"))) == 2


def test_a_crash_at_any_point_of_a_save_leaves_a_whole_checkpoint(store, tmp_path, monkeypatch):
    """Copies the folder as a killed process would leave it, around each step that changes it."""
    copies = []

    def watched(function):
        def call(*arguments, **options):
            copies.append(shutil.copytree(store.folder, tmp_path / f"crash{len(copies)}"))
            return function(*arguments, **options)

        return call

    store.load()
    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        save(store, 4)
    numbers = []
    for crashed in map(CheckpointStore, copies):
        loaded = crashed.load()
        assert loaded.damage is None
        numbers.append(loaded.facts["number"])
        save(crashed, 5)
        assert crashed.load().facts["number"] == 5
    assert numbers == sorted(numbers)
    assert set(numbers) == {3, 4}


def test_a_full_disk_costs_no_earlier_save(store, monkeypatch, contents):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(store.folder)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        store.save({}, {"a": {"w": np.zeros(2)}})
    assert contents(store.folder) == before


@pytest.mark.parametrize("name", ["manifest.json", "arrays.safetensors"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:20]),
        lambda path: path.write_bytes(
            path.read_bytes().replace(b"\x03", b"\x07").replace(b'"number": 3', b'"number": 7')
        ),
    ],
)
def test_damage_falls_back_to_the_save_before_which_is_then_kept(store, name, damage):
    damage(store.folder / "000003" / name)
    loaded = store.load()
    assert loaded.facts["number"] == 2
    assert name in loaded.damage
    save(store, 4)
    assert sorted(path.name for path in store.folder.glob("0*")) == ["000002", "000004"]


def test_damage_to_every_save_is_an_error(store):
    for chunk in store.folder.glob("chunks/*"):
        chunk.write_bytes(b"")
    with pytest.raises(DamagedError, match="no earlier save"):
        store.load()


def test_a_newer_format_is_refused_not_skipped(store):
    path = store.folder / "000003/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(CheckpointError, match="newer format"):
        store.load()


def test_windows_line_endings_are_not_damage(store):
    path = store.folder / "000003/manifest.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert store.load().damage is None


def test_non_finite_arrays_are_never_written(store, contents):
    before = contents(store.folder)
    with pytest.raises(FloatingPointError, match="a/w"):
        store.save({}, {"a": {"w": np.array([np.nan])}})
    assert contents(store.folder) == before
