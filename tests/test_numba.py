"""Compiled code is a cache, and nothing more."""

import runpy

import numba
import pytest

SOURCE = """
from brigade_numba import compiled

def scaled(x):
    return FACTOR * x

scaled = compiled(scaled, FACTOR)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a compiled function anew, and gives its result and whether the cache had it."""
    (tmp_path / "kernel.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run(factor=2):
        function = runpy.run_path(tmp_path / "kernel.py", {"FACTOR": factor}, __name__)["scaled"]
        return function(10), bool(function.stats.cache_hits)

    return run


def test_what_was_compiled_for_another_machine_is_not_used(load):
    assert [load(2), load(3), load(2)] == [(20, False), (30, False), (20, True)]


def zeroed(content):
    return content[:200] + bytes(100) + content[300:]


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbc", lambda _: b""), ("nbi", lambda _: b"\x80"), ("nbc", zeroed)]
)
def test_a_damaged_cache_is_made_again(load, tmp_path, suffix, damage):
    load()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [load(), load()] == [(20, False), (20, True)]


def test_no_folder_for_a_cache_is_needed(load, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # a file in its place stops even root
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert [load(), load()] == [(20, False), (20, False)]


def test_a_full_disk_costs_only_the_cache(load, monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "save", refuse)
    assert load() == (20, False)
