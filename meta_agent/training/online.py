"""The usual recipe: demonstrations, then imitation, then practice, judged in the stock kitchen."""

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Sequence

from buffers import ReplayBuffer
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import VALIDATION_SEED
from meta_agent.evaluation.results import Evaluation
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.callbacks import Score, Training
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.dispatch import Dispatcher
from meta_agent.training.jobs import Demonstrate, Imitate, Job, JobResult
from meta_agent.training.loop import Play
from meta_agent.training.pool import WorkerPool, start_workers
from meta_agent.training.selection import Merit, beats, is_close_call, merit
from meta_agent.training.teaching import prepare_teacher
from wrappers.stock import GRAVITY

_SECONDS_A_GOAL = 0.1
"""About what a test episode takes, for each of its goals."""
_MOST_ROUNDS, _MOST_EPISODES = 5, 100
"""An evaluation plays further rounds of `eval_episodes` until it has either of these."""


class OnlineRecipe:
    """A `loop.Recipe`. `env` and `buffers` are as `start_workers` takes them."""

    def __init__(
        self,
        training: Training,
        env: UserEnv | None = None,
        buffers: dict[str, ReplayBuffer] | None = None,
    ) -> None:
        self._training, self._state, self._env, self._buffers = (
            training,
            training.state,
            env,
            buffers,
        )
        self._curriculum, self._dispatcher = Curriculum(self._state), Dispatcher(self._state)
        config, limits = self._state.config, self._state.config.limits
        prepare_teacher(training)
        self.evaluates = config.eval_episodes > 0
        self._last_step = training.steps + (math.inf if limits.steps is None else limits.steps)
        episodes = math.inf if limits.episodes is None else limits.episodes
        self._last_episode = training.episodes + episodes
        self._may_stop_early = limits.early_stop and limits.steps is limits.episodes is None
        self._ready = False
        self._episode_seconds = _SECONDS_A_GOAL * len(config.goals)  # until one has been timed

    def workers(self) -> contextlib.AbstractContextManager[WorkerPool]:
        return start_workers(self._state, self._training.run.latest, self._env, self._buffers)

    def activity(self) -> str:
        if self._curriculum.lacks_demonstrations():
            return "demonstrating"
        return "imitating" if self._curriculum.lacks_imitation() else "practising"

    def next_job(self, goals: Sequence[str], pausing: bool) -> Job | None:
        if self._training.activity == "demonstrating":
            return self._dispatcher.demonstration(goals, pausing)
        if self._training.activity == "imitating":
            return self._dispatcher.imitation(goals, pausing)
        last_step = min(self._last_step, self._training.pause_at)
        return self._dispatcher.practice(goals, pausing, last_step, self._last_episode)

    def absorb(self, result: JobResult) -> None:
        self._dispatcher.absorb(result)
        if isinstance(result.job, Demonstrate):
            goal = result.job.start.chain.active
            if self._curriculum.has_just_given_up(goal):
                self._training.say(
                    f"{goal}: the teacher never succeeds, so it has no demonstration."
                )
        if isinstance(result.job, Imitate):  # imitation is evaluated before practice builds on it
            self._state.validation.due_at = self._training.steps

    def evaluation_due(self) -> bool:
        if not self.evaluates or self._training.steps < self._state.validation.due_at:
            return False
        counts = self._state.progress.goals.values()
        trained = all(done.updates or done.imitation_updates for done in counts)
        return trained and self.activity() == "practising"

    def evaluate(self, weights: PolicyWeights, play: Play, best: Merit) -> Score | None:
        began, step, validation = time.monotonic(), self._training.steps, self._state.validation
        episodes = self._state.config.eval_episodes
        result = play(episodes, VALIDATION_SEED)
        if result is None or result.episodes < episodes:
            self._training.say(
                f"The evaluation at step {step:,} was cut short; `best` is unchanged."
            )
            return None
        self._episode_seconds = (time.monotonic() - began) / episodes
        may_stop = False
        if self.evaluation_due():  # the extra one at a command's end must not affect a resumed run
            validation.record(result, step, self._state.config.eval_every)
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
        return Score(merit(whole), is_best, summary, _curves(result), step, result)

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

    def _has_left_the_teacher(self) -> bool:
        """Until the imitation term has half faded, the pace is the teacher's and stands still."""
        settings, goals = self._state.config.sac, self._state.progress.goals.values()
        updates = statistics.fmean(done.updates for done in goals)
        return not settings.imitation_weight or updates >= settings.imitation_fade / 2


def _curves(result: Evaluation) -> dict[str, dict[str, float | None]]:
    figures = result.figures()
    values = {name: figures[name] for name in ("finished", "held", "in_order", "steps")}
    for goal, tally in figures["goals"].items():
        values |= {f"{goal}/{name}": tally[name] for name in ("success", "steps")}
    return {"eval" if result.gravity == GRAVITY else f"eval_gravity_{result.gravity:g}": values}
