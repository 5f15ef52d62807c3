"""What to do next: demonstrations, then imitation, then chains of practice. And the count kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meta_agent.config.settings import Config
from meta_agent.control.chain import Chain
from meta_agent.control.planner import HandoverCosts
from meta_agent.training.failure_starts import FailureStarts
from meta_agent.training.jobs import (
    Attempt,
    Demonstrate,
    EpisodeState,
    Imitate,
    Job,
    JobResult,
    Practise,
)
from wrappers.goals import reached_goals

FAILURE_COST = 100
"""The steps that a failed attempt counts as, when orders are compared."""
_IMITATION_JOB = 500
_REFRESHER = 0.3
"""Of the first imitation's length."""
_BACKLOG = 3
"""Tickets waiting for other workers, beyond which a worker's new chains keep to its own goals."""
_BLOW_UPS = 20


@dataclass
class GoalRecord:
    """A goal's counters. `success` and `length` are running means over recent practice."""

    recorded: int = 0
    """Demonstrations from the user's files."""
    scripted: int = 0
    teacher_attempts: int = 0
    imitation_updates: int = 0
    attempts: int = 0
    steps: int = 0
    updates: int = 0
    success: float = 0.0
    length: float = 0.0
    refresher: int = 0
    """Imitation updates still owed because a goal was added, which brought new hand-overs."""


@dataclass
class Totals:
    """A run's counters. Only practice counts as steps and episodes."""

    steps: int = 0
    episodes: int = 0
    updates: int = 0
    retry_steps: int = 0


