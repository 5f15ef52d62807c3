"""A scene's MuJoCo model: the file that it comes from, and what was changed in it since."""

import copy
import dataclasses
import functools
import hashlib
import importlib.util
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from checkpoints.files import MODELS, expanded, write_file
from wrappers.scene import archive
from wrappers.scene.archive import SceneError, one_line

Changes = dict[str, dict[str, Any]]
"""For each changed array of `MjModel`, its changed rows by number. `opt` has options by name."""

_FIXED_PREFIXES = ("_", "tex_", "bvh_")
_FIXED_SUFFIXES = ("adr", "num", "id", "nnz", "ind")
"""Arrays with these names hold pictures or the model's structure, and are not followed."""
_SAME_WITHOUT_VISUALS = ("opt", "body_", "jnt_", "dof_", "qpos", "actuator_", "site_", "eq_")
_LATCH = {"type": mujoco.mjtJoint.mjJNT_SLIDE, "axis": [1, 0, 0], "range": [0, 1], "limited": True}
_LATCH |= {"ref": 0.0, "springref": 0.0}


@dataclass(frozen=True)
class Model:
    """All that it takes to compile the same model again, in another process or a later release."""

    file: str
    """An MJCF file: "package:path/inside/it.xml", or its name among the user's `files`."""
    checksum: str = ""
    """Of that file and those that it needs, as they were when the scene was described."""
    changes: Changes = field(default_factory=dict, hash=False)
    """What a user has changed in the compiled model."""
    files: bytes = field(default=b"", compare=False, repr=False)
    """The archive of a user's files. A package's model has none."""
    latches: dict[str, str] = field(default_factory=dict, hash=False)
    """The parts whose state a user's environment keeps, each with the joint of its button. Each is
    added to the model as a last joint, which moves nothing, so that it is a part like any other."""

    @classmethod
    def read(cls, name: str, folder: Path) -> "Model":
        """The model in a package, or at this path from that folder. It must compile."""
        if _is_in_package(name):
            model = cls(name, cls(name).read_checksum())
        else:
            file, files = archive.pack(folder / expanded(name.replace("\\", "/")))
            model = cls(file, archive.checksum(files), files=files)
        try:
            model.compile(functools.partial(archive.check_counts, name))
        except SceneError:
            raise
        except ValueError as error:
            raise SceneError(f"the model {name} does not compile: {one_line(error)}") from None
        return model

    def store(self, folder: Path) -> None:
        """Keeps a user's files in this folder, where `stored_in` finds them."""
        if self.files and not (path := self._archive(folder)).is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, self.files)

    def stored_in(self, folder: Path | None) -> "Model":
        """With its files, if it is not in a package."""
        if _is_in_package(self.file):
            return self
        try:
            files = self._archive(folder or Path()).read_bytes()
        except OSError as error:
            fault = f"{error.filename}: {error.strerror}"
            raise SceneError(f"can't read the stored scene's model, {fault}") from None
        return dataclasses.replace(self, files=files)

    def read_checksum(self) -> str:
        """The checksum of the files as they are now."""
        if self.files:
            return archive.checksum(self.files)
        try:
            content = b"".join(_with_includes(path := in_package(self.file), path.parent))
        except (OSError, ElementTree.ParseError) as error:
            raise SceneError(f"can't read the scene's model, {self.file}: {error}") from None
        return hashlib.sha256(content).hexdigest()[:16]

    def compile(self, edit: Callable[[mujoco.MjSpec], object] = lambda _: None) -> mujoco.MjModel:
        """The file's model, after an edit. It lacks the changes."""
        with mujoco.MjVfs() as files:
            if self.files:
                archive.mount(self.files, files)
            path = self.file if self.files else str(in_package(self.file))
            edit(spec := mujoco.MjSpec.from_file(path, vfs=files))
            for name in self.latches:
                body = spec.worldbody.add_body(mass=1.0, inertia=[1.0] * 3, explicitinertial=True)
                body.add_joint(name=name, **_LATCH)
            return spec.compile(vfs=files)

    def lean(self) -> mujoco.MjModel:
        """A new copy of the bodies, joints and collision shapes, which can't be drawn.

        Leaving out the visual shapes renumbers the others, so a model whose shapes have been
        changed is given whole.
        """
        visuals = not all(name.startswith(_SAME_WITHOUT_VISUALS) for name in self.changes)
        model = copy.copy((_whole if visuals else _lean)(self._unchanged))
        apply_changes(model, self.changes)
        return model

    def fused(self, out_of_reach: Iterable[str]) -> mujoco.MjModel:
        """As `lean`, with each body that has no joint merged into its parent, which is an eighth
        quicker to step. The bodies `out_of_reach` are not checked against the fixed ones.

        Merging renumbers the bodies, so it is left out if more than options have been changed.
        """
        if self.changes.keys() - {"opt"}:
            return self.lean()

        def merge(spec: mujoco.MjSpec) -> None:
            spec.compiler.discardvisual = spec.compiler.fusestatic = True
            for body in out_of_reach:
                spec.add_exclude(bodyname1="world", bodyname2=body)

        model = self.compile(merge)
        apply_changes(model, self.changes)
        return model

    def as_in(self, model: mujoco.MjModel) -> "Model":
        """With the changes that this model has, which was compiled from the whole file."""
        return dataclasses.replace(self, changes=changes_between(_whole(self._unchanged), model))

    @property
    def _unchanged(self) -> "Model":
        return dataclasses.replace(self, changes={})

    def _archive(self, folder: Path) -> Path:
        if not re.fullmatch("[0-9a-f]+", self.checksum):  # a stranger's run could name any path
            raise SceneError(f"the stored scene is damaged: its checksum is {self.checksum!r}")
        return folder / MODELS / f"{self.checksum}.zip"


