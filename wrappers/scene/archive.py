"""A user's model with its meshes and textures, as one zip archive that a run can keep.

The archive holds the files as the user wrote them, so later MuJoCo releases read it too. MuJoCo is
given them in memory, and nothing is ever unpacked onto a disk.
"""

import hashlib
import io
import os
import zipfile
import zlib
from pathlib import Path

import mujoco

from brigade_errors import InputError

MOST_BYTES = 200_000_000
"""Of all of a model's files together."""


class SceneError(InputError):
    """A model or a scene that can't be used."""


def pack(path: Path) -> tuple[str, bytes]:
    """The archive of this MJCF file and of all that it names, and that file's name in it."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own folder has its meshes)
    try:
        _check_size(path.stat().st_size, path)
        paths = sorted({path, *map(Path, mujoco.mju_getXMLDependencies(str(path)))})
        _check_size(sum(one.stat().st_size for one in paths), path)
        root = Path(os.path.commonpath([one.parent for one in paths]))
        contents = {one.relative_to(root).as_posix(): one.read_bytes() for one in paths}
    except OSError as error:
        missing = "" if error.filename == str(path) else f" needs {error.filename}"
        raise SceneError(f"the model {path}{missing}: {error.strerror}") from None
    except (mujoco.FatalError, ValueError) as error:
        raise SceneError(f"the model {path} does not compile: {one_line(error)}") from None
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for name, content in contents.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
        texts = (content for name, content in contents.items() if name.lower().endswith(".xml"))
        if any((prefix := root.as_posix().rstrip("/").encode() + b"/") in text for text in texts):
            zipped.comment = prefix  # the model names some of its files by their absolute paths
    return path.relative_to(root).as_posix(), archive.getvalue()


def unpack(archive: bytes) -> dict[str, bytes]:
    """The content of each of its files, by name."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
            _check_size(sum(entry.file_size for entry in zipped.infolist()), "that is stored")
            return {name: zipped.read(name) for name in zipped.namelist()}
    except (zipfile.BadZipFile, zlib.error) as error:
        raise SceneError(f"the stored model is damaged: {error}") from None


def mount(archive: bytes, files: mujoco.MjVfs) -> None:
    """Gives MuJoCo its files, under any of the paths by which the model may name them."""
    contents, root = unpack(archive), zipfile.ZipFile(io.BytesIO(archive)).comment
    for name, content in contents.items():
        for path in {name, root.decode(errors="replace") + name}:
            files[path] = content


def checksum(archive: bytes) -> str:
    """Of the files' names and contents, however they were compressed."""
    digest = hashlib.sha256()
    for name, content in sorted(unpack(archive).items()):
        digest.update(name.encode() + hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


def one_line(error: Exception) -> str:
    """MuJoCo's messages run over several lines."""
    return "; ".join(filter(None, map(str.strip, str(error).splitlines())))


def _check_size(size: int, which: object) -> None:
    if size > MOST_BYTES:
        raise SceneError(
            f"the model {which} has {size / 1e6:.0f} MB of files; the limit is "
            f"{MOST_BYTES / 1e6:.0f} MB, so thin its meshes"
        )
