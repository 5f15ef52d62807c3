"""The deployable policy: learned actors in numpy, and the chef who says whose turn it is."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from meta_agent.control.chain import Chain
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.recovery import Recovery
from meta_agent.control.weights import PolicyWeights, actor_layers, likeliest_action
from wrappers.features import Features
from wrappers.goals import (
    ACTION_SIZE,
    GOALS,
    OBSERVATION_SIZE,
    GoalError,
    goal_names,
    reached_goals,
)


class Policy:
    """Plays goals one after another from the kitchen's 59 observed numbers. See `load_policy`."""

    def __init__(self, repertoire: PolicyWeights, *, recovery: bool = True) -> None:
        self.goals = tuple(repertoire.controllers)
        """The goals that it has controllers for."""
        self.gravity = repertoire.gravity
        """The gravity that it was trained at."""
        self._actors = {goal: actor_layers(repertoire.weights_for(goal)) for goal in self.goals}
        self._features = Features(repertoire.observation)
        self._costs = HandoverCosts(repertoire.costs)
        self._carry_action, self._recovery = repertoire.carry_action, recovery
        self._chain: Chain | None = None

    @property
    def active_goal(self) -> str | None:
        """The goal being worked on; None before `reset` and once all are done."""
        return self._chain.active if self._chain and self._chain.goals else None

    def reset(self, goals: Iterable[str], order: Literal["given", "best"] = "given") -> None:
        """Starts an episode. With `order="best"` the chef chooses the order."""
        names = goal_names(goals)
        if missing := [name for name in names if name not in self.goals]:
            raise GoalError(
                f"this run was not trained for {', '.join(missing)}; "
                f"its goals are {', '.join(self.goals)}"
            )
        if order not in ("given", "best"):
            raise ValueError(f"unknown order {order!r}; choose given or best")
        self._wanted, self._planned = names, order == "best"
        self._previous: str | None = None
        self._once_reached: set[str] = set()
        self._undone_by: Counter[str] = Counter()
        self._watchdog = Recovery(self.goals)
        self._chain = Chain([], self._carry_action)
        self._replan(self._chain, set())

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action, nine numbers in [-1, 1]. Once all goals are done it is zero."""
        if (chain := self._chain) is None:
            raise RuntimeError("call reset(goals) before act()")
        if np.shape(observation) != (OBSERVATION_SIZE,) or not np.isfinite(observation).all():
            raise ValueError(f'act() takes the {OBSERVATION_SIZE} finite obs["observation"] values')
        observation = np.asarray(observation, np.float64)
        reached = reached_goals(observation)
        self._once_reached |= reached.intersection(self._wanted)
        if chain.goals and chain.is_finished(observation):
            self._previous = chain.active
            self._replan(chain, reached)
        elif self._recovery and self._once_reached - reached - set(chain.goals):
            self._undone_by.update(chain.goals[:1])
            self._replan(chain, reached)
        if not chain.goals:
            return np.zeros(ACTION_SIZE)
        goal = chain.active
        if self._recovery:
            goal = self._watchdog.whose_turn(goal, observation, reached)
        return chain.act(lambda: self._choose(goal, observation)).copy()

    def _replan(self, chain: Chain, reached: set[str]) -> None:
        """Hands over to what remains. That includes finished goals which have come undone."""
        fresh = [goal for goal in self._wanted if goal not in self._once_reached]
        if self._planned:
            fresh = self._costs.quickest_order(fresh, self._previous, reached)
        # Repairs come first: the kitchen ends the episode as soon as the last new goal is reached.
        undone = self._once_reached - reached if self._recovery else set()
        chain.hand_over([goal for goal in self._wanted if goal in undone] + fresh)
        # A controller that keeps undoing a goal would do it again from the same hand-over.
        self._watchdog.begin(detour=any(self._undone_by[goal] > 1 for goal in chain.goals[:1]))

    def _choose(self, goal: str, observation: np.ndarray) -> np.ndarray:
        """The most likely action of the goal's actor."""
        return likeliest_action(self._actors[goal], self._features(observation, GOALS[goal]))


def load_policy(
    run: str | Path = "pretrained",
    *,
    checkpoint: str | int = "best",
    recovery: bool = True,
) -> Policy:
    """The policy of a run's folder, or `pretrained`. It needs neither torch nor the teacher.

    `checkpoint` is `best`, `latest`, or an offline run's epoch.
    With `recovery`, it repairs goals that come undone and frees a controller that is stuck.
    """
    return Policy(PolicyWeights.load(run, checkpoint), recovery=recovery)
