"""A sweep's results in one table, ranked by success; and that table as CSV and for TensorBoard."""

import contextlib
import itertools
import json
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tensorboard.plugins.hparams.summary_v2 import hparams_pb

from meta_agent.evaluation.results import across_seeds
from meta_agent.studies.sweep.grid import Trial
from meta_agent.studies.sweep.running import TRIALS
from meta_agent.viewing.events import EventFile
from meta_agent.viewing.table_files import Row, as_text, write_csv


def tabulate(outcomes: Sequence[tuple[Trial, dict[str, Any]]]) -> dict[str, list[Row]]:
    """`ranking` has a row for each combination, over its seeds; `trials` one for each run.

    Both are in order of success, then of fewest steps.
    """
    trials = sorted(itertools.starmap(_trial_row, outcomes), key=_rank)
    groups: dict[str, list[Row]] = {}
    for row in trials:
        if row["status"] == "finished":
            groups.setdefault(json.dumps(row["settings"]), []).append(row)
    return {"ranking": sorted(map(_combined, groups.values()), key=_rank), "trials": trials}


def _trial_row(trial: Trial, result: dict[str, Any]) -> Row:
    row = {"run": f"{TRIALS}/{trial.name}", "settings": trial.varied}
    row |= {name: trial.settings[name] for name in ("observation", "reward", "seed")}
    if "error" in result:
        return row | {"status": "failed", "error": result["error"], "success": None, "steps": None}
    tests = result["starts"]
    starts = {name: figures["held"] for name, figures in tests.items()}
    return row | {
        "status": "finished",
        "success": round(statistics.fmean(starts.values()), 4),
        "weights": result["weights"],
        "starts": starts,
        "steps": (tests.get("reset") or tests["arranged"])["steps"],
        "episodes": sum(figures["episodes"] for figures in tests.values()),
        "test_seed": result["test_seed"],
        **{name: result[name] for name in ("practice_steps", "train_seconds", "test_seconds")},
    }


def _combined(rows: list[Row]) -> Row:
    rates, steps = [row["success"] for row in rows], [row["steps"] for row in rows if row["steps"]]
    distinct = {row["test_seed"]: row["episodes"] for row in rows}
    return {
        "settings": rows[0]["settings"],
        "seeds": len(rows),
        "success": round(statistics.fmean(rates), 4),
        "interval": across_seeds(rates, sum(distinct.values())),
        "starts": {
            name: round(statistics.fmean(row["starts"][name] for row in rows), 4)
            for name in rows[0]["starts"]
        },
        "steps": statistics.median(steps) if steps else None,
    }


def _rank(row: Row) -> tuple[float, float]:
    return math.inf if row["success"] is None else -row["success"], row["steps"] or math.inf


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
