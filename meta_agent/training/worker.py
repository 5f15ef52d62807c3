"""A worker does the jobs of some goals, in the trainer's process or in one of its own."""

import functools
from collections.abc import Iterable

import gymnasium as gym
import numpy as np

from buffers import Episode, Outcome
from meta_agent.control.chain import Chain
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import kitchen, play
from meta_agent.evaluation.results import EpisodeResult
from meta_agent.rollout.collector import Collector, TeacherCollector, practice_env
from meta_agent.training.jobs import (
    REACTION_STEPS,
    Attempt,
    Demonstrate,
    EpisodeState,
    Imitate,
    Job,
    JobResult,
    Practise,
)
from meta_agent.training.learner import Learner
from wrappers.stock import MAX_STEPS


class Worker:
    """Practises in `env` if there is one, else in the kitchen that the settings describe."""

    def __init__(self, learner: Learner, env: gym.Env | None = None) -> None:
        self._learner, self._config = learner, learner.config
        self._collector = Collector(env or practice_env(self._config), self._config)

    def do(self, job: Job) -> JobResult:
        rng = np.random.default_rng(job.seed)
        match job:
            case Demonstrate():
                attempt = self._teacher.attempt(job.ticket, rng)
                self.remember(shown := _demonstration(attempt, job.ticket))
                return JobResult(job, attempt, shown)
            case Imitate():
                return JobResult(job, losses=self._learner.imitate(job.goal, job.updates, rng))
            case Practise():
                return self._practise(job, rng)

    def remember(self, episodes: Iterable[Episode]) -> None:
        """Adds episodes to their buffers."""
        for episode in episodes:
            self._learner.remember(episode)

    def test(self, repertoire: PolicyWeights | None, goals: list[str], seed: int) -> EpisodeResult:
        """Plays an episode in the stock kitchen, with this repertoire or else the last one."""
        if repertoire:
            self._policy = Policy(repertoire)
        return play(kitchen(MAX_STEPS, self._policy.gravity), self._policy, goals, seed)

    def _practise(self, job: Practise, rng: np.random.Generator) -> JobResult:
        goal, config = job.ticket.chain.active, self._config
        controller = self._learner.controllers[goal]
        attempt = self._collector.attempt(
            job.ticket,
            lambda features, _: controller.explore(features, rng),
            rng,
            job.limit,
            shove=config.chains.disturb,
        )
        if attempt is None:
            return JobResult(job)
        episodes = [attempt.episode]
        if job.lesson and attempt.avoidable:
            episodes += self._lesson(attempt.episode, rng)
        self.remember(episodes)
        updates = int(len(attempt.episode) * config.replay.updates_per_step + rng.random())
        return JobResult(job, attempt, episodes, updates, self._learner.learn(goal, updates, rng))

    def _lesson(self, failed: Episode, rng: np.random.Generator) -> list[Episode]:
        """A demonstration from a moment in a failed attempt, if the teacher can finish from it."""
        trail = self._collector.trail
        moments = len(trail) - (REACTION_STEPS + 1) * (failed.outcome == Outcome.FAILURE)
        ticket = EpisodeState(Chain([failed.goal]), state=trail[rng.integers(moments)])
        return _demonstration(self._teacher.attempt(ticket, rng), ticket)

    @functools.cached_property
    def _teacher(self) -> TeacherCollector:
        return TeacherCollector(self._config)


def _demonstration(attempt: Attempt | None, ticket: EpisodeState) -> list[Episode]:
    """A successful attempt, less the carried action, which was not the teacher's choice."""
    skip = int(ticket.chain.carrying)
    if attempt is None or not attempt.episode.success or len(attempt.episode) <= skip:
        return []
    shown = attempt.episode
    return [
        Episode(shown.goal, shown.observations[skip:], shown.actions[skip:], shown.outcome, True)
    ]
