"""A sweep's results in one table, ranked by success."""

import json
import math
import statistics
from collections.abc import Sequence
from typing import Any

from meta_agent.evaluation.seeds import across_seeds
from meta_agent.studies.sweep.running import TRIALS, TrialResult

Row = dict[str, Any]


def tabulate(outcomes: Sequence[TrialResult]) -> dict[str, list[Row]]:
    """`ranking` has a row for each combination, over its seeds; `trials` one for each run.

    Both are in order of success, then of fewest steps.
    """
    trials = sorted(map(_trial_row, outcomes), key=_rank)
    groups: dict[str, list[Row]] = {}
    for row in trials:
        if row["status"] == "finished":
            groups.setdefault(json.dumps(row["settings"]), []).append(row)
    return {"ranking": sorted(map(_combined, groups.values()), key=_rank), "trials": trials}


def _trial_row(outcome: TrialResult) -> Row:
    trial, result = outcome.trial, outcome.result
    row = {"run": f"{TRIALS}/{trial.name}", "settings": trial.varied}
    row |= {name: trial.settings[name] for name in ("observation", "reward", "seed")}
    if result is None:
        return row | {"status": "failed", "error": outcome.error, "success": None, "steps": None}
    tests = result["starts"]
    starts = {name: figures["held"] for name, figures in tests.items()}
    return row | {
        "status": "finished",
        "success": round(statistics.fmean(starts.values()), 4),
        "weights": result["weights"],
        "starts": starts,
        "steps": (tests.get("reset") or tests["arranged"])["steps"],
        "episodes": sum(figures["episodes"] for figures in tests.values()),
        **{name: result[name] for name in ("practice_steps", "train_seconds", "test_seconds")},
    }


def _combined(rows: list[Row]) -> Row:
    rates, steps = [row["success"] for row in rows], [row["steps"] for row in rows if row["steps"]]
    return {
        "settings": rows[0]["settings"],
        "seeds": len(rows),
        "success": round(statistics.fmean(rates), 4),
        "interval": across_seeds(rates, sum(row["episodes"] for row in rows)),
        "starts": {
            name: round(statistics.fmean(row["starts"][name] for row in rows), 4)
            for name in rows[0]["starts"]
        },
        "steps": statistics.median(steps) if steps else None,
    }


def _rank(row: Row) -> tuple[float, float]:
    return math.inf if row["success"] is None else -row["success"], row["steps"] or math.inf
