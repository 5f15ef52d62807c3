"""The deployable policy: learned actors, and the rules that say whose turn it is."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import mujoco
import numpy as np

from brigade_errors import InputError, NotReadyError, checked
from checkpoints.run import PRETRAINED
from meta_agent.control.agenda import Agenda
from meta_agent.control.controllers import Controller, checked_controllers, learned_controllers
from meta_agent.control.handover import HandOver
from meta_agent.control.planner import HandoverCosts, LearnedPlanner, Planner
from meta_agent.control.recovery import HOPELESS, Recovery
from meta_agent.control.servos import Hold, Servos
from meta_agent.control.weights import PolicyWeights
from wrappers.goals import Goal, GoalError
from wrappers.goals.conditions import Conditions, Holding
from wrappers.goals.features import Features
from wrappers.goals.goal_set import closest
from wrappers.kitchen import with_layouts
from wrappers.known import SceneSource, known_goals
from wrappers.scene import Kinematics
from wrappers.scene.names import spelling
from wrappers.simulators.own import Named, flattened

Event = Literal["asked", "added", "repaired", "given up", "not put back"]


class Turn(NamedTuple):
    """An entry in `Policy.history`."""

    step: int
    goal: str
    event: Event
    """Why the goal's controller was started, or that the goal was dropped."""
    reason: str = ""
    """The same in words, unless it was simply asked for."""


