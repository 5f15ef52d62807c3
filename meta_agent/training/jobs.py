"""What passes between the trainer and its workers.

Every job brings its own seed, so a run's whole random state is the one generator that draws them.
"""

from dataclasses import dataclass, field

from buffers import Episode
from meta_agent.control.chain import Chain
from wrappers.states import KitchenState

REACTION_STEPS = 3
"""A mishap this few steps ahead can no longer be avoided."""


@dataclass
class EpisodeState:
    """An episode in progress: all that another worker needs in order to carry it on."""

    chain: Chain
    sampled: int = 1
    """How many goals the episode set out with."""
    state: KitchenState | None = None
    """None before the episode's reset."""
    previous: str | None = None
    """The goal that the arm has just left."""
    steps: int = 0
    reached: int = 0
    repairing: bool = False
    """Whether it has already had its one chance to repair a goal that was undone."""
    retry: int = 0
    """How many times running the active goal has been failed from this state."""


@dataclass(frozen=True)
class Demonstrate:
    """The teacher plays the ticket's active goal."""

    ticket: EpisodeState
    seed: int


@dataclass(frozen=True)
class Imitate:
    """A controller is trained on its demonstrations alone."""

    goal: str
    updates: int
    seed: int


@dataclass(frozen=True)
class Practise:
    """A controller plays the ticket's active goal for up to `limit` steps, then learns."""

    ticket: EpisodeState
    seed: int
    limit: int
    lesson: bool
    """Whether the teacher follows up a failure."""


Job = Demonstrate | Imitate | Practise


@dataclass(frozen=True)
class Attempt:
    """One goal's stretch of an episode."""

    episode: Episode
    start: EpisodeState
    onward: EpisodeState
    """The episode afterwards; its chain is empty if it is over."""

    @property
    def avoidable(self) -> bool:
        """A failure worth going back to. One in the first steps was the hand-over's momentum."""
        return not self.episode.success and len(self.episode) > REACTION_STEPS


@dataclass(frozen=True)
class JobResult:
    """What came of a job."""

    job: Job
    attempt: Attempt | None = None
    """None for imitation, and where the simulation blew up."""
    stored: list[Episode] = field(default_factory=list)
    """What the worker added to its replay buffer."""
    updates: int = 0
    losses: dict[str, float] = field(default_factory=dict)
