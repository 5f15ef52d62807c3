"""The training loop. It keeps the workers busy, and in between it evaluates and saves.

What the workers do, and how weights are judged, is up to a `Schedule`: online.py has the usual one,
and the offline study another. Everything that only watches is a `Callback`.
"""

import contextlib
import functools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from checkpoints.files import DamagedError
from meta_agent.config.settings import TEST_SEED
from meta_agent.console import tracked
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import draw_orders
from meta_agent.evaluation.results import Evaluation, Played
from meta_agent.training.callbacks import Callback, Score, Training
from meta_agent.training.checkpointing import save_state
from meta_agent.training.controllers import is_trained
from meta_agent.training.pool import WorkerPool
from meta_agent.training.worker import Job, JobResult

SAVE_SECONDS = 20.0
_EXIT_SECONDS = 2.0
_RESTING_IN_A_TEST = 2

Play = Callable[[int, int], Evaluation | None]
"""Plays so many test episodes from a first seed, or as many of them as there is time for."""


class Schedule(Protocol):
    """A way of training."""

    evaluates: bool
    """If it does not, the best checkpoint is simply the latest."""

    def workers(self) -> contextlib.AbstractContextManager[WorkerPool]:
        """Starts workers that hold the data to learn from."""

    def activity(self) -> str:
        """The name of the kind of work that is due."""

    def next_job(self, goals: Sequence[str], pausing: bool) -> Job | None:
        """A job for the worker with these goals. While `pausing`, nothing new is begun."""

    def absorb(self, result: JobResult) -> None:
        """Takes a job's result into the state."""

    def evaluation_due(self) -> bool: ...

    def evaluate(self, weights: PolicyWeights, play: Play, best: list[float], /) -> Score | None:
        """Judges these weights against the best one's merit, or gives None if it was cut short."""

    def merit_of(self, best: PolicyWeights, stored: list[float]) -> list[float]:
        """The merit that an evaluation needs to replace `best`, which was saved with `stored`."""

    def reason_to_stop(self) -> str | None: ...

    def closing_seconds(self) -> float:
        """About how long the last evaluation and the final test will take."""


