"""The jobs, and the worker that does those of some goals, in the trainer's process or its own.

Every job brings its own randomness, so a run's whole random state is one generator.
"""

import functools
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from buffers import Episode
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import choose_test
from meta_agent.evaluation.results import Played
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import REACTION_STEPS, Attempt, EpisodeState
from meta_agent.rollout.user_env import UserEnv
from meta_agent.teacher.demonstrating import TeacherCollector
from meta_agent.teacher.grasps import Grasps
from meta_agent.training.learner import Learner, OverlappedUpdates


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
    learns: bool = True
    """If it does not, nothing is stored either."""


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


class Worker:
    """Practises in `env` if there is one, else in the physics that the settings name.

    With `overlap` it takes a second core, on which it learns while it plays.
    """

    def __init__(
        self,
        learner: Learner,
        env: UserEnv | None = None,
        grasps: Grasps | None = None,
        *,
        overlap: bool = False,
    ) -> None:
        self._grasps = grasps
        self._learner, self._config, self._env = learner, learner.config, env
        self._overlap = OverlappedUpdates(learner) if overlap else None

    def do(self, job: Job, seconds: float = math.inf) -> JobResult:
        """Does the job, or as much of it as fits into so many seconds."""
        learner, rng = self._learner, np.random.default_rng(job.seed)
        learner.deadline = time.monotonic() + seconds
        if not isinstance(job, Practise):
            self.finish_updates()
        match job:
            case Practise():
                return self._practise(job, rng)
            case Demonstrate():
                attempt = self._teacher.attempt(job.start, rng)
                self.remember(shown := _demonstration(attempt))
                return JobResult(job, attempt, shown)
            case Imitate():
                learn = learner.learn_offline if job.offline else learner.imitate
                return JobResult(job, None, [], *learn(job.goal, job.updates, rng))

    def remember(self, episodes: Iterable[Episode]) -> None:
        """Adds episodes to their buffers."""
        self.finish_updates()
        for episode in episodes:
            self._learner.remember(episode)

    def finish_updates(self) -> None:
        """Waits for any updates that are under way on the second core."""
        if self._overlap:
            self._overlap.wait()

    def states(self) -> dict[str, dict[str, np.ndarray]]:
        """A copy of all that its controllers have learned."""
        self.finish_updates()
        return {goal: agent.state() for goal, agent in self._learner.controllers.items()}

    def test(self, weights: PolicyWeights | None, goals: list[str], seed: int) -> Played:
        """Plays an episode in the scene's own physics, randomised as practice is, with these
        weights or else the last ones."""
        if weights:
            self._policy = Policy(weights)
        goal_set = self._policy.goal_set
        tested = [goal_set[name] for name in goals]
        settings = self._config.randomisation
        test = choose_test(goal_set, tested, "random", None, False, self._policy.goals, settings)
        with test.physics() as simulator:
            return test.play(simulator, self._policy, tested, seed, test.usual_steps(tested))

    def _practise(self, job: Practise, rng: np.random.Generator) -> JobResult:
        """Plays an attempt, stores it, and makes the updates that its steps have earned."""
        goal, learner = job.start.active, self._learner
        controller = self._overlap.player(goal) if self._overlap else learner.controllers[goal]
        features: list[np.ndarray] = []

        def explore(observation: np.ndarray) -> np.ndarray:
            features.append(learner.see(goal, observation))
            return controller.explore(features[-1], rng)

        shove, deadline = self._config.chains.disturb, learner.deadline
        attempt = self._collector.attempt(job.start, explore, rng, job.limit, shove, deadline)
        if attempt is None:
            return JobResult(job)
        if not job.learns:
            return JobResult(job, attempt)
        episode = attempt.episode
        lessons = self._lesson(episode, rng) if job.lesson and attempt.avoidable else []
        self.remember(lessons)
        features.append(learner.see(goal, episode.observations[-1]))
        learner.remember(episode, np.array(features))
        # The random part rounds the count up or down without bias.
        updates = int(len(episode) * self._config.replay.updates_per_step + rng.random())
        learned = (self._overlap or learner).learn(goal, updates, rng)
        return JobResult(job, attempt, [episode, *lessons], *learned)

    def _lesson(self, failed: Episode, rng: np.random.Generator) -> list[Episode]:
        """A demonstration from a moment in a failed attempt, if the teacher can finish from it."""
        trail = self._collector.trail
        moments = len(trail) - (REACTION_STEPS + 1) * failed.failure
        start = EpisodeState((failed.goal,), trail[rng.integers(moments)])
        return _demonstration(self._teacher.attempt(start, rng))

    @functools.cached_property
    def _collector(self) -> Collector:
        return Collector(self._config, self._learner.goal_set, self._env)

    @functools.cached_property
    def _teacher(self) -> TeacherCollector:
        return TeacherCollector(self._config, self._learner.goal_set, self._grasps)


def _demonstration(attempt: Attempt | None) -> list[Episode]:
    """A successful attempt, less the carried action, which was not the teacher's choice."""
    if attempt is None or not attempt.episode.success:
        return []
    shown, skip = attempt.episode, int(attempt.start.carried is not None)
    if len(shown) <= skip:
        return []
    return [replace(shown.part(np.arange(skip, len(shown) + 1)), demonstration=True)]
