"""What passes between the trainer and its workers, and the counters of what has been done.

Every job brings its own randomness, so a run's whole random state is one generator.
"""

from dataclasses import dataclass, field

import numpy as np

from buffers import Episode
from meta_agent.rollout.episodes import Attempt, EpisodeState


@dataclass(frozen=True)
class Demonstrate:
    """The teacher plays the episode's active goal."""

    start: EpisodeState
    seed: int


@dataclass(frozen=True)
class Imitate:
    """A controller is trained on its demonstrations alone; if `offline`, by seeking value too."""

    goal: str
    updates: int
    seed: int | np.random.Generator
    offline: bool = False


@dataclass(frozen=True)
class Practise:
    """A controller plays the episode's active goal for up to `limit` steps, and then learns."""

    start: EpisodeState
    seed: int
    limit: int
    lesson: bool
    """Whether the teacher follows up a failure with a demonstration."""


Job = Demonstrate | Imitate | Practise


@dataclass(frozen=True)
class JobResult:
    """What came of a job."""

    job: Job
    attempt: Attempt | None = None
    """None if the job plays nothing, or if the simulation blew up."""
    stored: list[Episode] = field(default_factory=list)
    """What the worker added to its replay buffer."""
    updates: int = 0
    losses: dict[str, float] = field(default_factory=dict)

    @property
    def ended(self) -> EpisodeState | None:
        """The practice episode that came to its end with this job, if one did."""
        if not isinstance(self.job, Practise):
            return None
        if self.attempt is None:
            return self.job.start
        return None if self.attempt.onward.goals else self.attempt.onward


@dataclass
class GoalProgress:
    """One goal's counters."""

    recorded: int = 0
    """Demonstrations from the user's files."""
    scripted: int = 0
    """Demonstrations and lessons by the teacher."""
    teacher_attempts: int = 0
    imitation_updates: int = 0
    attempts: int = 0
    """Practice attempts, not counting retries from stored starts."""
    steps: int = 0
    updates: int = 0
    refresher: int = 0
    """Imitation updates that it still owes because an added goal brought new hand-overs."""


@dataclass
class Progress:
    """The counters of a whole run, over all the commands that have trained it.

    Only practice counts as steps and episodes.
    """

    goals: dict[str, GoalProgress]
    steps: int = 0
    episodes: int = 0
    updates: int = 0
    retry_steps: int = 0
    """The steps of attempts from stored starts."""
    epochs: int = 0
    """The epochs of offline training."""
    seconds: float = 0.0
    """Wall-clock time. It is only reported: no decision rests on it."""

    def count(self, result: JobResult) -> None:
        """Adds what a job did."""
        job, attempt = result.job, result.attempt
        if isinstance(job, Imitate):
            goal = self.goals[job.goal]
            goal.imitation_updates += result.updates
            goal.refresher = max(0, goal.refresher - result.updates)
            return
        goal = self.goals[job.start.active]
        goal.scripted += sum(episode.demonstration for episode in result.stored)
        if isinstance(job, Demonstrate):
            goal.teacher_attempts += 1
            return
        self.episodes += result.ended is not None
        if attempt:
            for counts in (goal, self):
                counts.steps += len(attempt.episode)
                counts.updates += result.updates
            if job.start.retry:
                self.retry_steps += len(attempt.episode)
            else:
                goal.attempts += 1
