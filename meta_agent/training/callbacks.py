"""How code plugs into the training loop, and the two callbacks that every run has: its logs,
and its progress on screen."""

import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from rich import box
from rich.live import Live
from rich.table import Table

from buffers import Episode
from checkpoints.files import DamagedError
from checkpoints.progress import FIGURES, read_progress, write_progress
from checkpoints.run import Run
from meta_agent.console import QUIET_SECONDS, Say, clock, plain_console, say
from meta_agent.control.policy import Policy
from meta_agent.evaluation.results import Evaluation
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import JobResult, Practise
from meta_agent.viewing.events import EventFile, event_files


@dataclass(frozen=True)
class Score:
    """What an evaluation found: by playing episodes or, in offline training, by an estimate."""

    merit: list[float]
    """What later evaluations are compared with, if this one is the best."""
    is_best: bool
    summary: str
    curves: Mapping[str, Mapping[str, float | None]]
    """Points for TensorBoard, by group and name."""
    step: int
    """Where on their curves those points lie."""
    evaluation: Evaluation | None = None


@dataclass
class Training:
    """The training under way, as a callback sees it. docs/python.md lists the public members."""

    state: TrainingState
    run: Run
    interrupted: threading.Event = field(default_factory=threading.Event)
    """Once it is set, training saves and raises `KeyboardInterrupt`."""
    started: float = field(default_factory=time.monotonic)
    """The moment from which the limit in minutes counts."""
    say: Say = say
    activity: str = "starting"
    """What the workers are doing, such as `demonstrating`, `imitating` or `practising`."""
    share_done: float | None = None
    """How far that activity has come, if it has a fixed end."""
    result: JobResult | None = None
    """What came of the last job."""
    score: Score | None = None
    """What the last evaluation found."""
    pause_at: float = math.inf
    """Practice halts at exactly this step, until a callback moves it on."""
    stopping: bool = False
    fetch_controllers: Callable[[], None] = lambda: None
    """Brings `state.controllers` up to date with the workers' own."""

    @property
    def steps(self) -> int:
        """The practice steps so far, over all goals and all calls of `train`."""
        return self.state.progress.steps

    @property
    def episodes(self) -> int:
        """The practice episodes so far, each of which is a chain of goals."""
        return self.state.progress.episodes

    @property
    def run_dir(self) -> Path:
        return self.run.folder

    @property
    def attempt(self) -> Episode | None:
        """The practice attempt that the last job played, if it played one."""
        if self.result and self.result.attempt and isinstance(self.result.job, Practise):
            return self.result.attempt.episode
        return None

    @property
    def evaluation(self) -> Evaluation | None:
        """The last evaluation, in the scene's own physics."""
        return self.score.evaluation if self.score else None

    @property
    def is_best(self) -> bool:
        """Whether the last evaluation made a new `best` checkpoint."""
        return bool(self.score and self.score.is_best)

    def policy(self) -> Policy:
        """A policy with a copy of the weights as they are now."""
        self.fetch_controllers()
        return Policy(self.state.policy_weights())

    def stop(self) -> None:
        """Ends training once the episodes under way are over. It then evaluates and saves."""
        self.stopping = True


class Callback:
    """Subclass it, override the moments that matter to you, and pass it to `MetaAgent.train`."""

    def on_start(self, training: Training) -> None:
        """Called before the first job."""

    def on_job(self, training: Training) -> None:
        """Called after each demonstration, each round of imitation and each practice attempt."""

    def on_pause(self, training: Training) -> None:
        """Called when all the workers are idle: between activities, and ahead of a save."""

    def on_evaluation(self, training: Training) -> None:
        """Called after each evaluation."""

    def on_end(self, training: Training) -> None:
        """Called after the last save, and also if training fails or is interrupted."""


_UPDATES_A_POINT = 100


