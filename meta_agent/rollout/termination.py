"""When a practice attempt is over, and where its episode goes from there."""

import copy
import math

import numpy as np

from buffers import Outcome
from meta_agent.config.settings import Config
from meta_agent.rollout.episodes import EpisodeState
from wrappers.goals import Goal, GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.goals.reward import Reward
from wrappers.scene import Kinematics, State

KNOCKED = 0.15
"""A free body that has moved this far, position and quaternion together, was knocked away."""
NUDGED = 1 / 3
"""A free body may be moved by only this share of a goal's `leeway`. Toppling one is rare but can't
be repaired, so a controller must learn to keep clear of it from the near misses."""
TOPPLED = math.cos(math.radians(60))
"""A body that must end upright has toppled once the cosine of its tilt is less than this."""
FURTHER_OFF = 0.03
"""Wherever a part starts, it may get this much further from its goal's course."""


class Termination:
    """Watches one attempt of at most `limit` steps, from its `first` observation.

    It succeeds once the controller has left its part as `Goal.has_left` asks. That is stricter than
    a test, which hands over in the end even at the edge of the tolerance.
    """

    def __init__(
        self,
        config: Config,
        goal_set: GoalSet,
        kinematics: Kinematics,
        start: EpisodeState,
        first: np.ndarray,
        limit: int,
    ) -> None:
        self._config, self._kinematics, self._start = config, kinematics, start
        self._first, self._last, self._limit = first, first, limit
        self._goal_set = goal_set
        self.goal = goal = goal_set[start.active]
        scene, own = goal_set.scene, set(goal.joints)
        # Other goals on the active goal's own joints are bound to change with it.
        in_run = [goal_set.find(name) for name in config.goals]
        others = [one for one in in_run if own.isdisjoint(one.joints)]
        self._kept = {one: _slack(one, first) for one in others if one.reached(first)}
        # A goal with its own `starts` goes only one way, so it is out of turn even if the run lacks
        # it. That does not go for a part that the run moves, which may stand at its threshold.
        in_use = {one.part for one in (goal, *in_run)}
        others += [one for one in goal_set.values() if one.starts and one.part not in in_use]
        self._out_of_turn = [one for one in others if not one.reached(first, one.slack)]
        # What else must stay put, by its place in an observation, and how far it may move.
        parts = [part for part in scene.parts.values() if part.joint not in own]
        carried = {one.part for one in self._kept if one.frame}  # such as a block in a drawer
        parts = [part for part in parts if part not in carried]
        bodies = [part for part in parts if part.is_free_body]
        self._fixed: list[tuple[slice | range, float]] = [
            *((body.joint.observed, KNOCKED) for body in bodies),
            *((body.observed, NUDGED * goal.leeway * body.tolerance) for body in bodies),
            *(
                (part.observed, goal.leeway * part.tolerance)
                for part in parts
                if goal.leeway < math.inf and all(one.part != part for one in self._kept)
            ),
        ]
        self._way = goal.target - scene.reset_pose[goal.qpos]
        self._closest, self._widest = math.inf, max(goal.course, self._aside(first) + FURTHER_OFF)
        self.outcome, self.steps, self._cut_short = Outcome.TIMEOUT, 0, False

    @property
    def over(self) -> bool:
        return self.outcome != Outcome.TIMEOUT or self.steps >= self._limit or self._cut_short

    @property
    def reward(self) -> float:
        """That of the last step, before shaping."""
        success, failure = self.outcome == Outcome.SUCCESS, self.outcome == Outcome.FAILURE
        return Reward(self._config.chains.failure_penalty).of_step(success=success, failure=failure)

    def observe(self, observation: np.ndarray, truncated: bool) -> bool:
        """A `Referee`."""
        self.steps, self._last, self._cut_short = self.steps + 1, observation, truncated
        if self._config.chains.tidy and (self._is_mishap(observation) or self._strays(observation)):
            self.outcome = Outcome.FAILURE
        elif self.goal.has_left(observation, self._kinematics):
            self.outcome = Outcome.SUCCESS
        return self.over

    def onward(self, state: State | None, last_action: np.ndarray | None) -> EpisodeState:
        """The episode after this attempt, which has left the scene in this state."""
        start, settings, name = self._start, self._config.chains, self.goal.name
        success, steps = self.outcome == Outcome.SUCCESS, start.steps + self.steps
        undone = self._undone(self._last)
        goals: tuple[str, ...] = ()
        if not self._cut_short and steps < self._config.world.max_steps:
            if success:
                goals = start.goals[1:]
            elif (
                self.outcome == Outcome.FAILURE and not start.repairing and self._can_repair(undone)
            ):
                goals = (*undone, name)
        hands_over = not settings.reset_between_goals
        return EpisodeState(
            goals,
            state if hands_over else None,
            name if hands_over else None,
            last_action if hands_over and settings.carry_action else None,
            steps=steps,
            sampled=start.sampled,
            reached=min(start.sampled, max(0, start.reached + success - len(undone))),
            repairing=start.repairing or not success,
        )

    def preview(self, observation: np.ndarray, truncated: bool) -> tuple[float, bool, bool]:
        """What a step to this observation is to a user's wrappers: its reward, and whether the
        episode terminates or is truncated there. It changes nothing."""
        after, resets = copy.copy(self), self._config.chains.reset_between_goals
        over = after.observe(observation, truncated)
        ends = over and (resets or not after.onward(None, None).goals)
        decided = after.outcome != Outcome.TIMEOUT
        return after.reward, ends and decided, ends and not decided

    def _undone(self, observation: np.ndarray) -> list[str]:
        return [
            one.name for one, slack in self._kept.items() if not one.reached(observation, slack)
        ]

    def _can_repair(self, undone: list[str]) -> bool:
        """Whether there are goals to repair, and nothing is in their way."""
        if not undone:
            return False
        conditions, holding = Conditions(self._goal_set), self._goal_set.reached(self._last)
        return not any(conditions.in_the_way(name, holding) for name in undone)

    def _is_mishap(self, observation: np.ndarray) -> bool:
        """Whether another goal has been undone or completed, or something else has been moved."""
        return (
            bool(self._undone(observation))
            or any(one.reached(observation) for one in self._out_of_turn)
            or any(math.dist(observation[at], self._first[at]) > limit for at, limit in self._fixed)
        )

    def _strays(self, observation: np.ndarray) -> bool:
        """Whether the goal's own part has toppled, or gone past its target or off its course."""
        goal, distance = self.goal, float(self.goal.distance(observation))
        self._closest = min(self._closest, distance)
        past = distance > max(self._closest + goal.overrun, goal.tolerance)
        toppled = goal.upright and goal.part.uprightness(observation) < TOPPLED
        return toppled or past or self._aside(observation) > self._widest

    def _aside(self, observation: np.ndarray) -> float:
        """The distance from the line between the reset pose and the target, if that matters."""
        if self.goal.course == math.inf:
            return 0.0
        error, way = observation[self.goal.observed] - self.goal.target, self._way
        return math.dist(error, way * (error @ way) / (way @ way))


def _slack(kept: Goal, first: np.ndarray) -> float:
    """How many tolerances a goal that holds at `first` may be from its target.

    A body in a drawer has to stay within one, or it would slide further at each slam. Wherever it
    starts, it may be nudged.
    """
    if not kept.frame:
        return kept.slack
    return max(1.0, float(kept.distance(first)) / kept.tolerance + NUDGED)
