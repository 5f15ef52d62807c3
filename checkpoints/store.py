"""A checkpoint that is replaced again and again, and is whole at every moment.

Each save is a numbered folder, which appears by a rename once all that it needs is on disk. The
save before it is kept. Chunks are files that successive saves share, so each is written once.
"""

import contextlib
import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from brigade_errors import DivergedError
from checkpoints import files
from checkpoints.files import CheckpointError, DamagedError
from checkpoints.migrations import Arrays, migrate_checkpoint

_MANIFEST, _ARRAYS, _CHUNKS = "manifest.json", "arrays.safetensors", "chunks"
_CHUNK_FILE = re.compile(r"\.?([0-9a-f]{32})\.safetensors(\.partial)?")


@dataclass(frozen=True)
class Checkpoint:
    """One save, verified, and in today's format."""

    facts: dict[str, Any]
    arrays: Arrays
    folder: Path
    run: Path
    """The folder of the run that it belongs to."""
    damage: str | None
    """What is wrong with a later save, if this one was loaded in its place."""


class CheckpointStore:
    """The saves in one folder."""

    def __init__(self, folder: Path, run: Path | None = None) -> None:
        self.folder, self._run = folder, run or folder.parent
        self._good: Path | None = None  # the last save that this object loaded or wrote

    def exists(self) -> bool:
        return bool(self.files())

    def write_chunk(self, arrays: Arrays) -> str:
        """Stores arrays under their checksum, the name by which `save` and `read_chunk` go."""
        content = _encode(arrays)
        name = _checksum(content)
        (self.folder / _CHUNKS).mkdir(parents=True, exist_ok=True)
        files.write_file(self._chunk(name), content)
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
            files.write_file(partial / _ARRAYS, content)
            signed = {"checksum": _fingerprint(manifest), **manifest}
            files.write_document(partial / _MANIFEST, signed)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        files.sync_folder(self.folder)
        self._keep_only([folder, *([self._good] if self._good else saves[:1])])
        self._good = folder

    def load(self, *, chunks: bool = True) -> Checkpoint:
        """The newest save that is whole. Without `chunks`, its chunks need not be."""
        damage = None
        for folder in self._saves():
            try:
                version, manifest = _manifest(folder)
                arrays = _decode(_verified(folder / _ARRAYS, manifest["arrays"]))
                for name in manifest["chunks"] if chunks else ():
                    _verified(self._chunk(name), name)
            except DamagedError as error:
                damage = damage or str(error)
            else:
                self._good = folder
                facts, arrays = migrate_checkpoint(version, manifest["facts"], arrays)
                return Checkpoint(facts, arrays, folder, self._run, damage)
        if damage:
            raise DamagedError(f"{damage}, and no earlier save in {self.folder} is whole")
        raise CheckpointError(f"{self.folder.parent} has no `{self.folder.name}` checkpoint")

    def is_whole(self) -> bool:
        """Whether some save's weights can be loaded."""
        try:
            self.load(chunks=False)
        except CheckpointError:
            return False
        return True

    def files(self) -> list[Path]:
        """The files of its saves, oldest first, without any that a user has put among them."""
        paths = (save / name for save in self._saves()[::-1] for name in (_ARRAYS, _MANIFEST))
        return [path for path in paths if path.is_file()]

    def clear(self) -> None:
        """Removes every save."""
        self._keep_only([])

    def _keep_only(self, kept: list[Path]) -> None:
        """Removes the other saves and their chunks. Files that are not ours stay."""
        needed: set[str] = set()
        for folder in self._saves():
            if folder in kept:
                with contextlib.suppress(DamagedError):
                    needed.update(_manifest(folder)[1]["chunks"])
            else:
                for name in (_MANIFEST, _ARRAYS):
                    (folder / name).unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    folder.rmdir()
        for path in self.folder.glob(f"{_CHUNKS}/*"):
            if (ours := _CHUNK_FILE.fullmatch(path.name)) and ours[1] not in needed:
                path.unlink()

    def _saves(self) -> list[Path]:
        """Newest first."""
        numbered = (path for path in self.folder.glob("*") if re.fullmatch(r"\d{6}", path.name))
        folders = (path for path in numbered if path.is_dir())
        return sorted(folders, key=lambda path: int(path.name), reverse=True)

    def _chunk(self, name: str) -> Path:
        return self.folder / _CHUNKS / f"{name}.safetensors"


def _manifest(folder: Path) -> tuple[int, dict[str, Any]]:
    version, manifest = files.read_versioned(folder / _MANIFEST)
    if manifest.pop("checksum", None) != _fingerprint(manifest):
        raise DamagedError(f"{folder / _MANIFEST} is damaged (its checksum differs)")
    return version, manifest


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
            raise DivergedError(f"{name} holds values that are not finite")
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
