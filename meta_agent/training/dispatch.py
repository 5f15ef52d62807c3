"""Turning the curriculum into jobs, and routing each episode to the worker with its next goal."""

from collections.abc import Callable, Sequence

from brigade_errors import DivergedError
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.starts import sometimes_overshot
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.jobs import Demonstrate, Imitate, Job, JobResult, Practise
from meta_agent.training.state import TrainingState

_UPDATES_A_JOB = 500
_MOST_BLOW_UPS = 20


class Dispatcher:
    """Its methods give a job for the worker that has `goals`, or None if there is none now.

    While `pausing`, episodes that have begun are played to their end, and no other begins.
    """

    def __init__(self, state: TrainingState) -> None:
        self._state, self._curriculum = state, Curriculum(state)
        self._waiting: list[EpisodeState] = []
        self._promised_steps = self._open_episodes = self._blow_ups = 0

    def demonstration(self, goals: Sequence[str], pausing: bool) -> Job | None:
        start = self._episode_for(
            goals, lambda pool: None if pausing else self._curriculum.demonstration(pool)
        )
        return Demonstrate(start, self._seed()) if start else None

    def imitation(self, goals: Sequence[str], pausing: bool) -> Job | None:
        goal = max(goals, key=self._curriculum.imitation_due)
        if pausing or not (due := self._curriculum.imitation_due(goal)):
            return None
        return Imitate(goal, min(due, _UPDATES_A_JOB), self._seed())

    def practice(
        self, goals: Sequence[str], pausing: bool, last_step: float, last_episode: float
    ) -> Job | None:
        """No job takes the run's counts past `last_step` or `last_episode`."""
        config, progress = self._state.config, self._state.progress
        allowance = last_step - progress.steps - self._promised_steps
        if allowance <= 0:
            return None

        def draw(pool: Sequence[str]) -> EpisodeState | None:
            if pausing or progress.episodes + self._open_episodes >= last_episode:
                return None
            self._open_episodes += 1
            return self._curriculum.practice(pool)

        if (start := self._episode_for(goals, draw)) is None:
            return None
        left = config.kitchen.max_steps - start.steps
        limit = int(min(config.chains.goal_steps, left, allowance))
        self._promised_steps += limit
        lesson = config.teaching.lessons and self._curriculum.is_taught(start.chain.active)
        return Practise(start, self._seed(), limit, lesson)

    def absorb(self, result: JobResult) -> None:
        """Takes a job's result into the state, and queues its episode if that goes on."""
        job, attempt = result.job, result.attempt
        self._state.experience.unsaved += result.stored
        self._state.progress.count(result)
        if not isinstance(job, Demonstrate | Practise):
            return
        self._blow_ups = 0 if attempt else self._blow_ups + 1
        if self._blow_ups >= _MOST_BLOW_UPS:
            raise DivergedError(f"the simulation blew up in {_MOST_BLOW_UPS} attempts in a row")
        if isinstance(job, Practise):
            self._promised_steps -= job.limit
            self._open_episodes -= result.ended is not None
            if attempt:
                self._curriculum.review(attempt)
        # Only practice goes on after a failure, in order to repair what it undid.
        if (
            attempt
            and attempt.onward.chain.goals
            and (isinstance(job, Practise) or attempt.episode.success)
        ):
            self._waiting.append(attempt.onward)

    def _episode_for(
        self, goals: Sequence[str], draw: Callable[[Sequence[str]], EpisodeState | None]
    ) -> EpisodeState | None:
        """An episode whose active goal is one of these. `draw` begins one on the goals it is given.

        New episodes are drawn on all the goals, even if they then wait for another worker: a busy
        worker would otherwise only ever take over, and never practise from the reset pose. Once
        many wait, a worker with time to spare keeps to its own goals.
        """
        state, every = self._state, list(self._state.progress.goals)
        while True:
            for place, waiting in enumerate(self._waiting):
                if waiting.chain.active in goals:
                    del self._waiting[place]
                    return sometimes_overshot(state.config, state.goal_set, waiting, state.rng)
            if (new := draw(every if len(self._waiting) <= len(every) else goals)) is None:
                return None
            self._waiting.append(new)

    def _seed(self) -> int:
        return int(self._state.rng.integers(2**63))
