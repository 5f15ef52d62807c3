"""Writing a Minari dataset, under an id that Minari can list, whole or not at all."""

import contextlib
import io
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from checkpoints.files import new_folder, write_file
from meta_agent.data.formats.checks import DataError
from meta_agent.data.formats.minari import MAIN_FILE, datasets_folder

_DATA = "data"
"""Minari takes any folder that holds one of this name for a dataset."""


def dataset_id(folder: Path) -> str:
    """The id of a new dataset at `folder`.

    In Minari's own folder the path is the id, and a single malformed one stops Minari from listing
    any dataset, so it is refused. Elsewhere any path will do, and an id is made from its name.
    """
    place, root = _place(folder), datasets_folder()
    if place is None:
        name = re.sub(r"[^\w-]", "_", folder.resolve().name)
        return name if re.search(r".-v\d+$", name) else f"{name}-v0"
    if not _well_formed(str(place)) or _DATA in place.parts:
        raise DataError(
            f"{folder} is in Minari's folder, and Minari can't list the id {str(place)!r}. An id "
            "is NAME-vNUMBER or NAMESPACE/NAME-vNUMBER, made of letters, digits, - and _. A "
            f"namespace has two characters or more, and no folder called {_DATA}. For example: "
            f"{root / 'mine/kitchen-v0'}"
        )
    for parent in place.parents:
        if (root / parent / _DATA).exists():
            raise DataError(
                f"Minari can't list {folder}: it takes {root / parent} for a dataset, since that "
                f"holds {_DATA!r}, and looks no deeper; choose a place outside it"
            )
    return str(place)


def write_minari(
    folder: Path,
    episodes: Iterable[Mapping[str, Any]],
    environment: Mapping[str, Any],
    description: str,
    card: str | None = None,
) -> None:
    """Makes a dataset at `folder`, whose parent must exist. A failure leaves nothing behind.

    An episode maps paths in its HDF5 group, such as `actions`, to arrays. Names that start with `@`
    are its attributes. `environment` holds Minari's `observation_space`, `action_space` and
    `env_spec`. A `card` becomes the folder's README.md.
    """
    import minari
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import NAMESPACE_METADATA_FILENAME

    name = dataset_id(folder)
    about = {"dataset_id": name, "description": description, "minari_version": minari.__version__}
    with contextlib.ExitStack() as undo:
        with new_folder(folder) as partial:
            (data := (partial / _DATA).absolute()).mkdir()  # Minari fails on a relative path
            options = {"data_format": "hdf5", "jpeg_encoding": False}
            storage = MinariStorage.new(data, **options, **environment)
            totals = _write_hdf5(data / MAIN_FILE, episodes)
            if card:
                write_file(partial / "README.md", card.encode())
            storage.update_metadata(about | totals | {"dataset_size": storage.get_size()})
            for namespace in PurePosixPath(name).parents[:-1]:
                marker = datasets_folder() / namespace / NAMESPACE_METADATA_FILENAME
                if not marker.exists():
                    undo.callback(marker.unlink, missing_ok=True)
                    write_file(marker, b"{}")
        undo.pop_all()


def _write_hdf5(path: Path, episodes: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """Writes the main file, and returns its totals."""
    import h5py

    count = total = 0
    with _UnfailingFile(path, "w+") as disk:
        with h5py.File(disk, "w", track_order=True) as file:
            for arrays in itertools.takewhile(lambda _: not disk.error, episodes):
                group, steps = file.create_group(f"episode_{count}"), len(arrays["actions"])
                group.attrs.update(id=count, total_steps=steps)
                group.create_group("infos")
                for key, value in arrays.items():
                    if key.startswith("@"):
                        group.attrs[key[1:]] = value
                    elif value.dtype == np.uint8:  # pictures are packed one by one
                        chunks = (1, *value.shape[1:])
                        group.create_dataset(key, data=value, chunks=chunks, compression=1)
                    else:
                        group[key] = value
                count, total = count + 1, total + steps
        if disk.error:
            raise disk.error
        os.fsync(disk.fileno())
    return {"total_episodes": count, "total_steps": total}


class _UnfailingFile(io.FileIO):
    """Keeps a failed write's error for later, since h5py crashes the process if it sees one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = self.error or error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


def _place(folder: Path) -> PurePosixPath | None:
    """The path below Minari's folder, if it is there. Minari follows links that lead out of it."""
    for normalised in (os.path.abspath, os.path.realpath):
        path, root = Path(normalised(folder)), Path(normalised(datasets_folder()))
        if path.is_relative_to(root):
            return PurePosixPath(path.relative_to(root).as_posix())
    return None


def _well_formed(name: str) -> bool:
    from minari.dataset.minari_dataset import gen_dataset_id, parse_dataset_id

    try:
        return gen_dataset_id(*parse_dataset_id(name)) == name
    except (ValueError, TypeError):  # Minari raises the second for an id without a version
        return False
