"""The deployable policy: learned actors, and the rules that say whose turn it is."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from brigade_errors import InputError, NotReadyError, checked
from checkpoints.run import PRETRAINED
from meta_agent.control.agenda import Agenda
from meta_agent.control.chain import Chain
from meta_agent.control.controllers import Controller, checked_controllers, learned_controllers
from meta_agent.control.planner import LearnedPlanner, Planner
from meta_agent.control.recovery import Effort, Recovery
from meta_agent.control.weights import PolicyWeights
from wrappers.goal_files import BUILT_IN, read_goal_file
from wrappers.goals import Goal, GoalError
from wrappers.scene import ACTION_SIZE, OBSERVATION_SIZE


class Turn(NamedTuple):
    """An entry in `Policy.history`."""

    step: int
    goal: str
    event: Literal["asked", "added", "repaired", "given up"]
    """Why the goal's controller was started, or that the goal was given up."""


class Policy:
    """Plays goals one after another from the kitchen's 59 observed numbers.

    `load_policy` and `Policy.from_controllers` make one.
    """

    def __init__(
        self, weights: PolicyWeights, *, recovery: bool = True, added_steps: bool = True
    ) -> None:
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
        self.letting_go = weights.letting_go
        """The goals whose controllers go on until the gripper is clear, and only then hand over."""
        self.recovers = recovery
        """Whether it repairs goals that come undone, frees a stuck controller, and gives up."""
        spare = self.controllers if added_steps else ()
        self.planner: Planner = LearnedPlanner(weights.costs, self.goal_set, spare)
        """Chooses the order of goals, and any steps to add. It may be replaced."""
        self.history: list[Turn] = []
        """What it has begun, and what it has given up, since the last `reset`."""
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
        policy.letting_go, policy.provenance = policy.letting_go.difference(theirs), None
        return policy

    @property
    def goals(self) -> tuple[str, ...]:
        """The goals that it has controllers for."""
        return tuple(self.controllers)

    @property
    def active_goal(self) -> str | None:
        """The goal being worked on; None before `reset`, and once all are done or given up.

        With precise goals it is provisional until `act` has seen where the parts stand.
        """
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
        self._chain = Chain(self._agenda.remaining, self.carry_action)
        self._effort, self._commands_left = Effort(), 0
        self.history, self._steps = [], 0
        if not self._must_look:
            self._replan(self._chain, set(), set())

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The next action, nine numbers in [-1, 1]. With no goal left it is zero."""
        if (chain := self._chain) is None:
            raise NotReadyError("call reset(goals) before act()")
        if np.shape(observation) != (OBSERVATION_SIZE,) or not np.isfinite(observation).all():
            raise InputError(f'act() takes the {OBSERVATION_SIZE} finite obs["observation"] values')
        observation = np.asarray(observation, np.float64)
        reached = self.goal_set.reached(observation)
        self._hand_over_if_due(chain, observation, reached)
        self._steps += 1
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
        if finished := bool(
            chain.goals and chain.is_finished(self.goal_set, observation, self.letting_go)
        ):
            self._previous = None if first_look else chain.active
            agenda.complete(chain.active)
        if gave_up := self.recovers and self._give_up_if_hopeless(chain, observation):
            self._previous = chain.active
        chain.completed = agenda.to_keep() if self.recovers else []
        # Goals that are asked for all at once must all be within their tolerances at the end.
        standing = (
            reached if self._planned else self.goal_set.standing(chain.completed, observation)
        )
        if finished or first_look or gave_up:
            self._replan(chain, reached, standing)
        elif set(chain.undone(standing)) - self._in_hand(chain):
            self._recovery.blame(self.active_goal)
            self._replan(chain, reached, standing)

    def _in_hand(self, chain: Chain) -> set[str]:
        """The goals that need no new plan if they come undone.

        Some are in the chain besides the commands that remain: repairs, and goals that were ticked
        off before their turn. The others are on the part that an added step is moving.
        """
        moving = [self.goal_set[name].part for name in chain.goals[:1]]
        displaced = {name for name in chain.completed if self.goal_set[name].part in moving}
        return displaced.union(Counter(chain.goals) - Counter(self._agenda.remaining))

    def _give_up_if_hopeless(self, chain: Chain, observation: np.ndarray) -> bool:
        """Drops the active goal once it has had too many steps in vain."""
        agenda = self._agenda
        commands_left = len(agenda.remaining) - len(agenda.owed)
        if commands_left != self._commands_left or not chain.goals:
            self._commands_left, self._effort = commands_left, Effort()
        if not (chain.goals and self._effort.is_hopeless(self.goal_set[chain.active], observation)):
            return False
        agenda.give_up(chain.active)
        self.history.append(Turn(self._steps, chain.active, "given up"))
        return True

    def _replan(self, chain: Chain, reached: set[str], standing: set[str]) -> None:
        """Hands over to any repairs, or else to the planner's way of doing what is due."""
        agenda, repairs = self._agenda, chain.undone(standing)
        plan = self._plan(reached | standing) if agenda.due and not repairs else []
        left_out = [name for name in agenda.due if name not in plan]
        chain.repair(standing, then=[*plan, *left_out, *agenda.remaining[len(agenda.due) :]])
        self._recovery.begin(goal := self.active_goal)
        if goal in repairs:
            self.history.append(Turn(self._steps, chain.active, "repaired"))
        elif goal is not None:
            asked = goal in agenda.due and goal not in agenda.owed
            self.history.append(Turn(self._steps, goal, "asked" if asked else "added"))

    def _plan(self, holding: set[str]) -> list[str]:
        """The planner's answer, checked, from its first goal that does not hold yet."""
        goals = [*self._agenda.due, *(name for name in self._agenda.to_keep() if name in holding)]
        plan = self.planner.plan(goals, frozenset(holding), self._previous)
        if not isinstance(plan, list | tuple):
            raise InputError(f"the planner's plan must be a list of goals, not {plan!r}")
        names = [self.goal_set.find(goal).name for goal in plan]
        self.check_goals(names)
        given_up = {turn.goal for turn in self.history if turn.event == "given up"}
        if given_up.intersection(names).difference(goals):  # it adds a step that has failed before
            return []
        return list(itertools.dropwhile(holding.__contains__, names))


def load_policy(
    run: str | Path = "pretrained",
    *,
    checkpoint: str | int = "best",
    recovery: bool = True,
    added_steps: bool = True,
) -> Policy:
    """The policy of a run. It needs neither torch nor the teacher.

    `run` is its folder, `pretrained` for the stock goals, or `pretrained-full` for the twenty.
    `checkpoint` is `best`, `latest`, or an offline run's epoch.
    With `recovery`, it repairs goals that come undone, frees a controller that is stuck, and gives
    up what it can't do. With `added_steps`, its planner may move a part out of the way and back.
    """
    return Policy(PolicyWeights.load(run, checkpoint), recovery=recovery, added_steps=added_steps)
