"""The deployable policy: learned actors, and the rules that say whose turn it is."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from brigade_errors import InputError, NotReadyError, checked
from checkpoints.run import PRETRAINED
from meta_agent.control.agenda import Agenda
from meta_agent.control.chain import Chain
from meta_agent.control.controllers import Controller, checked_controllers, learned_controllers
from meta_agent.control.planner import Planner
from meta_agent.control.recovery import Recovery
from meta_agent.control.weights import PolicyWeights
from wrappers.goal_files import BUILT_IN, read_goal_file
from wrappers.goals import Goal, GoalError
from wrappers.scene import ACTION_SIZE, OBSERVATION_SIZE


class Policy:
    """Plays goals one after another from the kitchen's 59 observed numbers.

    `load_policy` and `Policy.from_controllers` make one.
    """

    def __init__(self, weights: PolicyWeights, *, recovery: bool = True) -> None:
        self.controllers = learned_controllers(weights)
        """For each goal, the function from an observation to that controller's action."""
        self.gravity = weights.gravity
        """The gravity that it was trained at."""
        self.goal_set = weights.goal_set
        """The definitions of the goals that it knows."""
        self.provenance: dict[str, str | None] | None = weights.provenance()
        """Which weights it plays, as `Evaluation.weights` reports them, if they are all a run's."""
        self.carry_action = weights.carry_action
        """Whether a controller's first action is the last action of the one before."""
        self.recovers = recovery
        """Whether it repairs goals that come undone, and gives a stuck controller a detour."""
        self._planner = Planner(weights.costs)
        self._chain: Chain | None = None

    @classmethod
    def from_controllers(
        cls,
        controllers: Mapping[Any, Controller],
        *,
        run: str | Path | None = None,
        goal_file: str | Path | None = None,
        recovery: bool = True,
    ) -> "Policy":
        """Anyone's controllers, under Brigade's hand-over, planner and recovery.

        Args:
            controllers: For each goal, a function from the 59 observed numbers to an action.
            run: A run whose controllers do the other goals, and whose costs the planner goes by.
                Without one, the planner goes by the costs of `pretrained`.
            goal_file: Declares goals that the run doesn't have.
            recovery: As in `load_policy`.
        """
        if not isinstance(controllers, Mapping):
            raise InputError("controllers must be a dictionary, from each goal to its function")
        weights = PolicyWeights.load(run or PRETRAINED)
        declared = read_goal_file(goal_file).values() if goal_file else ()
        goal_set = (weights.goal_set | BUILT_IN).including([*declared, *controllers])
        theirs = checked_controllers(controllers, goal_set)
        policy = cls(dataclasses.replace(weights, goal_set=goal_set), recovery=recovery)
        policy.controllers = policy.controllers | theirs if run else theirs
        policy.provenance = None
        return policy

    @property
    def goals(self) -> tuple[str, ...]:
        """The goals that it has controllers for."""
        return tuple(self.controllers)

    @property
    def active_goal(self) -> str | None:
        """The goal being worked on; None before `reset` and once all are done."""
        return self._chain.active if self._chain and self._chain.goals else None

    def check_goals(self, names: Iterable[str]) -> None:
        """Refuses any of these goals that it has no controller for."""
        if missing := [name for name in dict.fromkeys(names) if name not in self.controllers]:
            lack = "run was not trained" if self.provenance else "policy has no controller"
            raise GoalError(
                f"this {lack} for {', '.join(missing)}; its goals are {', '.join(self.goals)}"
            )

    def reset(self, goals: Iterable[str | Goal], order: Literal["given", "best"] = "given") -> None:
        """Starts an episode. With `order="best"` the planner chooses the order.

        Goals may repeat, and a later goal on a part replaces an earlier one.
        """
        names = self.goal_set.names(goals, repeats=True)
        self.check_goals(names)
        self._planned = checked("order", Literal["given", "best"], order) == "best"
        self._agenda = Agenda(self.goal_set, names, any_order=self._planned)
        self._must_look = self.goal_set.any_precise(names)
        self._previous: str | None = None
        self._recovery = Recovery(self.goals)
        self._chain = Chain([], self.carry_action)
        self._replan(self._chain, set(), set())

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action, nine numbers in [-1, 1]. Once all goals are done it is zero."""
        if (chain := self._chain) is None:
            raise NotReadyError("call reset(goals) before act()")
        if np.shape(observation) != (OBSERVATION_SIZE,) or not np.isfinite(observation).all():
            raise InputError(f'act() takes the {OBSERVATION_SIZE} finite obs["observation"] values')
        observation = np.asarray(observation, np.float64)
        reached = self.goal_set.reached(observation)
        self._hand_over_if_due(chain, observation, reached)
        if not chain.goals:
            return np.zeros(ACTION_SIZE)
        name = chain.active
        if self.recovers:
            name = self._recovery.whose_turn(self.goal_set[name], observation, reached)
        return chain.act(lambda: self.controllers[name](observation)).copy()

    def _hand_over_if_due(self, chain: Chain, observation: np.ndarray, reached: set[str]) -> None:
        """Goes on if the active goal is finished, and turns back if another has come undone."""
        agenda, first_look, self._must_look = self._agenda, self._must_look, False
        if first_look:  # precise goals start anywhere, so only now is it known what holds
            agenda.start_from(
                name for name in self.goals if name in reached and self.goal_set[name].precise
            )
        agenda.notice(reached)
        if finished := bool(chain.goals and chain.is_finished(self.goal_set, observation)):
            self._previous = chain.active
            agenda.complete(chain.active)
        chain.completed = agenda.to_keep() if self.recovers else []
        # Goals that are asked for all at once must all be within their tolerances at the end.
        standing = (
            reached if self._planned else self.goal_set.standing(chain.completed, observation)
        )
        if finished or first_look:
            self._replan(chain, reached, standing)
        elif set(chain.undone(standing)) - self._in_hand(chain):
            self._recovery.blame(self.active_goal)
            self._replan(chain, reached, standing)

    def _in_hand(self, chain: Chain) -> set[str]:
        """The goals that are in the chain besides the commands that remain.

        They are repairs, or were ticked off before their turn. If one of them comes undone, the
        chain will do it anyway, so there is no need to plan again.
        """
        return set(Counter(chain.goals) - Counter(self._agenda.remaining))

    def _replan(self, chain: Chain, reached: set[str], standing: set[str]) -> None:
        """Hands over to what remains, after any repairs."""
        remaining = self._agenda.remaining
        if self._planned:
            remaining = self._planner.quickest_order(remaining, self._previous, reached)
        chain.repair(standing, then=remaining)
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
