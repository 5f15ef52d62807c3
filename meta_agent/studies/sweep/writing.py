"""A sweep's table as CSV files, and for TensorBoard's HParams tab."""

import contextlib
from pathlib import Path
from typing import Any

from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from meta_agent.studies.sweep.ranking import Row
from meta_agent.viewing.events import EventFile
from meta_agent.viewing.table_files import as_text, write_csv


def write_table(table: dict[str, list[Row]], folder: Path) -> None:
    """Replaces `ranking.csv`, `trials.csv` and these trials' entries in `hparams/`."""
    for name, rows in table.items():
        write_csv(folder / f"{name}.csv", [_columns(row) for row in rows])
    for row in table["trials"]:
        if row["status"] == "finished":
            _write_hparams(folder / "hparams" / Path(row["run"]).name, row)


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


def _write_hparams(folder: Path, row: Row) -> None:
    settings = {name: row[name] for name in ("observation", "reward", "seed")} | row["settings"]
    values = {k: v if isinstance(v, int | float) else as_text(v) for k, v in settings.items()}
    with contextlib.closing(EventFile(folder, replace=True)) as events:
        events.summary(hparams_pb(values, trial_id=folder.name))
        figures = {"success": row["success"], **row["starts"], "steps": row["steps"]}
        events.scalars("test", figures, row["practice_steps"])
        events.flush()
