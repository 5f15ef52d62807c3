"""The folder in which a study keeps its runs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from brigade_errors import argument
from checkpoints.files import CheckpointError, read_document, write_document
from checkpoints.run import Run


@contextlib.contextmanager
def study_folder(
    folder: Path | None, kind: str, record: dict[str, Any] | None = None
) -> Iterator[Path]:
    """Locks a folder that is new, empty, or marked by `<kind>.json` as this kind of study's.

    A new marker holds the `record`.
    """
    with Run.chosen(folder, kind) as run:
        marker = run.folder / f"{kind}.json"
        if marker.exists():
            read_document(marker)
        elif run.is_occupied():
            raise CheckpointError(
                f"{run.folder} is neither empty nor a {kind}'s folder; "
                f"choose another {argument('run_dir')}"
            )
        with run.locked():
            if not marker.exists():
                write_document(marker, record or {})
            yield run.folder
