"""A run's logs: TensorBoard events, and the evaluations again in `progress.csv`."""

import contextlib
import csv
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from meta_agent.evaluation.results import Evaluation
from meta_agent.training.events import PREFIX, EventFile
from meta_agent.training.jobs import EpisodeState, JobResult
from meta_agent.training.schedule import Schedule

_COLUMNS = ("step", "episode", "seconds", "episodes", "finished", "held", "in_order", "steps")
_UPDATES_A_POINT = 100
_EVENTS = "tensorboard"


class MetricsLogger:
    """Writes as training goes, from the trainer's own thread, so that a full disk is noticed.

    Opening it cuts the files back to the `lengths` that the checkpoint recorded. What was logged
    after that save is about to be trained again, and the curves would otherwise double back.
    """

    def __init__(self, folder: Path, lengths: Mapping[str, int]) -> None:
        self._folder = folder
        for name, length in self._lengths().items():
            if name not in lengths:
                (folder / name).unlink()
            elif length > lengths[name]:
                os.truncate(folder / name, lengths[name])
        self._events = EventFile(folder / _EVENTS)
        self._progress = (folder / "progress.csv").open("a", newline="", encoding="utf-8")
        if not self._progress.tell():
            csv.writer(self._progress).writerow([*_COLUMNS, "kitchen"])
        self._losses: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def practice(self, report: JobResult, ended: EpisodeState | None, schedule: Schedule) -> None:
        """Logs an attempt, and the episode if it `ended` with it."""
        totals = schedule.totals
        if ended:
            reward = {"train": ended.reached / ended.sampled, "episode_steps": ended.steps}
            self.scalars("reward", reward, totals.episodes)
        if report.attempt is None:
            return
        episode = report.attempt.episode
        record, prefix = schedule.records[episode.goal], episode.goal
        if not report.attempt.start.retry:
            reward = {"train": episode.success, "episode_steps": len(episode)}
            self.scalars(f"{prefix}/reward", reward, record.attempts)
        for group, updates in ("loss", totals.updates), (f"{prefix}/loss", record.updates):
            for name, value in report.losses.items():
                self._losses[group][name].append(value)
            before = updates - report.updates
            if not before or updates // _UPDATES_A_POINT > before // _UPDATES_A_POINT:
                losses = self._losses.pop(group, {})
                self.scalars(group, {k: sum(v) / len(v) for k, v in losses.items()}, updates)

    def evaluation(self, result: Evaluation, schedule: Schedule) -> None:
        figures, totals = result.figures(), schedule.totals
        values = {name: figures[name] for name in ("finished", "held", "in_order", "steps")}
        for goal, tally in figures["goals"].items():
            values |= {f"{goal}/{k}": tally[k] for k in ("success", "steps")}
        stock = result.kitchen == "stock kitchen"
        self.scalars("eval" if stock else f"eval_gravity_{result.gravity:g}", values, totals.steps)
        figures |= {"step": totals.steps, "episode": totals.episodes}
        figures["seconds"] = round(schedule.seconds, 1)
        csv.writer(self._progress).writerow([*(figures[name] for name in _COLUMNS), result.kitchen])
        self.flush()

    def scalars(self, group: str, values: Mapping[str, float | None], step: int) -> None:
        self._events.scalars(group, values, step)

    def flush(self) -> dict[str, int]:
        """Returns the files' lengths, for the checkpoint."""
        self._events.flush()
        self._progress.flush()
        return self._lengths()

    def close(self) -> None:
        for file in (self._events, self._progress):
            with contextlib.suppress(OSError):  # a full disk has been reported by then
                file.close()

    def _lengths(self) -> dict[str, int]:
        paths = [*self._folder.glob(f"{_EVENTS}/{PREFIX}*"), *self._folder.glob("progress.csv")]
        return {path.relative_to(self._folder).as_posix(): path.stat().st_size for path in paths}
