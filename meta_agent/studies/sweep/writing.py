"""A sweep's table as CSV files, and for TensorBoard's HParams tab."""

import contextlib
import csv
import io
from pathlib import Path
from typing import Any

from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from checkpoints.files import write_file
from meta_agent.studies.sweep.ranking import Row
from meta_agent.training.events import EventFile


def write_table(table: dict[str, list[Row]], folder: Path) -> None:
    """Replaces `ranking.csv`, `trials.csv` and these trials' entries in `hparams/`."""
    for name, rows in table.items():
        _write_csv(folder / f"{name}.csv", [_columns(row) for row in rows])
    for row in table["trials"]:
        if row["status"] == "finished":
            _write_hparams(folder / "hparams" / Path(row["run"]).name, row)


def as_text(value: Any) -> str:
    """A setting's value as it would be typed after its flag."""
    return " ".join(map(as_text, value)) if isinstance(value, list) else str(value)


def heading(setting: str) -> str:
    """A setting's column. `steps` and `episodes` are also the names of results."""
    return f"{setting}_limit" if setting in ("steps", "episodes") else setting


def _columns(row: Row) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, value in row.items():
        if name == "settings":
            columns |= {heading(key): part for key, part in value.items()}
        elif name == "starts":
            columns |= value
        elif name == "interval":
            columns["low"], columns["high"] = value or (None, None)
        else:
            columns[name] = value
    return columns


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    write_file(path, text.getvalue().encode())


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula is marked as text."""
    if not isinstance(value, str | list):
        return value
    text = as_text(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _write_hparams(folder: Path, row: Row) -> None:
    settings = {name: row[name] for name in ("observation", "reward", "seed")} | row["settings"]
    values = {k: v if isinstance(v, int | float) else as_text(v) for k, v in settings.items()}
    with contextlib.closing(EventFile(folder, replace=True)) as events:
        events.summary(hparams_pb(values, trial_id=folder.name))
        figures = {"success": row["success"], **row["starts"], "steps": row["steps"]}
        events.scalars("test", figures, row["practice_steps"])
        events.flush()