class Trainer:
    """Runs a schedule on a pool of workers."""

    def __init__(
        self,
        training: Training,
        schedule: Schedule,
        pool: WorkerPool,
        callbacks: Sequence[Callback],
    ) -> None:
        self._training, self._schedule = training, schedule
        self._pool, self._callbacks = pool, callbacks
        self._state, self._run = training.state, training.run
        training.fetch_controllers = pool.fetch_controllers
        self._origin = training.started - self._state.progress.seconds
        self._budget = 60 * (self._state.config.limits.minutes or math.inf)
        self._deadline = training.started + self._budget - _EXIT_SECONDS
        self._saved_at, self._unsaved = time.monotonic(), True
        self._best_merit = self._stored_merit()
        self.seconds: dict[str, float] = defaultdict(float)
        """Wall-clock time by activity."""
        self.reason, self.workers = "", len(pool.goals)
        self.test: Evaluation | None = None

    def train(self, test: bool = False) -> None:
        """Trains until there is a reason to stop. With `test`, it then tests the best checkpoint on
        unseen seeds, for as many episodes as there is time."""
        with contextlib.ExitStack() as started:
            for callback in self._callbacks:
                callback.on_start(self._training)
                started.callback(callback.on_end, self._training)
            while not (reason := self._reason_to_stop()):
                if self._schedule.evaluation_due():
                    self._evaluate()
                else:
                    self._work()
                if self._save_due():
                    self._save()
            if self._schedule.evaluates and self._lacks_evaluation():
                self._evaluate()
            if not self._training.interrupted.is_set():
                self._unsaved |= len(self._state.learning) < len(self._state.controllers)
                self._state.end_rest()
            if self._unsaved:
                self._save()
        if self._training.interrupted.is_set():
            raise KeyboardInterrupt
        self.reason, episodes = reason, self._state.config.test_episodes
        if test and episodes and self._run.best.exists():
            best = PolicyWeights.load(self._run.folder).with_simulator_of(self._state.goal_set)
            self.test = self._play(best, episodes, TEST_SEED)
            if (played := self.test.episodes if self.test else 0) < episodes:
                fate = f"cut short at {played} of {episodes} episodes" if played else "skipped"
                cause = "interrupted" if self._training.interrupted.is_set() else "the time is up"
                self._training.say(f"The final test was {fate}: {cause}.")

    def _work(self) -> None:
        """Gives out jobs until the schedule has none and every worker is idle."""
        training, pool, schedule = self._training, self._pool, self._schedule
        training.activity, self._unsaved = schedule.activity(), True
        idle = set(range(len(pool.goals)))
        with self._timed(training.activity):
            while True:
                stopping = training.stopping or training.interrupted.is_set()
                pausing = stopping or self._save_due() or schedule.evaluation_due()
                seconds = self._seconds_left()
                for worker in sorted(idle) if seconds > 0 else ():
                    if job := schedule.next_job(pool.goals[worker], pausing):
                        idle.remove(worker)
                        pool.send(worker, "do", job, seconds)
                if len(idle) == len(pool.goals):
                    break
                worker, training.result = pool.receive()
                idle.add(worker)
                schedule.absorb(training.result)
                for callback in self._callbacks:
                    callback.on_job(training)
        pool.fetch_controllers()  # which also waits for any updates on a worker's second core
        for callback in self._callbacks:
            callback.on_pause(training)

    def _evaluate(self) -> None:
        """Judges the controllers as they are, and keeps them if they are the best so far."""
        # An evaluation may take long, and a run with a `best` needs a `latest`.
        if self._unsaved and (self._save_due(0.5) or not self._run.latest.exists()):
            self._save()
        training = self._training
        with self._timed("evaluating"):
            weights = self._state.policy_weights()
            play = functools.partial(self._play, weights)
            score = self._schedule.evaluate(weights, play, self._best_merit)
        if score is None:
            return
        training.score = score
        if score.is_best:
            # An estimate's merit is not stored, so that any later evaluation by playing wins.
            merit = score.merit if score.evaluation else []
            weights.write(self._run.best, merit, training.steps, self._unusual_in_tests())
            self._best_merit = score.merit
        self._state.evaluated_weights = weights.digest
        self._state.progress.seconds = time.monotonic() - self._origin
        for callback in self._callbacks:
            callback.on_evaluation(training)
        self._save()

    def _play(self, weights: PolicyWeights, episodes: int, seed: int) -> Evaluation | None:
        """Shares out test episodes, one at a time, until they are done or there is no time."""
        state, pool, goals = self._state, self._pool, tuple(weights.controllers)
        orders = draw_orders(goals, "random", episodes, seed)
        orders = tracked(orders, "testing", episodes) if seed == TEST_SEED else orders
        waiting = enumerate(map(self._mostly_learning, orders), seed)
        idle, have_weights = set(range(len(pool.goals))), set()
        results: list[Played] = []
        while True:
            while idle and self._may_play() and (episode := next(waiting, None)):
                worker, (episode_seed, order) = idle.pop(), episode
                new_weights = None if worker in have_weights else weights
                pool.send(worker, "test", new_weights, order, episode_seed)
                have_weights.add(worker)
            if len(idle) == len(pool.goals):
                break
            worker, result = pool.receive()
            idle.add(worker)
            results.append(result)
        if not results:
            return None
        found, settings = (goals, results, weights.scene), state.config.randomisation
        return Evaluation(*found, weights=weights.provenance(), randomisation=settings)

    def _mostly_learning(self, order: list[str]) -> list[str]:
        """An episode's goals, with only the first few of any that rest."""
        learning = self._state.learning
        resting = [goal for goal in order if goal not in learning]
        return [goal for goal in order if goal not in resting[_RESTING_IN_A_TEST:]]

    def _save(self) -> None:
        with self._timed("saving"):
            self._state.progress.seconds = time.monotonic() - self._origin
            save_state(self._state, self._run.latest)
            judged = self._schedule.evaluates and self._best_merit
            if not judged and self._is_trained():
                # Until an evaluation says better, the latest weights are the ones to test.
                self._state.policy_weights().write(self._run.best, [], self._training.steps)
        self._saved_at, self._unsaved = time.monotonic(), False

    def _stored_merit(self) -> list[float]:
        """The merit needed to replace `best`: none if it is for other goals, scene or tests."""
        if not self._run.best.exists():
            return []
        try:
            saved = self._run.best.load()
        except DamagedError as error:
            self._training.say(f"{error}; the next evaluation replaces it.")
            return []
        if saved.damage:
            self._training.say(f"{saved.damage}; `best` is the save before it.")
        best, state = PolicyWeights.from_stored(saved), self._state
        if set(best.controllers) != set(state.config.goals) or best.scene != state.goal_set.scene:
            return []
        selection = saved.facts["selection"]
        comparable = selection["test"] == self._unusual_in_tests()
        return self._schedule.merit_of(best, selection["merit"] if comparable else [])

    def _unusual_in_tests(self) -> list[str]:
        """What sets the evaluations apart from the usual test of all the goals."""
        state = self._state
        resting = [f"{goal} rests" for goal in state.controllers if goal not in state.learning]
        return [*state.config.randomisation.differences(), *resting]

    def _lacks_evaluation(self) -> bool:
        """Whether there are trained weights that no evaluation has seen, or no `best` to show."""
        seen = self._state.policy_weights().digest == self._state.evaluated_weights
        return self._is_trained() and not (seen and self._best_merit)

    def _is_trained(self) -> bool:
        return all(map(is_trained, self._state.controllers.values()))

    def _reason_to_stop(self) -> str | None:
        if self._training.interrupted.is_set():
            return "interrupted"
        if self._training.stopping:
            return "a callback asked for it"
        return "the time is up" if self._seconds_left() <= 0 else self._schedule.reason_to_stop()

    def _seconds_left(self) -> float:
        """The time left for jobs. Up to a quarter of the budget is kept for the closing tests."""
        reserve = min(self._schedule.closing_seconds(), self._budget / 4)
        return self._deadline - reserve - time.monotonic()

    def _may_play(self) -> bool:
        return not self._training.interrupted.is_set() and time.monotonic() < self._deadline

    def _save_due(self, share: float = 1.0) -> bool:
        return time.monotonic() - self._saved_at > share * SAVE_SECONDS

    @contextlib.contextmanager
    def _timed(self, activity: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[activity] += time.monotonic() - began
