"""Writing a Minari dataset, under an id that Minari can list, whole or not at all."""

import contextlib
import io
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from buffers.checks import DataError
from buffers.minari import MAIN_FILE, datasets_folder
from checkpoints.files import write_file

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
) -> None:
    """Makes a dataset at `folder`, whose parent must exist. A failure leaves nothing behind.

    An episode maps paths in its HDF5 group, such as `actions`, to arrays, and its attributes to
    text. `environment` holds Minari's `observation_space`, `action_space` and `env_spec`.
    """
    import minari
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import NAMESPACE_METADATA_FILENAME

    name = dataset_id(folder)
    content, totals = _hdf5(episodes)
    about = {"dataset_id": name, "description": description, "minari_version": minari.__version__}
    with (
        contextlib.ExitStack() as undo,
        tempfile.TemporaryDirectory(prefix=".partial", dir=folder.parent) as partial,
    ):
        data = Path(partial, "dataset", _DATA).absolute()  # Minari fails on a relative path
        data.mkdir(parents=True)
        storage = MinariStorage.new(data, data_format="hdf5", **environment)
        write_file(data / MAIN_FILE, content)
        storage.update_metadata(about | totals | {"dataset_size": storage.get_size()})
        for namespace in PurePosixPath(name).parents[:-1]:
            marker = datasets_folder() / namespace / NAMESPACE_METADATA_FILENAME
            if not marker.exists():
                undo.callback(marker.unlink, missing_ok=True)
                write_file(marker, b"{}")
        data.parent.rename(folder)
        undo.pop_all()


def _hdf5(episodes: Iterable[Mapping[str, Any]]) -> tuple[bytes, dict[str, int]]:
    """The main file's content, and its totals. It is built in memory, and not by Minari, because
    h5py crashes the process when a write to the disk fails."""
    import h5py

    content, lengths = io.BytesIO(), []
    with h5py.File(content, "w", track_order=True) as file:
        for number, arrays in enumerate(episodes):
            lengths.append(len(arrays["actions"]))
            group = file.create_group(f"episode_{number}")
            group.attrs.update(id=number, total_steps=lengths[-1])
            group.create_group("infos")
            for key, value in arrays.items():
                (group.attrs if isinstance(value, str) else group)[key] = value
    return content.getvalue(), {"total_episodes": len(lengths), "total_steps": sum(lengths)}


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
