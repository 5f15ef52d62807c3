"""How code plugs into the training loop. The logs, the live table and the studies all do so."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from buffers import Episode
from checkpoints.run import Run
from meta_agent.control.policy import Policy
from meta_agent.evaluation.results import Evaluation
from meta_agent.training.jobs import JobResult, Practise
from meta_agent.training.state import TrainingState
from meta_agent.viewing.console import Say, say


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