class Schedule:
    """Its decisions follow counts and one generator, never the clock, so a run can be repeated."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.rng = np.random.default_rng(config.seed)
        self.totals = Totals()
        self.records = {goal: GoalRecord() for goal in config.goals}
        self.seconds = 0.0
        """Wall-clock time over all of the run's commands; it is only reported."""
        self.costs = HandoverCosts()
        self.setbacks = FailureStarts()
        self._waiting: list[EpisodeState] = []
        self._promised_steps = self._open_episodes = self._blow_ups = 0

    def is_taught(self, goal: str) -> bool:
        return self.config.teaching.teacher and not self.records[goal].recorded

    def lacks_demonstrations(self) -> bool:
        """Whether the teacher has more to show. It gives up after five tries for each one."""
        wanted = self.config.teaching.demonstrations * len(self.records)
        return any(
            self.is_taught(goal) and max(record.scripted, record.teacher_attempts / 5) < wanted
            for goal, record in self.records.items()
        )

    def order_refreshers(self, goals: Sequence[str]) -> None:
        """These goals will imitate again, once the teacher has shown them from new starts."""
        for goal in goals:
            if self.is_taught(goal) and not self.imitation_due(goal):
                self.records[goal].refresher = int(
                    _REFRESHER * self.config.teaching.pretrain_updates
                )

    def imitation_due(self, goal: str) -> int:
        """The imitation updates that a goal still needs. After practice, only a refresher."""
        record = self.records[goal]
        if record.refresher and record.scripted:
            return record.refresher
        if record.updates or not (record.scripted or record.recorded):
            return 0
        return max(0, self.config.teaching.pretrain_updates - record.imitation_updates)

    def lacks_imitation(self) -> bool:
        return any(map(self.imitation_due, self.records))

    def demonstration(self, goals: Sequence[str], pausing: bool) -> Job | None:
        """A job for the worker that has these goals. When `pausing`, no new chain is begun."""
        taught = [goal for goal in self.records if self.is_taught(goal)]
        own = [goal for goal in goals if goal in taught]
        ticket = self._claim(goals)
        if ticket is None and own and not pausing and self.lacks_demonstrations():
            ticket = self._ticket(self._shuffled(own, taught))
        return Demonstrate(ticket, self._seed()) if ticket else None

    def imitation(self, goals: Sequence[str], pausing: bool) -> Job | None:
        goal = max(goals, key=self.imitation_due)
        if pausing or not (due := self.imitation_due(goal)):
            return None
        return Imitate(goal, min(due, _IMITATION_JOB), self._seed())

    def practice(
        self, goals: Sequence[str], pausing: bool, last_step: float, last_episode: float
    ) -> Job | None:
        """As `demonstration`. No job takes the totals past `last_step` or `last_episode`."""
        allowance = last_step - self.totals.steps - self._promised_steps
        if allowance <= 0:
            return None
        ticket = self._claim(goals)
        if ticket is None:
            if pausing or self.totals.episodes + self._open_episodes >= last_episode:
                return None
            ticket = self._new_episode(goals)
            self._open_episodes += 1
        left = self.config.kitchen.max_steps - ticket.steps
        limit = int(min(self.config.chains.goal_steps, left, allowance))
        self._promised_steps += limit
        lesson = self.config.teaching.lessons and self.is_taught(ticket.chain.active)
        return Practise(ticket, self._seed(), limit, lesson)

    def absorb(self, report: JobResult) -> EpisodeState | None:
        """Takes in a job's result. Returns the practice episode that ended with it, if one did."""
        job, attempt = report.job, report.attempt
        if isinstance(job, Imitate):
            record = self.records[job.goal]
            record.imitation_updates += job.updates
            record.refresher = max(0, record.refresher - job.updates)
            return None
        self._blow_ups = 0 if attempt else self._blow_ups + 1
        if self._blow_ups >= _BLOW_UPS:
            raise FloatingPointError(f"the simulation blew up in {_BLOW_UPS} attempts running")
        record = self.records[job.ticket.chain.active]
        record.scripted += sum(episode.demonstration for episode in report.stored)
        goes_on = attempt is not None and bool(attempt.onward.chain.goals)
        if isinstance(job, Demonstrate):
            record.teacher_attempts += 1
            if attempt and goes_on and attempt.episode.success:
                self._waiting.append(attempt.onward)
            return None
        self._promised_steps -= job.limit
        if attempt:
            self._count(attempt, report.updates)
        if attempt and goes_on:
            self._waiting.append(attempt.onward)
            return None
        self._open_episodes -= 1
        self.totals.episodes += 1
        return attempt.onward if attempt else job.ticket

    def abandon_chains(self) -> None:
        """Drops the episodes that a step limit has cut short."""
        self._waiting, self._open_episodes = [], 0

    def _count(self, attempt: Attempt, updates: int) -> None:
        episode, start = attempt.episode, attempt.start
        record = self.records[episode.goal]
        for counts in (record, self.totals):
            counts.steps += len(episode)
            counts.updates += updates
        if attempt.avoidable and self.config.chains.handover_starts:
            self.setbacks.add(start)
        if start.retry:  # these starts are picked for being hard, and would bias the figures
            self.totals.retry_steps += len(episode)
            return
        record.attempts += 1
        weight = max(1 / record.attempts, 0.02)
        record.success += weight * (episode.success - record.success)
        record.length += weight * (len(episode) - record.length)
        cost = len(episode) if episode.success else FAILURE_COST
        self.costs.record(
            episode.goal, start.previous, reached_goals(episode.observations[0]), cost
        )

    def _new_episode(self, own: Sequence[str]) -> EpisodeState:
        settings, totals = self.config.chains, self.totals
        may_retry = totals.retry_steps < settings.handover_starts * totals.steps
        if may_retry and (ticket := self.setbacks.draw(own, self.rng)):
            return ticket
        goals = list(self.records)
        order = self._shuffled(own, goals)
        # Only the worker with its first goal can open the quickest order, so it does so more often.
        if self.rng.random() < settings.planned_share * len(goals) / len(own):
            quickest = self.costs.quickest_order(goals)
            order = quickest if quickest[0] in own and len(order) == len(goals) else order
        return self._ticket(order[: self.rng.choice(settings.chain_length)])

    def _shuffled(self, own: Sequence[str], goals: Sequence[str]) -> list[str]:
        """A random order that opens with one of the worker's own goals."""
        first = str(self.rng.choice(own))
        rest = [goal for goal in (goals if len(self._waiting) < _BACKLOG else own) if goal != first]
        return [first, *self.rng.permutation(rest).tolist()]

    def _ticket(self, goals: list[str]) -> EpisodeState:
        return EpisodeState(Chain(goals, self.config.chains.carry_action), len(goals))

    def _claim(self, goals: Sequence[str]) -> EpisodeState | None:
        for place, ticket in enumerate(self._waiting):
            if ticket.chain.active in goals:
                return self._waiting.pop(place)
        return None

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))