class Policy:
    """Plays goals one after another, from observations or in any MuJoCo loop.

    `load_policy` and `Policy.from_controllers` make one.
    """

    def __init__(
        self, weights: PolicyWeights, *, recovery: bool = True, added_steps: bool = True
    ) -> None:
        self.features = Features(weights.scene, weights.observation)
        """What its learned controllers see."""
        self.controllers = learned_controllers(weights, self.features)
        """For each goal, the function from an observation to that controller's action."""
        self.scene = weights.scene
        """The scene that it was trained in."""
        self.gravity = weights.scene.gravity
        """The gravity that it was trained at."""
        self.goal_set = weights.goal_set
        """The definitions of the goals that it knows."""
        self.provenance: dict[str, str | None] | None = weights.provenance()
        """Which weights it plays, as `Evaluation.weights` reports them, if they are all a run's."""
        self.carry_action = weights.carry_action
        """Whether a controller's first action is the last action of the one before."""
        self.recovers = recovery
        """Whether it repairs goals that come undone, frees a stuck controller, and gives up."""
        spare = self.controllers if added_steps else ()
        self.planner: Planner = LearnedPlanner(weights.costs, self.goal_set, spare)
        """Chooses the order of goals, and any steps to add. It may be replaced."""
        self.history: list[Turn] = []
        """What it has begun, and what it has given up, since the last `reset`."""
        self._conditions, self._adds_steps = Conditions(self.goal_set), added_steps
        self._own_kinematics = self.features.kinematics
        self._laid_out: Kinematics | None = None
        self._hand_over: HandOver | None = None
        self._servos: Servos | None = None

    @classmethod
    def from_controllers(
        cls,
        controllers: Mapping[Any, Controller],
        *,
        run: str | Path | None = None,
        scene: SceneSource | None = None,
        goal_file: str | Path | None = None,
        recovery: bool = True,
    ) -> "Policy":
        """Anyone's controllers, under Brigade's hand-over, planner and recovery.

        Args:
            controllers: For each goal, a function from an observation to an action.
            run: A run whose controllers do the other goals, and whose costs the planner goes by.
                Without one, it goes by those of `pretrained` in the kitchen, and by none elsewhere.
            scene, goal_file: Files that declare goals that the run doesn't have.
            recovery: As in `load_policy`.
        """
        if not isinstance(controllers, Mapping):
            raise InputError("controllers must be a dictionary, from each goal to its function")
        weights = PolicyWeights.load(run or PRETRAINED)
        of_run = [weights.goal_set] if run or scene is None else []
        goal_set = known_goals(goal_file, *of_run, scene=scene)[0].including(controllers)
        if not of_run:
            weights = dataclasses.replace(weights, controllers={}, costs=HandoverCosts(goal_set))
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
        """The goal being worked on; None before `reset`, and once all are done or given up.

        It is provisional until the first action, for which the policy sees where the parts stand.
        """
        return self._hand_over.goal.name if self._hand_over and self._hand_over.goal else None

    @property
    def done(self) -> bool:
        """Whether every command since `reset` is done or given up, and nothing needs repair."""
        return self._hand_over is not None and self._hand_over.goal is None

    def names(self, goals: Iterable[str | Goal]) -> tuple[str, ...]:
        """The proper names of these goals and groups. It refuses any that it can't do."""
        typed, own = self.goal_set.ungrouped(goals), set(map(spelling, self.controllers))
        if missing := [name for name in dict.fromkeys(typed) if spelling(name) not in own]:
            lack = "run was not trained" if self.provenance else "policy has no controller"
            hint = "".join(f"did you mean {name}? " for name in closest(missing[0], self.goals))
            listed = f"{'Its' if hint else 'its'} goals are {', '.join(self.goals)}"
            raise GoalError(f"this {lack} for {', '.join(missing)}; {hint}{listed}")
        return self.goal_set.names(typed, repeats=True)

    def reset(self, goals: Iterable[str | Goal], order: Literal["given", "best"] = "given") -> None:
        """Starts an episode. With `order="best"` the planner chooses the order.

        Goals may repeat, and a later goal on a part replaces an earlier one.
        """
        names = self.names(goals)
        self._planned = checked("order", Literal["given", "best"], order) == "best"
        self._agenda = Agenda(self.goal_set, names, any_order=self._planned)
        self._hand_over = HandOver(self.carry_action)
        self._recovery = Recovery(self.goals, self.scene.robot.arm.observed)
        self._previous: str | None = None
        self._guarded: set[str] = set()
        self._relied_on: set[str] = set()
        self.history, self._steps, self._failed = [], 0, set[str]()
        self._hold: Hold | None = None
        self.features.kinematics = self._own_kinematics
        if self._servos:
            self._servos.restart()
        plan = self._plan(self._agenda.due, frozenset()) if self._planned else []
        self._hand_over.begin(self.goal_set[[*plan, *self._agenda.due][0]])

    def act(self, observation: np.ndarray | Named) -> np.ndarray:
        """The next action: a number from -1 to 1 for each servo. Once `done`, it holds the arm.

        A policy that was trained in a user's environment takes and gives what that one does.
        """
        if (hand_over := self._hand_over) is None:
            raise NotReadyError("call reset(goals) before act() or control()")
        size = self.scene.observation_size
        if self.scene.actions and isinstance(observation, Mapping):
            observation = self.flatten(observation)
        shape = np.shape(given := np.asarray(observation))
        fits = shape == (size,) or shape == (with_layouts(self.scene).observation_size,)
        if not fits or not np.isfinite(given).all():
            raise InputError(f'act() takes the {size} finite obs["observation"] values')
        observation = np.asarray(observation, np.float64)
        if len(observation) > size:
            self._lay_out(observation[size:])
            observation = observation[:size]
        reached = {name for name in self.controllers if self.goal_set[name].reached(observation)}
        if first_look := self._steps == 0:
            self._agenda.start_from(name for name in self.goals if name in reached)
        self._agenda.notice(reached)
        begun = self._go_on(hand_over, observation, reached, first_look)
        while begun and begun.is_done(observation):  # one that has nothing to do takes no step
            begun = self._go_on(hand_over, observation, reached, False)
        self._steps += 1
        if (goal := hand_over.goal) is None:
            self._hold = self._hold or Hold(self.scene.robot, observation)
            return self._hold.act(observation)
        self._hold = None
        name = self._recovery.whose_turn(goal, observation, reached) if self.recovers else goal.name
        return hand_over.act(lambda: self.controllers[name](observation)).copy()

    def flatten(self, observation: Named) -> np.ndarray:
        """An observation of a user's environment as the flat array that goals are measured in."""
        return flattened(self.scene, observation)

    def control(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Drives the robot in any model of its scene. Call it before every step of the physics.

        It reads the state and where the bodies stand, writes only `data.ctrl`, and keeps its own
        rate by `data.time`.
        """
        if self._servos is None or self._servos.kinematics.model is not model:
            self._servos = Servos(self.scene, model)
        if not self._servos.is_due(data):
            self._servos.steer(data)
            return
        self.features.kinematics = self._servos.kinematics
        observation = self._servos.read(data)
        self._servos.write(data, observation, self.act(observation))

    def _lay_out(self, placement: np.ndarray) -> None:
        """Follows the layout at the end of an observation of the kitchen, which has none itself."""
        if self._laid_out is None:
            self._laid_out = Kinematics(self.scene, self.scene.model.lean())
        self.features.kinematics, model = self._laid_out, self._laid_out.model
        with_layouts(self.scene).varied.write(model.body_pos, model.body_quat, placement)

    def _go_on(
        self, hand_over: HandOver, observation: np.ndarray, reached: set[str], first_look: bool
    ) -> Goal | None:
        """Goes on if the active goal is finished, and turns back if another has come undone. It
        returns the goal that it has begun, if any."""
        agenda, goal = self._agenda, hand_over.goal
        finished = hand_over.is_due(observation, self.features.kinematics)
        left = agenda.commands_left
        may_give_up = self.recovers and not finished
        gave_up = may_give_up and self._recovery.is_hopeless(goal, observation, left)
        if goal and (finished or gave_up):
            self._previous = goal.name if self._steps else None
            if finished:
                agenda.complete(goal.name)
            else:
                self._failed.add(goal.name)
                agenda.give_up(goal.name)
                self._note(goal.name, "given up", f"it came no closer in {HOPELESS} steps")
        elif not first_look:
            standing = self._standing(observation, reached)
            enabled = self.goal_set.standing(self._relied_on, observation) == self._relied_on
            if enabled and self._guarded.intersection(self._kept()) <= standing:
                return None
            self._recovery.blame(self.active_goal)
        self._begin_next(hand_over, observation, reached)
        return hand_over.goal

    def _kept(self) -> list[str]:
        """The goals that it repairs if they come undone."""
        return self._agenda.to_keep() if self.recovers else []

    def _standing(self, observation: np.ndarray, reached: set[str]) -> set[str]:
        """The goals that need no repair. A command has no slack until all is put back, since it
        must then be within its tolerance. Those asked for all at once never have any."""
        if self._planned:
            return reached
        slipped = self._agenda.unconfirmed - reached
        return self.goal_set.standing(self._kept(), observation) - slipped

    def _begin_next(self, hand_over: HandOver, observation: np.ndarray, reached: set[str]) -> None:
        """Hands over to the first step towards a repair, or else towards what is due."""
        agenda = self._agenda
        while True:  # giving up a command brings on the next
            standing = self._standing(observation, reached)
            holding = frozenset(self.goal_set.reached(observation) | standing)
            repairs = [name for name in self._kept() if name not in standing]
            wanted = repairs[:1] or sorted(agenda.due, key=agenda.owed.__contains__)
            goals = [*wanted, *(name for name in agenda.to_keep() if name in holding)]
            holding |= self._conditions.nearly_holding(observation, holding, {*goals, *repairs})
            asked = [name for name in agenda.at_once if name in goals]
            asked += [name for name in wanted if name not in (*asked, *agenda.owed)]
            ranked = list(dict.fromkeys((*asked, *goals)))
            if not (refusals := self._conditions.refusals(ranked, holding, self._spare)):
                break
            for refused, reason in refusals.items():
                agenda.drop(refused)
                self._note(refused, "given up" if refused in asked else "not put back", reason)
        plan = self._plan(goals, holding) if agenda.due and not repairs else []
        name = next(iter([*plan, *wanted]), None)
        if name and self._conditions.in_the_way(name, holding):
            name = next(iter(self._conditions.route(goals, holding, self._spare) or []), name)
        hand_over.begin(goal := self.goal_set[name] if name else None)
        self._recovery.begin(name)
        # Of the other goals that are kept, some wait for repair, and an added step moves the rest.
        moving = goal and goal.part
        self._guarded = {
            n for n in self._kept() if n in standing and self.goal_set[n].part != moving
        }
        in_play = {one.part for one in goal.blockers} if goal and self.recovers else ()
        self._relied_on = {name for name in holding if self.goal_set[name].part.name in in_play}
        if name:
            self._note(name, *self._why(name, repairs, wanted, holding))

    def _why(
        self, name: str, repairs: list[str], wanted: list[str], holding: Holding
    ) -> tuple[Event, str]:
        """The event and the reason for which this goal is begun."""
        if name in repairs:
            return "repaired", "it had come undone"
        if name in self._agenda.owed:
            return "added", f"it puts {self.goal_set[name].part.name} back"
        if name in wanted:
            return "asked", ""
        served = self._conditions.outstanding(wanted, holding, self.controllers).get(name)
        return "added", f"{served} needs it" if served else "the planner expects it to help"

    def _note(self, name: str, event: Event, reason: str) -> None:
        self.history.append(Turn(self._steps, name, event, reason))

    @property
    def _spare(self) -> set[str]:
        """The goals that it may add as steps."""
        return self.controllers.keys() - self._failed if self._adds_steps else set()

    def _plan(self, goals: list[str], holding: Holding) -> list[str]:
        """The planner's answer, checked, from its first goal that does not hold yet."""
        plan = self.planner.plan(list(goals), holding, self._previous)
        if not isinstance(plan, list | tuple):
            raise InputError(f"the planner's plan must be a list of goals, not {plan!r}")
        names = self.names(plan) if plan else ()
        if self._failed.intersection(names).difference(goals):  # it adds a step that has failed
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
