"""The usual schedule: demonstrations, then imitation, then practice, with evaluations between."""

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Sequence

from brigade_errors import DivergedError
from buffers import ReplayBuffer
from meta_agent.config.settings import VALIDATION_SEED
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.results import Evaluation
from meta_agent.rollout.episodes import EpisodeState, sometimes_overshot
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.callbacks import Score, Training
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.loop import Play
from meta_agent.training.pool import WorkerPool, start_workers
from meta_agent.training.preparing import prepare_teacher
from meta_agent.training.selection import Merit, beats, is_close_call, merit
from meta_agent.training.worker import Demonstrate, Imitate, Job, JobResult, Practise

_UPDATES_A_JOB = 500
_MOST_BLOW_UPS = 20
_SECONDS_A_GOAL, _MOST_GOALS_AN_EPISODE = 0.1, 7
"""About what a test episode takes, for each of its goals."""
_MOST_ROUNDS, _MOST_EPISODES = 5, 100
"""An evaluation plays further rounds of `eval_episodes` until it has either of these."""


class OnlineSchedule:
    """A `loop.Schedule`. `env` and `buffers` are as `start_workers` takes them.

    It turns the curriculum into jobs, and routes each episode to the worker with its next goal.
    """

    def __init__(
        self,
        training: Training,
        env: UserEnv | None = None,
        buffers: dict[str, ReplayBuffer] | None = None,
    ) -> None:
        prepare_teacher(training)
        self._training, self._state = training, training.state
        self._env, self._buffers = env, buffers
        self._curriculum = Curriculum(self._state)
        self._waiting: list[EpisodeState] = []
        self._promised_steps = self._open_episodes = self._blow_ups = 0
        config, limits = self._state.config, self._state.config.limits
        self.evaluates = config.eval_episodes > 0
        self._last_step = training.steps + (math.inf if limits.steps is None else limits.steps)
        episodes = math.inf if limits.episodes is None else limits.episodes
        self._last_episode = training.episodes + episodes
        self._may_stop_early = limits.early_stop and limits.steps is limits.episodes is None
        self._ready = False
        # This estimate stands until an episode has been timed.
        self._episode_seconds = _SECONDS_A_GOAL * min(len(config.goals), _MOST_GOALS_AN_EPISODE)

    def workers(self) -> contextlib.AbstractContextManager[WorkerPool]:
        return start_workers(self._state, self._training.run.latest, self._env, self._buffers)

    def activity(self) -> str:
        if self._curriculum.lacks_demonstrations():
            return "demonstrating"
        return "imitating" if self._curriculum.lacks_imitation() else "practising"

    def next_job(self, goals: Sequence[str], pausing: bool) -> Job | None:
        """While `pausing`, episodes that have begun are played out, and no other begins."""
        curriculum = self._curriculum
        if self._training.activity == "demonstrating":
            draw = (lambda _: None) if pausing else curriculum.demonstration
            start = self._episode_for(goals, draw)
            return Demonstrate(start, self._seed()) if start else None
        if self._training.activity == "imitating":
            goal = max(goals, key=curriculum.imitation_due)
            due = 0 if pausing else min(curriculum.imitation_due(goal), _UPDATES_A_JOB)
            return Imitate(goal, due, self._seed()) if due else None
        return self._practice(goals, pausing)

    def absorb(self, result: JobResult) -> None:
        """Takes a job's result into the state, and queues its episode if that goes on."""
        job, attempt = result.job, result.attempt
        self._state.experience.unsaved += result.stored
        self._state.progress.count(result)
        self._training.share_done = self._curriculum.share_done(self._training.activity)
        if isinstance(job, Imitate):  # imitation is evaluated before practice builds on it
            self._state.validation.due_at = self._training.steps
            return
        self._blow_ups = 0 if attempt else self._blow_ups + 1
        if self._blow_ups >= _MOST_BLOW_UPS:
            raise DivergedError(f"the simulation blew up in {_MOST_BLOW_UPS} attempts in a row")
        if isinstance(job, Practise):
            self._promised_steps -= job.limit
            self._open_episodes -= result.ended is not None
            if attempt:
                shown = any(episode.demonstration for episode in result.stored)
                self._curriculum.review(attempt, hopeless=job.lesson and not shown)
                for news in self._curriculum.correct(attempt, shown):
                    self._training.say(news)
        elif self._curriculum.has_just_given_up(goal := job.start.active):
            self._training.say(f"{goal}: the teacher never succeeds, so it has no demonstration.")
        is_practice = isinstance(job, Practise)  # only that goes on, to repair what it undid
        if attempt and attempt.onward.goals and (is_practice or attempt.episode.success):
            self._waiting.append(attempt.onward)

    def evaluation_due(self) -> bool:
        if not self.evaluates or self._training.steps < self._state.validation.due_at:
            return False
        counts = self._state.progress.goals.values()
        trained = all(done.updates or done.imitation_updates for done in counts)
        return trained and self.activity() == "practising"

    def evaluate(self, weights: PolicyWeights, play: Play, stored: list[float]) -> Score | None:
        best = Merit(*stored) if stored else None
        began, step, validation = time.monotonic(), self._training.steps, self._state.validation
        episodes = self._state.config.eval_episodes
        result = play(episodes, VALIDATION_SEED)
        if result is None or result.episodes < episodes:
            news = f"The evaluation at step {step:,} was cut short; `best` is unchanged."
            self._training.say(news)
            return None
        self._episode_seconds = (time.monotonic() - began) / episodes
        may_stop = False
        if self.evaluation_due():  # the extra one at a command's end must not affect a resumed run
            goals = len(self._state.learning)
            validation.record(result, step, self._state.config.eval_every, goals)
            may_stop = self._may_stop_early and validation.ready and self._has_left_the_teacher()

        # Only weights that could end the run, or are close to the best, are worth more episodes.
        whole, most = result, min(_MOST_ROUNDS * episodes, _MOST_EPISODES)
        while whole.episodes < most and (
            (may_stop and whole.in_order == 1) or is_close_call(merit(whole), best)
        ):
            if not (more := play(episodes, VALIDATION_SEED + whole.episodes)):
                break
            whole = dataclasses.replace(whole, trials=[*whole.trials, *more.trials])
        self._ready = may_stop and whole.in_order == 1 and whole.episodes >= most

        pace = f" in {result.steps:g} steps" if result.steps else ""
        pace += f" ({whole.held:.0%} of {whole.episodes} in all)" * (whole is not result)
        summary = f"step {step:,}: {result.held:.0%} of {episodes} held{pace}, {result.kitchen}"
        is_best = beats(merit(whole), best)
        return Score(list(merit(whole)), is_best, summary, _curves(result), step, result)

    def merit_of(self, best: PolicyWeights, stored: list[float]) -> list[float]:
        return stored

    def reason_to_stop(self) -> str | None:
        if self._ready and self._may_stop_early:
            return "it is reliable, and getting quicker only slowly"
        if self.activity() != "practising" or self.evaluation_due():
            return None
        if self._training.steps >= self._last_step:
            return "the steps are used up"
        return "the episodes are done" if self._training.episodes >= self._last_episode else None

    def closing_seconds(self) -> float:
        episodes = self._state.config.eval_episodes + self._state.config.test_episodes
        return 1.1 * episodes * self._episode_seconds + 1.0

    def _practice(self, goals: Sequence[str], pausing: bool) -> Job | None:
        """No job takes the run's counts past their limits."""
        config, progress = self._state.config, self._state.progress
        halt = min(self._last_step, self._training.pause_at)
        allowance = halt - progress.steps - self._promised_steps
        if allowance <= 0:
            return None

        def draw(pool: Sequence[str]) -> EpisodeState | None:
            if pausing or progress.episodes + self._open_episodes >= self._last_episode:
                return None
            self._open_episodes += 1
            return self._curriculum.practice(pool)

        if (start := self._episode_for(goals, draw)) is None:
            return None
        left = config.world.max_steps - start.steps
        limit = int(min(config.chains.goal_steps, left, allowance))
        self._promised_steps += limit
        lesson = config.teaching.lessons and self._state.is_taught(start.active)
        learns = not (start.probing or progress.goals[start.active].resting)
        return Practise(start, self._seed(), limit, lesson, learns)

    def _episode_for(
        self, goals: Sequence[str], draw: Callable[[Sequence[str]], EpisodeState | None]
    ) -> EpisodeState | None:
        """An episode whose active goal is one of these. `draw` begins one on the goals it is given.

        New episodes are drawn on all the goals, even if they then wait for another worker: a busy
        worker would otherwise only ever take over, and never practise from the reset pose. Once
        many wait, a worker with time to spare keeps to its own goals.
        """
        state, every = self._state, self._state.learning
        while True:
            for place, waiting in enumerate(self._waiting):
                if waiting.active in goals:
                    del self._waiting[place]
                    return sometimes_overshot(state.practice_goals, waiting, state.rng)
            own = [goal for goal in goals if goal in every]
            if not own or not (new := draw(every if len(self._waiting) <= len(every) else own)):
                return None
            self._waiting.append(new)

    def _seed(self) -> int:
        return int(self._state.rng.integers(2**63))

    def _has_left_the_teacher(self) -> bool:
        """Until the imitation term has half faded, the pace is the teacher's and stands still."""
        settings, goals = self._state.config.sac, self._state.progress.goals
        updates = statistics.fmean(goals[goal].updates for goal in self._state.learning)
        return not settings.imitation_weight or updates >= settings.imitation_fade / 2


def _curves(result: Evaluation) -> dict[str, dict[str, float | None]]:
    figures = result.figures()
    values = {name: figures[name] for name in ("finished", "held", "in_order", "steps")}
    for goal, tally in figures["goals"].items():
        values |= {f"{goal}/{name}": tally[name] for name in ("success", "steps")}
    usual = result.gravity == result.scene.own_gravity
    return {"eval" if usual else f"eval_gravity_{result.gravity:g}": values}