class MetricsLogger(Callback):
    """Writes from the trainer's own thread, so that a full disk is noticed.

    At the start it cuts the logs back to the checkpoint. What was logged after that save is about
    to be trained again, and the curves would otherwise double back.
    """

    def on_start(self, training: Training) -> None:
        self._folder, self._table = training.run_dir / "tensorboard", training.run.progress
        for name, length in self._lengths().items():
            if name not in training.state.logs:
                (training.run_dir / name).unlink()
            elif length > training.state.logs[name]:
                os.truncate(training.run_dir / name, training.state.logs[name])
        try:
            rows = read_progress(self._table)
        except DamagedError as error:
            aside = self._table.rename(self._table.with_stem(f"progress-{time.time_ns()}"))
            training.say(f"{error}; it is now {aside.name}, and a new one is begun.")
            rows = []
        self._rows = [row for row in rows if int(row["step"]) <= training.steps]
        if self._rows != rows or not self._table.exists():
            write_progress(self._table, self._rows)
        self._events = EventFile(self._folder)
        self._losses: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._flush(training)

    def on_job(self, training: Training) -> None:
        result, progress = training.result, training.state.progress
        if result is None or not isinstance(result.job, Practise):
            return
        if ended := result.ended:
            reward = {"train": ended.reached / ended.sampled, "episode_steps": ended.steps}
            self._events.scalars("reward", reward, progress.episodes)
        if (episode := training.attempt) is None:
            return
        goal, done = episode.goal, progress.goals[episode.goal]
        if not result.job.start.retry:
            reward = {"train": episode.success, "episode_steps": len(episode)}
            self._events.scalars(f"{goal}/reward", reward, done.attempts)
        for group, updates in ("loss", progress.updates), (f"{goal}/loss", done.updates):
            for name, value in result.losses.items():
                self._losses[group][name].append(value)
            before = updates - result.updates
            if not before or updates // _UPDATES_A_POINT > before // _UPDATES_A_POINT:
                losses = self._losses.pop(group, {}).items()
                self._events.scalars(group, {name: sum(v) / len(v) for name, v in losses}, updates)

    def on_pause(self, training: Training) -> None:
        began, steps, updates = self._last_pause
        if training.steps > steps:
            seconds = time.monotonic() - began
            speed = {
                "steps_per_second": (training.steps - steps) / seconds,
                "updates_per_second": (training.state.progress.updates - updates) / seconds,
            }
            self._events.scalars("speed", speed, training.steps)
        self._flush(training)

    def on_evaluation(self, training: Training) -> None:
        assert training.score
        for group, values in training.score.curves.items():
            self._events.scalars(group, values, training.score.step)
        if training.evaluation:
            figures = training.evaluation.figures()
            figures |= {"step": training.steps, "episode": training.episodes}
            figures["seconds"] = round(training.state.progress.seconds, 1)
            row = {name: "" if figures[name] is None else str(figures[name]) for name in FIGURES}
            row |= {"kitchen": figures["kitchen"], "weights": figures["weights"]["digest"]}
            # After a kill, the same weights may be evaluated at the same step a second time.
            same = ("step", "kitchen", "weights")
            self._rows = [old for old in self._rows if any(old.get(k) != row[k] for k in same)]
            self._rows.append(row)
            write_progress(self._table, self._rows)
        self._flush(training)

    def on_end(self, training: Training) -> None:
        self._events.close()

    def _flush(self, training: Training) -> None:
        """Tells the state how long the logs are. A save can only follow one of these moments."""
        self._events.flush()
        training.state.logs = self._lengths()
        self._last_pause = time.monotonic(), training.steps, training.state.progress.updates

    def _lengths(self) -> dict[str, int]:
        paths = event_files(self._folder)
        return {f"{self._folder.name}/{path.name}": path.stat().st_size for path in paths}


_REFRESH_SECONDS = 0.5


class Display(Callback):
    """A live table by goal on a terminal, and plain lines anywhere else.

    It shows something when the activity changes, and otherwise only now and then.
    """

    def on_start(self, training: Training) -> None:
        self._live = Live(console=plain_console(), auto_refresh=False)
        self._activity, self._shown_at = "", time.monotonic()
        if self._live.console.is_interactive:
            self._live.start()

    def on_job(self, training: Training) -> None:
        patience = _REFRESH_SECONDS if self._live.is_started else QUIET_SECONDS
        if training.activity == self._activity and time.monotonic() - self._shown_at < patience:
            return
        if self._live.is_started:
            self._live.update(_table(training), refresh=True)
        else:
            training.say(_headline(training))
        self._activity, self._shown_at = training.activity, time.monotonic()

    def on_evaluation(self, training: Training) -> None:
        assert training.score
        best = " (best so far)" if training.is_best else ""
        weights = training.state.evaluated_weights
        training.say(f"{clock(training.started)} {training.score.summary}, weights {weights}{best}")
        self._shown_at = time.monotonic()

    def on_end(self, training: Training) -> None:
        if self._live.is_started:
            self._live.update(_table(training))
            self._live.stop()


def _headline(training: Training) -> str:
    counts = f": step {training.steps:,}, episode {training.episodes:,}" if training.steps else ""
    counts = counts if training.share_done is None else f": {training.share_done:.0%}"
    return f"{clock(training.started)} {training.activity}{counts}"


def _table(training: Training) -> Table:
    table = Table("goal", box=box.SIMPLE, caption=_headline(training))
    for name in ("demos", "practice", "updates", "evaluation", "steps"):
        table.add_column(name, justify="right")
    tallies = training.evaluation.figures()["goals"] if training.evaluation else {}
    for goal, done in training.state.progress.goals.items():
        tally = tallies.get(goal)
        table.add_row(
            goal,
            f"{done.recorded + done.scripted:,}",
            f"{done.steps:,} steps",
            f"{done.imitation_updates + done.updates:,}",
            f"{tally['success']:.0%}" if tally else "-",
            f"{tally['steps']:g}" if tally and tally["steps"] else "-",
        )
    return table
