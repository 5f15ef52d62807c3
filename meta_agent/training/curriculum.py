"""What each goal still needs, and which episode to play next.

Its choices follow the run's counters and its one generator, never the clock, so a run can be
repeated.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meta_agent.control.planner import LearnedPlanner
from meta_agent.rollout.episodes import Attempt, EpisodeState
from meta_agent.training.state import GoalProgress, TrainingState
from wrappers.goals import Goal, GoalError
from wrappers.goals.conditions import Conditions
from wrappers.goals.starts import arranged, at_rest, origins, pick, places

_TEACHER_TRIES = 5
"""The teacher gives up on a goal after this many attempts for each demonstration wanted."""
_MOST_KINDS_OF_START = 5
RETRIES = 4
"""Each failure earns this many more tries from its start, so effort follows the failure rate."""
GENERATIONS = 3
"""A failed retry earns tries too, but only this many times over: some starts are hopeless."""
_KEPT_FAILURES, _KEPT_ENDS = 30, 20
"""So many starts of failures are kept for each goal, and so many ends of episodes in all."""
_BASE_WEIGHT = 0.1
"""A command gets steps of practice in proportion to this plus its chance of failing."""
_PROBES = 0.02
"""The share of new practice episodes that try a goal in spite of one of its blockers."""
_STARTS_AT_HOME = 0.75
"""While some controllers rest, this share of episodes starts where they would leave the arm."""
_STRAY = 3.0
"""A walk ends once a free body is this many tolerances from each of its places, or is turned by
this many times `Part.square`."""


class Curriculum:
    """It keeps nothing of its own: all that it goes by is in the state."""

    def __init__(self, state: TrainingState) -> None:
        self._state, self._goals = state, state.progress.goals
        self._conditions = Conditions(state.goal_set)

    def describe_source(self, goal: str) -> str:
        """Says where a goal's demonstrations come from."""
        if recorded := self._goals[goal].recorded:
            return f"{recorded} recorded demonstrations; the teacher is off"
        if self._state.is_taught(goal):
            return "demonstrations by the scripted teacher"
        return "the teacher is off, and there are no recordings; it learns from practice alone"

    def lacks_demonstrations(self) -> bool:
        """Whether the teacher has more to show."""
        return any(
            self._state.is_taught(goal) and self._shown(done) < self._wanted[goal]
            for goal, done in self._goals.items()
        )

    def has_just_given_up(self, goal: str) -> bool:
        """Whether the teacher's last attempt at this goal was the last of a row of failures."""
        done = self._goals[goal]
        return not done.scripted and done.teacher_attempts == _TEACHER_TRIES * self._wanted[goal]

    def imitation_due(self, goal: str) -> int:
        """The imitation updates that a goal still needs. After practice, only a refresher's."""
        done = self._goals[goal]
        if done.refresher and done.scripted:
            return done.refresher
        if done.updates or not (done.scripted or done.recorded):
            return 0
        return max(0, self._state.config.teaching.pretrain_updates - done.imitation_updates)

    def lacks_imitation(self) -> bool:
        return any(map(self.imitation_due, self._goals))

    def share_done(self, activity: str) -> float | None:
        """How far the demonstrations or the imitation have come, if that is the activity."""
        goals = self._goals.items()
        if activity == "demonstrating":
            taught = [(g, done) for g, done in goals if self._state.is_taught(g)]
            shares = [self._shown(done) / max(self._wanted[g], 1) for g, done in taught]
        elif activity == "imitating":
            most = max(self._state.config.teaching.pretrain_updates, 1)
            shares = [1 - self.imitation_due(goal) / most for goal in self._state.learning]
        else:
            return None
        return float(np.minimum(shares, 1.0).mean())

    def order_refreshers(self, goals: Sequence[str]) -> None:
        """Has these goals imitate again, once the teacher has shown them from new starts."""
        for goal in goals:
            if self._state.is_taught(goal) and not self.imitation_due(goal):
                self._goals[goal].refresher = self._state.config.teaching.pretrain_updates

    def demonstration(self, goals: Sequence[str]) -> EpisodeState | None:
        """A random chain of these goals for the teacher, if it has more to show.

        Goals that have enough stay in the chains, since the others are shown from their ends.
        """
        taught = list(filter(self._state.is_taught, goals))
        if not (taught and self.lacks_demonstrations()):
            return None
        return self._stretch(taught)

    def practice(self, goals: Sequence[str]) -> EpisodeState:
        """A retry of a failure, or else a chain of these goals, in a random or a planned order.

        Goals with failures take equal turns at retries, so a hard one can't crowd out the others.
        """
        state, settings = self._state, self._state.config.chains
        may_retry = state.progress.retry_steps < settings.handover_starts * state.progress.steps
        stored = state.failure_starts
        failed = list(filter(None, map(self._failures_of, goals))) if may_retry else []
        if not failed:
            planned = state.rng.random() < settings.planned_share
            return self._probe(goals) or self._stretch(goals, planned)
        old = stored[place := pick(pick(failed, state.rng), state.rng)]
        stored[place] = replace(old, tries=old.tries + 1)
        if old.tries + 1 == RETRIES:
            del stored[place]
        # The first retry also plays the goals that the failure cut off.
        return replace(old.anew(old.goals[:1] if old.tries else old.goals), retry=old.retry)

    def correct(self, attempt: Attempt, shown: bool) -> list[str]:
        """Lets a practice attempt correct its goal's conditions, and says what has changed.

        It was not blocked if the teacher has `shown` how to finish it.
        """
        state, episode, start = self._state, attempt.episode, attempt.start
        goal, success = state.goal_set[episode.goal], episode.success or shown
        if not (success or start.probing) and (start.retry or start.repairing):
            return []  # such a start may be hopeless for reasons of its own
        parts = dict.fromkeys(state.goal_set[name].part.name for name in self._goals)
        holding = state.goal_set.reached(episode.observations[0])
        corrected = state.evidence.corrected(goal, self._conditions, parts, holding, success)
        if corrected is goal:
            return []
        before = self._conditions.describe(goal.name)
        state.goal_set = state.goal_set.replacing([corrected])
        self._conditions = Conditions(state.goal_set)
        now = self._conditions.describe(goal.name)
        return [f"Practice shows that {one}." for one in now if one not in before] or [
            f"Practice shows that it is not true that {one}." for one in before if one not in now
        ]

    def review(self, attempt: Attempt, hopeless: bool = False) -> None:
        """Stores a failed practice attempt's start, and tells the planner what the attempt cost.

        If it ends its episode, the walk may go on from there. A failed retry is not stored again if
        it looks `hopeless`, because the teacher could not finish it either.
        """
        state, episode, start, end = self._state, attempt.episode, attempt.start, attempt.onward
        done = state.goal_set.reached(episode.observations[0])
        if start.probing or self._conditions.in_the_way(episode.goal, done):
            return
        generations = 1 if hopeless else GENERATIONS
        if attempt.avoidable and state.config.chains.handover_starts and start.retry < generations:
            if len(earlier := self._failures_of(episode.goal)) >= _KEPT_FAILURES:
                del state.failure_starts[earlier[0]]
            state.failure_starts.append(replace(start, retry=start.retry + 1))
        if start.retry:  # stored starts are picked for being hard, and would bias the costs
            return
        if not start.repairing:  # a goal that has just come undone is far quicker to do again
            state.costs.record(episode.goal, start.previous, done, len(episode), episode.success)
        walks = state.config.chains.walk and not end.goals
        if walks and end.state and self._is_sound(end.state.observation):
            state.walk_ends = [*state.walk_ends[1 - _KEPT_ENDS :], end]

    @functools.cached_property
    def _wanted(self) -> dict[str, int]:
        """The demonstrations wanted of each goal: some for each of its origins and hand-overs."""
        goal_set, each = self._state.goal_set, self._state.config.teaching.demonstrations
        kinds = {g: len(origins(goal_set, goal_set[g])) + len(self._goals) - 1 for g in self._goals}
        return {goal: each * min(count, _MOST_KINDS_OF_START) for goal, count in kinds.items()}

    @staticmethod
    def _shown(done: GoalProgress) -> float:
        """A goal's demonstrations. Many failures of the teacher count as one."""
        return max(done.scripted, done.teacher_attempts / _TEACHER_TRIES)

    def _failures_of(self, goal: str) -> list[int]:
        """Where this goal's starts are among the stored ones, the oldest first."""
        return [n for n, start in enumerate(self._state.failure_starts) if start.active == goal]

    def _probe(self, goals: Sequence[str]) -> EpisodeState | None:
        """Now and then, an attempt at one of these goals with one of its blockers in the way."""
        goal_set, rng = self._state.goal_set, self._state.rng
        options = [(goal, one) for goal in map(goal_set.find, goals) for one in goal.blockers]
        if options and rng.random() < _PROBES:
            goal, blocker = pick(options, rng)
            with contextlib.suppress(GoalError):  # the two parts may have no room for each other
                start = self._conditions.draw_start(
                    map(goal_set.find, self._goals), goal, rng, blocker
                )
                return EpisodeState((goal.name,), arrangement=start, repairing=True, probing=True)
        return None

    def _stretch(self, goals: Sequence[str], planned: bool = False) -> EpisodeState:
        """An episode from an earlier one's end, if any of these goals can follow that, or else from
        a reset. A controller thus meets the scene as the others really leave it."""
        state, goal_set, rng = self._state, self._state.goal_set, self._state.rng
        if state.walk_ends and rng.random() < state.config.chains.walk:
            end = state.walk_ends.pop(0)
            assert end.state
            if commands := self._commands(goals, end.state.observation, end.previous, planned):
                return end.anew(commands)
        scene, doable = goal_set.scene, goal_set[pick(goals, rng)]
        start = self._conditions.draw_start(map(goal_set.find, self._goals), doable, rng)
        first = arranged(scene, scene.reset_state, start)
        commands = self._commands(goals, first.observation, None, planned) or (doable.name,)
        at_home = len(state.learning) < len(self._goals) and rng.random() < _STARTS_AT_HOME
        at_home = at_home and bool(goal_set[commands[0]].home)
        return EpisodeState(commands, arrangement=start, sampled=len(commands), at_home=at_home)

    def _commands(
        self, names: Sequence[str], observation: np.ndarray, previous: str | None, planned: bool
    ) -> tuple[str, ...]:
        """Commands that each move a part, with nothing in their way. The likelier one is to fail
        where it would be given, the likelier it is to be drawn. If `planned`, the planner orders
        the first on each part, and adds the steps that they need."""
        goal_set, costs, rng = self._state.goal_set, self._state.costs, self._state.rng
        goals = [goal_set[name] for name in names]
        goals = [
            goal
            for goal in goals
            if not goal.starts or any(one.reached(observation) for one in origins(goal_set, goal))
        ]
        failure = {goal: costs.fit(goal.name)[1] for goal in goals}
        for goal in (goal for goal in goals if goal.name not in costs.sums):
            failure[goal][0] = 1.0  # a goal that was never tried is taken to fail
        # Long attempts are drawn less often, or a few slow goals would take most of the practice.
        steps = {goal: costs.mean_steps(goal.name) for goal in goals}
        at_first = goal_set.reached(observation)
        holding, commands = set(at_first), list[Goal]()
        # Long walks over few goals would leave little practice of the way from the reset pose.
        length = pick(self._state.config.chains.chain_length, rng)
        for _ in range(min(length, len(self._goals) + 1)):
            held = [goal_set[name] for name in holding]
            options = [g for g in goals if all(g.can_follow(h) for h in held if h.part == g.part)]
            options = [g for g in options if not self._conditions.in_the_way(g.name, holding)]
            if not options:
                break
            context = costs.context(commands[-1].name if commands else previous, holding)
            weights = _BASE_WEIGHT + np.clip([failure[goal] @ context for goal in options], 0, 1)
            weights /= [steps[goal] for goal in options]
            commands.append(chosen := options[rng.choice(len(options), p=weights / weights.sum())])
            holding = {goal.name for goal in held if goal.part != chosen.part} | {chosen.name}
        if not planned:
            return tuple(goal.name for goal in commands)
        firsts = {goal.part: goal.name for goal in reversed(commands)}
        planner = LearnedPlanner(costs, goal_set, names)
        return tuple(planner.plan([*firsts.values()], at_first, previous))

    def _is_sound(self, observation: np.ndarray) -> bool:
        """Whether every free body stands still, about square, and near one of its places."""
        goal_set, any_heading = self._state.goal_set, self._state.config.randomisation.any_heading
        return all(
            any(place.reached(observation, _STRAY) for place in places(goal_set, rest.part))
            and (any_heading or abs(rest.part.heading(observation)) < _STRAY * rest.part.square)
            and rest.part.speed(observation) < rest.speed
            for rest in at_rest(goal_set.scene).values()
            if rest.part.is_free_body
        )