def in_package(name: str) -> Path:
    """The place of "package:path/inside/it". The package is not imported."""
    package, _, inside = name.partition(":")
    found = importlib.util.find_spec(package)
    if found is None or found.origin is None:
        raise SceneError(f"the scene's model is in the package {package}; install that")
    return Path(found.origin).parent / inside


def _is_in_package(name: str) -> bool:
    package, colon, _ = name.partition(":")
    return bool(colon) and len(package) > 1 and package.isidentifier()  # C: is no package


def changes_between(before: mujoco.MjModel, after: mujoco.MjModel) -> Changes:
    """What `apply_changes` needs in order to turn one model into the other."""
    changes: Changes = {}
    for name in (name for name in dir(before.opt) if not name.startswith("_")):
        if not np.array_equal(getattr(before.opt, name), value := getattr(after.opt, name)):
            changes.setdefault("opt", {})[name] = np.asarray(value).tolist()
    for name in filter(_may_change, dir(before)):
        if not isinstance(old := getattr(before, name), np.ndarray):
            continue
        if old.shape != (new := getattr(after, name)).shape:
            raise SceneError(f"this model is not the scene's: its {name} has another size")
        if old.tobytes() != new.tobytes() and len(rows := np.unique(np.nonzero(old != new)[0])):
            changes[name] = {str(row): new[row].tolist() for row in rows}
    return changes


def apply_changes(model: mujoco.MjModel, changes: Changes) -> Changes:
    """Changes a compiled model in place. Returns the changes that would undo that."""
    undo: Changes = {name: {} for name in changes}
    for name, rows in changes.items():
        if not (_may_change(name) and hasattr(model, name)):
            raise SceneError(f"the scene's model has a changed {name}, which can't be applied")
        target = getattr(model, name)
        for row, value in rows.items():
            if name == "opt":
                undo[name][row] = np.asarray(getattr(target, row)).tolist()
                setattr(target, row, value)
            else:
                undo[name][row], target[int(row)] = target[int(row)].tolist(), value
    return undo


def _may_change(name: str) -> bool:
    return not (name.startswith(_FIXED_PREFIXES) or name.endswith(_FIXED_SUFFIXES))


@functools.lru_cache(maxsize=1)
def _whole(model: Model) -> mujoco.MjModel:
    """The file's model with its meshes and textures, which take a second to load."""
    return model.compile()


@functools.lru_cache(maxsize=4)
def _lean(model: Model) -> mujoco.MjModel:
    return model.compile(lambda spec: setattr(spec.compiler, "discardvisual", True))


def _with_includes(path: Path, folder: Path) -> Iterator[bytes]:
    root = ElementTree.parse(path).getroot()
    yield ElementTree.tostring(root)
    for include in root.iter("include"):
        yield from _with_includes(folder / include.attrib["file"], folder)
