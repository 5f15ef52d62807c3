"""The loop of `brigade distil`: workers play with the student as it is, and it learns from them."""

import contextlib
import dataclasses
import itertools
import math
import statistics
import threading
import time
from collections import defaultdict, deque
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass

import joblib
import numpy as np
import torch

from checkpoints.run import Run
from checkpoints.store import Checkpoint
from meta_agent.config.distillation import MOST_WORKERS, Distillation
from meta_agent.config.extras import checked_device
from meta_agent.console import clock, say
from meta_agent.control.student import StudentWeights
from meta_agent.control.weights import PolicyWeights
from meta_agent.distilling.collecting import Collected, Job, collect
from meta_agent.distilling.learner import BATCH, Learner, Memory
from meta_agent.distilling.network import Network
from meta_agent.language.reader import Reader
from meta_agent.processes import (
    free_memory,
    noticing_death,
    one_thread,
    process_count,
    process_pool,
)
from meta_agent.viewing.events import EventFile
from wrappers.phrasings import seen_phrasings
from wrappers.rendering.screen import checked_size

_JOB_STEPS = 400
_REPLAYS = 8
"""How often the student learns from a step, on average."""
_WEANING = 15_000
"""Over so many steps, the expert's share in the driving falls from all to nothing."""
_ALL_BYTES, _PROCESS_BYTES, _LEAST_BYTES = 5_100_000_000, 700_000_000, 1_000_000_000
"""The memory of steps gets what the processes leave of the whole, and at least the last figure."""
_SAVE_SECONDS = 30.0


@dataclass
class Totals:
    """A run's counters, over all the commands that have trained it."""

    jobs: int = 0
    steps: int = 0
    updates: int = 0
    seconds: float = 0.0


class Distiller:
    """Trains the student of a run: a new one, or the one that was `saved`."""

    def __init__(
        self, expert: PolicyWeights, settings: Distillation, run: Run, saved: Checkpoint | None
    ) -> None:
        self._expert, self._settings, self._run = expert.actors_only(), settings, run
        goal_set, size = expert.goal_set, checked_size(settings.size)
        with torch.random.fork_rng([]):
            torch.manual_seed(settings.seed)
            network = Network(expert.scene, settings)
        self._learner = Learner(network, checked_device(settings.device))
        self.totals = Totals(**saved.facts["totals"]) if saved else Totals()
        if saved:
            self._learner.restore(saved.arrays, self.totals.updates)
            self._student = StudentWeights.from_stored(saved)
        else:
            reader = Reader.fit({name: seen_phrasings(goal_set[name]) for name in settings.goals})
            self._student = StudentWeights(
                goal_set, reader, settings.cameras, size, settings.blind, {}
            )
        self._workers = settings.workers or min(process_count(), MOST_WORKERS)
        room = max(_LEAST_BYTES, _ALL_BYTES - (self._workers + 1) * _PROCESS_BYTES)
        self._memory = Memory(min(room, free_memory() // 3))
        self._recent: dict[str, list[float]] = defaultdict(list)
        """What has been measured since the last save."""

    def train(self, interrupted: threading.Event, started: float) -> None:
        """Goes on until a limit is reached, counted from the moment when the command `started`."""
        settings, totals = self._settings, self.totals
        deadline = started + 60 * (settings.minutes or math.inf)
        last_step, saved_at = totals.steps + (settings.steps or math.inf), started
        with contextlib.ExitStack() as exits:
            events = EventFile(self._run.folder / "tensorboard")
            exits.callback(events.close)
            exits.enter_context(one_thread())
            torch.set_num_threads(
                max(1, joblib.cpu_count() // 3)
            )  # learning is a third of the work
            for collected in exits.enter_context(contextlib.closing(self._collect(interrupted))):
                self._learn(collected)
                now = time.monotonic()
                is_over = interrupted.is_set() or now >= deadline or totals.steps >= last_step
                if is_over or now - saved_at > _SAVE_SECONDS:
                    totals.seconds, saved_at = totals.seconds + now - saved_at, now
                    self._save()
                    self._report(events, started)
                if is_over:
                    return

    def _collect(self, interrupted: threading.Event) -> Generator[Collected, None, None]:
        """Keeps the workers playing while the caller learns, and gives their results in turn."""
        settings, workers, pending = self._settings, self._workers, deque[Future[Collected]]()
        steps = min(_JOB_STEPS, settings.steps or _JOB_STEPS)
        with noticing_death(interrupted.is_set), process_pool(workers) as pool:
            for number in itertools.count(self.totals.jobs):
                finished = pending.popleft().result() if len(pending) == workers else None
                share = max(0.0, 1 - self.totals.steps / _WEANING)
                job = Job(number, steps, self._learner.averaged(), share)
                pending.append(pool.submit(collect, self._expert, settings, job))
                if finished:
                    yield finished

    def _learn(self, collected: Collected) -> None:
        memory, totals, new = self._memory, self.totals, len(collected.steps.action)
        memory.add(collected.steps)
        totals.jobs, totals.steps = totals.jobs + 1, totals.steps + new
        self._recent["success"] += [1.0] * collected.done + [0.0] * collected.failed
        # Pictures are not saved, so a resumed run starts with an empty memory. Learning from its
        # first few episodes at the full rate would make the student forget the rest.
        refilled = len(memory) / min(totals.steps, memory.capacity)
        rng = np.random.default_rng([self._settings.seed, totals.jobs, 1])
        for _ in range(round(refilled * new * _REPLAYS / BATCH)):
            for name, loss in self._learner.update(memory.sample(BATCH, rng)).items():
                self._recent[f"{name}_loss"].append(loss)
        totals.updates = self._learner.updates

    def _save(self) -> None:
        """`best` is the student alone, and `latest` also has what resuming needs."""
        student = dataclasses.replace(self._student, network=self._learner.averaged())
        facts, arrays = student.to_stored()
        self._run.best.save(facts, arrays)
        facts |= {"settings": vars(self._settings), "totals": vars(self.totals)}
        self._run.latest.save(facts, arrays | self._learner.to_stored())

    def _report(self, events: EventFile, started: float) -> None:
        """It follows a save, so that no curve doubles back when a killed run is resumed."""
        means = {name: statistics.fmean(values) for name, values in self._recent.items()}
        events.scalars("student", means, self.totals.steps)
        events.flush()
        helped = ", with the expert's help" * (self.totals.steps < _WEANING)
        done = f"{means['success']:.0%} of the last {len(self._recent['success'])} commands done"
        say(f"{clock(started)} step {self.totals.steps:,}: {done}{helped}")
        self._recent.clear()
