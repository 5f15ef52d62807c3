"""A group's tests and learning curves, summed up over its seeds."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from meta_agent.config.settings import NO_RANDOMISATION, Randomisation
from meta_agent.evaluation.results import Evaluation, across_seeds, margin
from meta_agent.viewing.report.groups import Group, RunRecord

_SUCCESS = "success", "low", "high"


@dataclass(frozen=True)
class Curve:
    """A mean over seeds, with its 95% interval. A single seed has no interval."""

    seeds: int
    """How many have points. One that never succeeded, for instance, has no steps of a success."""
    x: np.ndarray
    mean: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None


@dataclass(frozen=True)
class Summary:
    """A group, and a test of each of its runs in one scene."""

    group: Group
    results: Sequence[Evaluation]
    trained_at: float | None = None
    displaced: Mapping[float, "Summary"] = field(default_factory=dict)
    """The same tests in other layouts, by the most centimetres that a body moves along an axis."""

    @property
    def label(self) -> str:
        if self.trained_at in (None, self.results[0].scene.own_gravity):
            return self.group.label
        gravities = f"trained at gravity {self.trained_at:g}, tested at {self.results[0].gravity:g}"
        return f"{self.group.label} ({gravities})"

    @cached_property
    def randomisation(self) -> Randomisation:
        """That of the group's practice, and so of the evaluations in its learning curves."""
        settings = self.group.runs[0].settings
        return Randomisation(**{n: settings[n] for n in vars(NO_RANDOMISATION) if n in settings})

    @property
    def evaluated_in(self) -> str:
        """The label of those evaluations."""
        return dataclasses.replace(self.results[0], randomisation=self.randomisation).kitchen

    @cached_property
    def pooled(self) -> dict[str, Any]:
        """The figures of all the seeds' episodes together."""
        trials = [trial for result in self.results for trial in result.trials]
        return dataclasses.replace(self.results[0], trials=trials).figures()

    def success(self, goal: str | None = None) -> dict[str, Any]:
        """The mean success rate with its interval, for one goal or else for the whole chain."""
        if goal is None:
            pooled, attempts = self.pooled, self.pooled["episodes"]
            rates = [result.held for result in self.results]
        else:
            pooled = self.pooled["goals"][goal]
            attempts = pooled["attempts"]
            tallies = (result.figures()["goals"].get(goal) for result in self.results)
            rates = [tally["successes"] / tally["attempts"] for tally in tallies if tally]
        low, high = across_seeds(rates, attempts) or pooled["interval"]
        return {
            "seeds": len(rates),
            "attempts": attempts,
            "success": round(statistics.fmean(rates), 3),
            "low": low,
            "high": high,
            "steps": pooled["steps"],
        }

    def curve(self, x: str, y: str) -> Curve | None:
        """One column of `progress.csv` against another, or None if no run has such points. Against
        `displacement`, it is the success of the tests in other layouts.

        Seeds are evaluated at different times, so each one's points are joined by straight lines.
        The curve begins once every seed has a point, and a seed that stopped keeps its last value.
        """
        if x == "displacement":
            return self._robustness()
        seeds = [points.T for run in self.group.runs if len(points := self._points(run, x, y))]
        if len(seeds) < 2:
            return Curve(1, seeds[0][0], seeds[0][1], None) if seeds else None
        grid = np.unique(np.concatenate([xs for xs, _ in seeds]))
        grid = grid[grid >= max(xs[0] for xs, _ in seeds)]
        values = [np.interp(grid, xs, ys) for xs, ys in seeds]
        mean, spread = np.mean(values, axis=0), margin(values)
        most = 1.0 if y == "held" else None
        band = np.clip(mean - spread, 0, most), np.clip(mean + spread, 0, most)
        return Curve(len(seeds), grid, mean, band)

    def _robustness(self) -> Curve | None:
        if not self.displaced:
            return None
        found = [summary.success() for summary in self.displaced.values()]
        mean, low, high = (np.array([one[key] for one in found]) for key in _SUCCESS)
        return Curve(len(self.results), np.array(list(self.displaced)), mean, (low, high))

    def _points(self, run: RunRecord, x: str, y: str) -> np.ndarray:
        label = self.evaluated_in
        rows = (row for row in run.progress if row["kitchen"] == label)
        points = [(float(row[x]), float(row[y])) for row in rows if row[x] and row[y]]
        return np.array(sorted(points, key=lambda point: point[0]))
