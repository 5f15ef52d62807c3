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
MOST_BODIES, MOST_SHAPES, MOST_JOINTS = 500, 5000, 100


class SceneError(InputError):
    """A model or a scene that can't be used."""


def pack(path: Path) -> tuple[str, bytes]:
    """This MJCF file's name in an archive of all that it needs, and that archive."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own folder has its meshes)
    try:
        paths = sorted(_needed(path))
        root = Path(os.path.commonpath([one.parent for one in paths]))
        names = {one: _as_xml(one) if one == path else one for one in paths}
        contents = {names[one].relative_to(root).as_posix(): one.read_bytes() for one in paths}
    except OSError as error:
        raise SceneError(
            f"can't read the model's file {error.filename}: {error.strerror}"
        ) from None
    except SceneError:
        raise
    except (mujoco.FatalError, ValueError) as error:
        raise SceneError(f"the model {path} does not compile: {one_line(error)}") from None
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for name, content in contents.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
        texts = (content for name, content in contents.items() if name.lower().endswith(".xml"))
        if any((prefix := root.as_posix().rstrip("/").encode() + b"/") in text for text in texts):
            zipped.comment = prefix  # the model names some of its files by their absolute paths
    return names[path].relative_to(root).as_posix(), archive.getvalue()


def _needed(path: Path) -> set[Path]:
    """The model's files. MuJoCo's list of them has every XML file, but it may look for a mesh in
    the wrong folder, so the compiled model is asked where it found those."""
    _check_size(path.stat().st_size, path)
    listed = {path, *filter(Path.is_file, map(Path, mujoco.mju_getXMLDependencies(str(path))))}
    _check_size(sum(one.stat().st_size for one in listed), path)
    with mujoco.MjVfs() as files:
        files[name := str(_as_xml(path))] = path.read_bytes()
        check_counts(path, spec := mujoco.MjSpec.from_file(name, vfs=files))
    assets = filter(None, os.fsdecode(spec.compile().paths).split("\0"))
    needed = listed | {Path(os.path.normpath(path.parent / asset)) for asset in assets}
    _check_size(sum(one.stat().st_size for one in needed), path)
    return needed


def _as_xml(path: Path) -> Path:
    """`MjSpec` goes by a file's ending, and knows neither .XML nor .mjcf."""
    return path if path.suffix == ".xml" else path.with_name(f"{path.name}.xml")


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


def check_counts(which: object, spec: mujoco.MjSpec) -> None:
    for kind, count, most in (
        ("bodies", len(spec.bodies), MOST_BODIES),
        ("shapes", len(spec.geoms), MOST_SHAPES),
        ("joints", len(spec.joints), MOST_JOINTS),
    ):
        if count > most:
            raise SceneError(f"the model {which} has {count:,} {kind}; the limit is {most:,}")


def _check_size(size: int, which: object) -> None:
    if size > MOST_BYTES:
        raise SceneError(
            f"the model {which} has {size / 1e6:.0f} MB of files; the limit is "
            f"{MOST_BYTES / 1e6:.0f} MB, so thin its meshes"
        )
