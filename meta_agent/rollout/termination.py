"""When an attempt at a goal is over, and where its episode goes from there."""

import copy
import math

import numpy as np

from buffers import Outcome
from meta_agent.config.settings import Config
from meta_agent.rollout.episodes import EpisodeState
from wrappers.arrangements import AT_REST
from wrappers.goals import GOALS, Goal, GoalSet
from wrappers.leaving import has_left
from wrappers.reward import Reward
from wrappers.scene import SCENE
from wrappers.states import KitchenState

KNOCKED = 0.15
"""A free body that has moved this far, position and quaternion together, was knocked away."""
ASTRAY = 0.06
"""A pushed body that is this much further from its target than it has been has gone past it. It
can't be pushed back, so the attempt has failed."""
OFF_COURSE = 0.15
"""A straight push keeps the kettle this near the line to its target. From about twice as far, no
push can reach the target any more."""
FURTHER_OFF = 0.03
"""Wherever the kettle starts, a straight push may take it this much further from that line."""

_KETTLE = GOALS["kettle"]
_COURSE = _KETTLE.target - SCENE.observe(SCENE.reset_pose)[_KETTLE.observed]


class Termination:
    """Watches one attempt of at most `limit` steps, from its `first` observation."""

    def __init__(
        self, config: Config, goal_set: GoalSet, start: EpisodeState, first: np.ndarray, limit: int
    ) -> None:
        self._config, self._goal_set, self._start = config, goal_set, start
        self._first, self._last, self._limit = first, first, limit
        self.chain = copy.copy(start.chain)
        self.goal = goal_set[self.chain.active]
        # Other goals on the active goal's own joints are bound to change with it.
        own = set(self.goal.joint_names)
        others = {name for name, goal in goal_set.items() if own.isdisjoint(goal.joint_names)}
        precise_run = goal_set.any_precise(config.goals)
        if precise_run:  # a part may then stand right at the threshold of a stock goal not in use
            others &= set(config.goals)
        holding = goal_set.reached(first) & others
        self.chain.completed = sorted(holding.intersection(config.goals))
        self._stock_others = {name for name in others if not goal_set[name].precise}
        self._stock_holding = holding & self._stock_others
        self._precise_completed = [name for name in self.chain.completed if goal_set[name].precise]
        # What else must stay put, by its place in an observation, and how far it may move.
        self._fixed = [
            (j.observed, KNOCKED) for n, j in SCENE.joints.items() if j.free and n not in own
        ]
        if precise_run:
            named = own.union(goal_set[name].part.name for name in self.chain.completed)
            self._fixed += [(g.observed, g.tolerance) for n, g in AT_REST.items() if n not in named]
        self._pushed = self.goal.loose and not self.goal.precise
        self._closest = math.inf
        self._straight = needs_straight_push(config, self.goal)
        self._widest = max(OFF_COURSE, _off_course(first) + FURTHER_OFF)
        self.outcome, self.steps, self._cut_short = Outcome.TIMEOUT, 0, False

    @property
    def over(self) -> bool:
        return self.outcome != Outcome.TIMEOUT or self.steps >= self._limit or self._cut_short

    def observe(self, observation: np.ndarray, truncated: bool) -> None:
        """Takes in the result of a step."""
        self.steps, self._last, self._cut_short = self.steps + 1, observation, truncated
        if self._config.chains.tidy and (self._is_mishap(observation) or self._strays(observation)):
            self.outcome = Outcome.FAILURE
        elif self._is_finished(observation):
            self.outcome = Outcome.SUCCESS

    def onward(self, kitchen: KitchenState | None) -> EpisodeState:
        """The episode after this attempt, which has left the kitchen in this state."""
        start, chain = self._start, copy.copy(self.chain)
        standing = self._goal_set.standing(chain.completed, self._last)
        success, undone = self.outcome == Outcome.SUCCESS, chain.undone(standing)
        steps = start.steps + self.steps
        if self._cut_short or steps >= self._config.kitchen.max_steps:
            chain.hand_over([])
        elif success:
            chain.hand_over(chain.goals[1:])
        elif self.outcome == Outcome.FAILURE and undone and not start.repairing:
            chain.repair(standing, then=[self.goal.name])
        else:
            chain.hand_over([])
        done = min(start.sampled, max(0, start.reached + success - len(undone)))
        onward = EpisodeState(chain, start.sampled, kitchen, self.goal.name, steps, done)
        onward.repairing = start.repairing or not success
        if self._config.chains.reset_between_goals:
            onward.kitchen, onward.previous, chain.carrying = None, None, False
        return onward

    def preview(self, observation: np.ndarray, truncated: bool) -> tuple[float, bool, bool]:
        """What a step to this observation is to a user's wrappers: its reward, and whether the
        episode terminates or is truncated there. It changes nothing."""
        after = copy.copy(self)
        after.chain = copy.copy(self.chain)
        after.observe(observation, truncated)
        chains = self._config.chains
        ends = after.over and (chains.reset_between_goals or not after.onward(None).chain.goals)
        success, failure = after.outcome == Outcome.SUCCESS, after.outcome == Outcome.FAILURE
        reward = Reward(chains.failure_penalty).of_step(success=success, failure=failure)
        return reward, ends and (success or failure), ends and not (success or failure)

    def _is_finished(self, observation: np.ndarray) -> bool:
        """A test hands over in the end even if the gripper is not clear, or the kettle is at the
        edge of its tolerance. Practice never does."""
        if self._config.chains.let_go and self.goal.precise:
            return has_left(self.goal, observation)
        if self._straight:
            return self.goal.is_settled(observation)
        return self.chain.is_finished(self._goal_set, observation)

    def _is_mishap(self, observation: np.ndarray) -> bool:
        """Whether another goal has been undone or completed, or something else has been moved."""
        goal_set, completed = self._goal_set, self._precise_completed
        others = self._stock_others
        return (
            (bool(others) and goal_set.reached(observation) & others != self._stock_holding)
            or len(goal_set.standing(completed, observation)) < len(completed)
            or any(math.dist(observation[at], self._first[at]) > limit for at, limit in self._fixed)
        )

    def _strays(self, observation: np.ndarray) -> bool:
        """Whether the goal's own body has been pushed past its target, or off course. Call it once
        a step."""
        if not self._pushed:
            return False
        if self._straight and _off_course(observation) > self._widest:
            return True
        distance = float(self.goal.distance(observation))
        self._closest = min(self._closest, distance)
        return distance > max(self._closest + ASTRAY, self.goal.tolerance)


def needs_straight_push(config: Config, goal: Goal) -> bool:
    """Whether this is the stock kettle goal, in a run that holds it to its course."""
    return config.chains.tidy and config.chains.straight_push and goal == _KETTLE


def _off_course(observation: np.ndarray) -> float:
    """The kettle's distance from the line between its reset pose and its target. Like the goal's
    own distance, it takes position and quaternion together."""
    error = observation[_KETTLE.observed] - _KETTLE.target
    return math.dist(error, _COURSE * (error @ _COURSE) / (_COURSE @ _COURSE))
