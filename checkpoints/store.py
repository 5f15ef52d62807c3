"""A checkpoint that is replaced again and again, and is whole at every moment.

Each save is a numbered folder, which appears by a rename once all that it needs is on disk. The
save before it is kept. Chunks are files that successive saves share, so each is written once.
"""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from checkpoints.files import (
    CheckpointError,
    DamagedError,
    read_document,
    sync_folder,
    write_document,
    write_file,
)

Arrays = dict[str, dict[str, np.ndarray]]
"""Named groups of named arrays."""

_MANIFEST, _ARRAYS, _CHUNKS = "manifest.json", "arrays.safetensors", "chunks"


@dataclass(frozen=True)
class Checkpoint:
    """One save, verified."""

    facts: dict[str, Any]
    arrays: Arrays
    damage: str | None
    """What is wrong with a later save, if this one was loaded in its place."""


class CheckpointStore:
    """The saves in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._good: Path | None = None  # the last save that this object loaded or wrote

    def exists(self) -> bool:
        return bool(self._saves())

    def write_chunk(self, arrays: Arrays) -> str:
        """Stores arrays under their checksum, the name by which `save` and `read_chunk` go."""
        content = _encode(arrays)
        name = _checksum(content)
        (self.folder / _CHUNKS).mkdir(parents=True, exist_ok=True)
        write_file(self._chunk(name), content)
        return name

    def read_chunk(self, name: str) -> Arrays:
        return _decode(_verified(self._chunk(name), name))

    def save(self, facts: dict[str, Any], arrays: Arrays, chunks: Iterable[str] = ()) -> None:
        """Adds a save, then removes all but it and the good one before it."""
        content = _encode(arrays)
        manifest = {"arrays": _checksum(content), "chunks": list(chunks), "facts": facts}
        saves = self._saves()
        folder = self.folder / f"{int(saves[0].name) + 1 if saves else 1:06d}"
        partial = self.folder / ".partial"
        try:
            partial.mkdir(parents=True, exist_ok=True)
            write_file(partial / _ARRAYS, content)
            write_document(partial / _MANIFEST, {"checksum": _fingerprint(manifest), **manifest})
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        sync_folder(self.folder)
        self._keep_only([folder, *([self._good] if self._good else saves[:1])])
        self._good = folder

    def load(self) -> Checkpoint:
        """The newest save that is whole."""
        damage = None
        for folder in self._saves():
            try:
                manifest = _manifest(folder)
                arrays = _decode(_verified(folder / _ARRAYS, manifest["arrays"]))
                for name in manifest["chunks"]:
                    _verified(self._chunk(name), name)
            except DamagedError as error:
                damage = damage or str(error)
            else:
                self._good = folder
                return Checkpoint(manifest["facts"], arrays, damage)
        if damage:
            raise DamagedError(f"{damage}, and no earlier save in {self.folder} is whole")
        raise CheckpointError(f"{self.folder.parent} has no `{self.folder.name}` checkpoint")

    def _keep_only(self, kept: list[Path]) -> None:
        needed: set[str] = set()
        for folder in self._saves():
            if folder in kept:
                with contextlib.suppress(DamagedError):
                    needed.update(_manifest(folder)["chunks"])
            else:
                shutil.rmtree(folder, ignore_errors=True)
        for path in self.folder.glob(f"{_CHUNKS}/*"):
            if path.suffix in (".safetensors", ".partial") and path.stem not in needed:
                path.unlink()

    def _saves(self) -> list[Path]:
        """Newest first."""
        folders = (path for path in self.folder.glob("*") if path.name.isdecimal())
        return sorted(folders, key=lambda path: int(path.name), reverse=True)

    def _chunk(self, name: str) -> Path:
        return self.folder / _CHUNKS / f"{name}.safetensors"


def _manifest(folder: Path) -> dict[str, Any]:
    manifest = read_document(folder / _MANIFEST)
    if manifest.pop("checksum", None) != _fingerprint(manifest):
        raise DamagedError(f"{folder / _MANIFEST} is damaged (its checksum differs)")
    return manifest


def _verified(path: Path, checksum: str) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise DamagedError(f"{path} is missing") from None
    if _checksum(content) != checksum:
        raise DamagedError(f"{path} is damaged (its checksum differs)")
    return content


def _encode(arrays: Arrays) -> bytes:
    flat = {
        f"{group}/{name}": np.asarray(array, order="C")
        for group, members in arrays.items()
        for name, array in members.items()
    }
    for name, array in flat.items():
        if not np.isfinite(array).all():
            raise FloatingPointError(f"{name} holds values that are not finite")
    return safetensors.numpy.save(flat)


def _decode(content: bytes) -> Arrays:
    arrays: Arrays = {}
    for key, array in sorted(safetensors.numpy.load(content).items()):
        group, _, name = key.rpartition("/")
        arrays.setdefault(group, {})[name] = array
    return arrays


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _fingerprint(manifest: Mapping[str, Any]) -> str:
    """A checksum of the values, so that a change of line endings is not damage."""
    return _checksum(json.dumps(manifest, sort_keys=True).encode())
