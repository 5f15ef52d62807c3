"""The deployable policy: learned actors, and the rules that say whose turn it is."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from brigade_errors import InputError, NotReadyError, checked
from meta_agent.control.chain import Chain
from meta_agent.control.planner import Planner
from meta_agent.control.recovery import Recovery
from meta_agent.control.weights import PolicyWeights
from wrappers.features import Features
from wrappers.goals import Goal, GoalError
from wrappers.scene import ACTION_SIZE, OBSERVATION_SIZE


class Policy:
    """Plays goals one after another from the kitchen's 59 observed numbers. See `load_policy`."""

    def __init__(self, weights: PolicyWeights, *, recovery: bool = True) -> None:
        self.goals = tuple(weights.controllers)
        """The goals that it has controllers for."""
        self.gravity = weights.gravity
        """The gravity that it was trained at."""
        self.goal_set = weights.goal_set
        """The definitions of the goals that it knows."""
        self.provenance = weights.provenance()
        """Which weights it plays, as `Evaluation.weights` reports them."""
        self._actors = {goal: weights.actor(goal) for goal in self.goals}
        self._features, self._planner = Features(weights.observation), Planner(weights.costs)
        self._carry_action, self._recovers = weights.carry_action, recovery
        self._chain: Chain | None = None

    @property
    def active_goal(self) -> str | None:
        """The goal being worked on; None before `reset` and once all are done."""
        return self._chain.active if self._chain and self._chain.goals else None

    def reset(self, goals: Iterable[str | Goal], order: Literal["given", "best"] = "given") -> None:
        """Starts an episode. With `order="best"` the planner chooses the order."""
        names = self.goal_set.names(goals)
        if missing := [name for name in names if name not in self.goals]:
            raise GoalError(
                f"this run was not trained for {', '.join(missing)}; "
                f"its goals are {', '.join(self.goals)}"
            )
        self._planned = checked("order", Literal["given", "best"], order) == "best"
        self._wanted = names
        self._previous: str | None = None
        self._once_reached: set[str] = set()
        self._recovery = Recovery(self.goals)
        self._chain = Chain([], self._carry_action)
        self._replan(self._chain, set())

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action, nine numbers in [-1, 1]. Once all goals are done it is zero."""
        if (chain := self._chain) is None:
            raise NotReadyError("call reset(goals) before act()")
        if np.shape(observation) != (OBSERVATION_SIZE,) or not np.isfinite(observation).all():
            raise InputError(f'act() takes the {OBSERVATION_SIZE} finite obs["observation"] values')
        observation = np.asarray(observation, np.float64)
        reached = self.goal_set.reached(observation)
        self._once_reached |= reached
        if self._recovers:
            chain.completed = [goal for goal in self._wanted if goal in self._once_reached]
        if chain.goals and chain.is_finished(self.goal_set, observation):
            self._previous = chain.active
            self._replan(chain, reached)
        elif set(chain.undone(reached)) - set(chain.goals):
            self._recovery.blame(self.active_goal)
            self._replan(chain, reached)
        if not chain.goals:
            return np.zeros(ACTION_SIZE)
        name = chain.active
        if self._recovers:
            name = self._recovery.whose_turn(self.goal_set[name], observation, reached)
        actor, goal = self._actors[name], self.goal_set[name]
        return chain.act(lambda: actor(self._features(observation, goal))).copy()

    def _replan(self, chain: Chain, reached: set[str]) -> None:
        """Hands over to what remains, after any repairs."""
        remaining = [goal for goal in self._wanted if goal not in self._once_reached]
        if self._planned:
            remaining = self._planner.quickest_order(remaining, self._previous, reached)
        chain.repair(reached, then=remaining)
        self._recovery.begin(self.active_goal)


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
