"""Writing an `.npz` file whose arrays would not fit into memory."""

import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from checkpoints.files import replacing


def write_joined(
    path: Path, parts: Callable[[], Iterable[Mapping[str, np.ndarray]]], texts: Mapping[str, str]
) -> None:
    """Writes the parts' arrays of each name as one, joined along their first axis, and some texts.

    A zip file takes one array after another, so `parts` is called anew for each.
    """
    rows, kinds = Counter[str](), dict[str, tuple[np.dtype, tuple[int, ...]]]()
    for part in parts():
        for name, array in part.items():
            rows[name] += len(array)
            widest = np.promote_types(array.dtype, kinds.get(name, [array.dtype])[0])
            kinds[name] = widest, array.shape[1:]
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, (dtype, row) in kinds.items():
            header = {"descr": dtype.str, "fortran_order": False, "shape": (rows[name], *row)}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array_header_1_0(member, header)
                for part in parts():
                    member.write(np.asarray(part[name], dtype).tobytes())
        for name, text in texts.items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.array(text))
