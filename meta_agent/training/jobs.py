"""What passes between the trainer and its workers.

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
    """A controller is trained on its demonstrations alone."""

    goal: str
    updates: int
    seed: int


@dataclass(frozen=True)
class Practise:
    """A controller plays the episode's active goal for up to `limit` steps, and then learns."""

    start: EpisodeState
    seed: int
    limit: int
    lesson: bool
    """Whether the teacher follows up a failure with a demonstration."""


@dataclass(frozen=True)
class LearnOffline:
    """A controller is trained on recordings, in the trainer's process and from its generator."""

    goal: str
    updates: int
    seed: np.random.Generator


Job = Demonstrate | Imitate | Practise | LearnOffline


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
        return None if self.attempt.onward.chain.goals else self.attempt.onward
