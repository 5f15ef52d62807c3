"""The training loop."""

import contextlib
import functools
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from checkpoints.files import DamagedError
from checkpoints.run import Run
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import TEST_SEED, VALIDATION_SEED, draw_orders
from meta_agent.evaluation.results import EpisodeResult, Evaluation
from meta_agent.training.controllers import is_trained
from meta_agent.training.display import Display
from meta_agent.training.jobs import Job, JobResult, Practise
from meta_agent.training.metrics import MetricsLogger
from meta_agent.training.pool import WorkerPool
from meta_agent.training.state import TrainingState
from meta_agent.training.validation import merit

SAVE_SECONDS = 20.0
_EXIT_SECONDS = 2.0

JobSource = Callable[[Sequence[str], bool], Job | None]
"""Gives a job for the worker with these goals. When told that a pause is due, it only finishes."""


class Trainer:
    """Keeps a pool busy, and between episodes evaluates and saves.

    Args:
        stop: Once set, training saves and raises `KeyboardInterrupt`.
        started: The `time.monotonic()` from which the limit in minutes counts.
    """

    def __init__(
        self,
        state: TrainingState,
        run: Run,
        pool: WorkerPool,
        display: Display,
        stop: threading.Event,
        started: float,
    ) -> None:
        self._state, self._schedule, self._config = state, state.schedule, state.config
        self._run, self._pool, self._display, self._stop = run, pool, display, stop
        limits, totals = self._config.limits, self._schedule.totals
        self._origin = started - self._schedule.seconds
        self._budget = 60 * (limits.minutes or math.inf)
        self._deadline = started + self._budget - _EXIT_SECONDS
        self._last_step = totals.steps + (math.inf if limits.steps is None else limits.steps)
        episodes = math.inf if limits.episodes is None else limits.episodes
        self._last_episode = totals.episodes + episodes
        self._may_stop_early = limits.early_stop and limits.steps is limits.episodes is None
        self._saved_at, self._episode_seconds = time.monotonic(), 0.0
        self._evaluated_at = totals.steps if state.validation.due_at else None
        self._ready, self._longest_job = False, 0.0
        self._best_merit = self._stored_merit()
        self.seconds: dict[str, float] = defaultdict(float)
        """Wall-clock time by activity."""

    def train(self) -> str:
        """Returns why it stopped."""
        self._logbook = MetricsLogger(self._run.folder, self._state.logs)
        with contextlib.closing(self._logbook), self._display:
            while not (reason := self._reason_to_stop()):
                self._advance()
                if time.monotonic() - self._saved_at > SAVE_SECONDS:
                    self._save()
            self._schedule.abandon_chains()
            if not self._stop.is_set() and self._evaluated_at != self._schedule.totals.steps:
                self._evaluate()
            self._save()
            self._show("saved")
        if self._stop.is_set():
            raise KeyboardInterrupt
        return reason

    def test(self) -> Evaluation | None:
        """Tests the best checkpoint on unseen seeds, for as many episodes as there is time."""
        if not self._run.best.exists():
            return None
        best = PolicyWeights.from_checkpoint(self._run.best.load())
        return self._play(best, self._config.test_episodes, TEST_SEED)

    def _advance(self) -> None:
        """Does the next thing that is due, until there is a reason to pause."""
        schedule = self._schedule
        if schedule.lacks_demonstrations():
            self._work("demonstrating", schedule.demonstration)
        elif schedule.lacks_imitation():
            self._work("imitating", schedule.imitation)
        elif self._evaluation_due():
            self._evaluate()
        else:
            source = functools.partial(
                schedule.practice, last_step=self._last_step, last_episode=self._last_episode
            )
            steps, updates = schedule.totals.steps, schedule.totals.updates
            seconds = self._work("practising", source)
            if schedule.totals.steps > steps:
                speed = {
                    "steps_per_second": (schedule.totals.steps - steps) / seconds,
                    "updates_per_second": (schedule.totals.updates - updates) / seconds,
                }
                self._logbook.scalars("speed", speed, schedule.totals.steps)

    def _work(self, activity: str, source: JobSource) -> float:
        """Gives out jobs until the source has none and every worker is idle. Returns the time."""
        began, idle = time.monotonic(), set(range(len(self._pool.goals)))
        while True:
            pausing = (
                self._stop.is_set()
                or self._out_of_time()
                or time.monotonic() - self._saved_at > SAVE_SECONDS
                or (activity == "practising" and self._evaluation_due())
            )
            sent = time.monotonic()
            for worker in sorted(idle):
                if job := source(self._pool.goals[worker], pausing):
                    idle.remove(worker)
                    self._pool.send(worker, "do", job)
            if len(idle) == len(self._pool.goals):
                return self._spent(activity, began)
            worker, report = self._pool.receive()
            self._longest_job = max(self._longest_job, time.monotonic() - sent)
            idle.add(worker)
            self._absorb(report)
            self._show(activity)

    def _absorb(self, report: JobResult) -> None:
        ended = self._state.absorb(report)
        if isinstance(report.job, Practise):
            began = time.monotonic()
            self._logbook.practice(report, ended, self._schedule)
            self._spent("logging", began)

    def _evaluate(self) -> None:
        """Tests the controllers as they are, and keeps them if they are the best so far."""
        if time.monotonic() - self._saved_at > SAVE_SECONDS / 2 or not self._run.latest.exists():
            self._save()  # this may take a while; and a run with a `best` must have a `latest`
        self._show("evaluating")
        began, step = time.monotonic(), self._schedule.totals.steps
        self._pool.fetch_controllers()
        repertoire = self._state.policy_weights()
        result = self._play(repertoire, self._config.eval_episodes, VALIDATION_SEED)
        if result is None or result.episodes < self._config.eval_episodes:
            return  # cut short, by the clock or by a signal
        self._episode_seconds = self._spent("evaluating", began) / result.episodes
        self._evaluated_at = step
        if self._evaluation_due():  # the one at a command's end must not affect a resumed run
            self._state.validation.record(result, step)
            self._ready = self._state.validation.ready
        is_best = merit(result) >= self._best_merit
        if is_best:
            self._keep_as_best(repertoire, merit(result))
        self._schedule.seconds = time.monotonic() - self._origin
        self._logbook.evaluation(result, self._schedule)
        self._display.evaluation(result, step, is_best)

    def _play(self, repertoire: PolicyWeights, episodes: int, seed: int) -> Evaluation | None:
        """Shares out test episodes, one at a time, until they are done or there is no time."""
        goals = tuple(repertoire.controllers)
        waiting = list(enumerate(draw_orders(goals, "random", episodes, seed)))[::-1]
        idle, briefed = set(range(len(self._pool.goals))), set()
        trials: list[EpisodeResult] = []
        while True:
            while (
                idle and waiting and not self._stop.is_set() and time.monotonic() < self._deadline
            ):
                worker, (number, order) = idle.pop(), waiting.pop()
                news = None if worker in briefed else repertoire
                briefed.add(worker)
                self._pool.send(worker, "test", news, order, seed + number)
            if len(idle) == len(self._pool.goals):
                return Evaluation(goals, trials, repertoire.gravity) if trials else None
            worker, trial = self._pool.receive()
            idle.add(worker)
            trials.append(trial)

    def _save(self) -> None:
        began = time.monotonic()
        self._pool.fetch_controllers()
        self._schedule.seconds = began - self._origin
        self._state.logs = self._logbook.flush()
        self._state.save(self._run.latest)
        unjudged = not (self._best_merit and self._config.eval_episodes)
        if unjudged and all(map(is_trained, self._state.controllers.values())):
            self._keep_as_best(self._state.policy_weights(), [])  # so that the run can be tested
        self._saved_at = began
        self._spent("saving", began)

    def _keep_as_best(self, repertoire: PolicyWeights, score: list[float]) -> None:
        repertoire.save(self._run.best, score, self._schedule.totals.steps)
        self._best_merit = score

    def _stored_merit(self) -> list[float]:
        """The score to beat: none, if the best so far is for other goals or another gravity."""
        if not self._run.best.exists():
            return []
        try:
            saved = self._run.best.load()
        except DamagedError as error:
            self._display.say(f"{error}; the next evaluation replaces it.")
            return []
        best = PolicyWeights.from_checkpoint(saved)
        same = set(best.controllers) == set(self._config.goals)
        return saved.facts["merit"] if same and best.gravity == self._config.kitchen.gravity else []

    def _evaluation_due(self) -> bool:
        trained = all(r.updates or r.imitation_updates for r in self._schedule.records.values())
        due = self._schedule.totals.steps >= self._state.validation.due_at
        return trained and due and self._config.eval_episodes > 0

    def _reason_to_stop(self) -> str | None:
        schedule = self._schedule
        if self._stop.is_set():
            return "interrupted"
        if self._out_of_time():
            return "the time is up"
        if self._ready and self._may_stop_early:
            return "it is reliable, and no longer getting quicker"
        preparing = schedule.lacks_demonstrations() or schedule.lacks_imitation()
        if preparing or self._evaluation_due():
            return None
        if schedule.totals.steps >= self._last_step:
            return "the steps are used up"
        return "the episodes are done" if schedule.totals.episodes >= self._last_episode else None

    def _out_of_time(self) -> bool:
        """Leaves time for the last evaluation and the final test: at most a quarter of it all."""
        episodes = self._config.eval_episodes + self._config.test_episodes
        reserve = min(1.1 * episodes * self._episode_seconds + 1.0, self._budget / 4)
        return time.monotonic() > self._deadline - reserve - 2 * self._longest_job

    def _show(self, activity: str) -> None:
        self._display.progress(activity, self._schedule)

    def _spent(self, activity: str, began: float) -> float:
        seconds = time.monotonic() - began
        self.seconds[activity] += seconds
        return seconds
