"""The deployable policy, as a user meets it: commands and observations in, and actions out."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import mujoco
import numpy as np

from brigade_errors import InputError, NotReadyError, SettingError, checked
from checkpoints.run import PRETRAINED, Run, is_student
from meta_agent.control.controllers import Controller, checked_controllers, learned_controllers
from meta_agent.control.executive import Executive, Turn
from meta_agent.control.handover import HandOver
from meta_agent.control.planner import HandoverCosts, LearnedPlanner, Planner
from meta_agent.control.servos import Hold, Servos
from meta_agent.control.student import Student, StudentWeights
from meta_agent.control.weights import PolicyWeights
from meta_agent.language.understanding import Interpreter
from wrappers.goals import Goal, GoalError
from wrappers.goals.conditions import Conditions, Holding
from wrappers.goals.features import Features
from wrappers.goals.goal_set import closest
from wrappers.kitchen import with_layouts
from wrappers.known import SceneSource, known_goals
from wrappers.scene import Kinematics
from wrappers.scene.names import spelling
from wrappers.simulators.own import Named, flattened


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
        self._conditions, self._adds_steps = Conditions(self.goal_set), added_steps
        self._own_kinematics = self.features.kinematics
        self._laid_out: Kinematics | None = None
        self._executive: Executive | None = None
        self._hold: Hold | None = None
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
        policy = cls(dataclasses.replace(weights, goal_set=goal_set), recovery=recovery)
        theirs = checked_controllers(controllers, goal_set, policy.features)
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
        return self._executive.active_goal if self._executive else None

    @property
    def waiting(self) -> list[str]:
        """The commands that are not done yet, in turn. The first is being worked towards."""
        return self._executive.agenda.waiting if self._executive else []

    @property
    def history(self) -> list[Turn]:
        """What it has begun, and what it has dropped, since the last `reset`."""
        return self._executive.history if self._executive else []

    @property
    def done(self) -> bool:
        """Whether every command is done or dropped, and nothing needs repair."""
        return self._executive is not None and self.active_goal is None

    def names(self, goals: Iterable[str | Goal]) -> tuple[str, ...]:
        """The proper names of these goals and groups. It refuses any that it can't do."""
        typed, own = self.goal_set.ungrouped(goals), set(map(spelling, self.controllers))
        if missing := [name for name in dict.fromkeys(typed) if spelling(name) not in own]:
            lack = "run was not trained" if self.provenance else "policy has no controller"
            hint = "".join(f"did you mean {name}? " for name in closest(missing[0], self.goals))
            listed = f"{'Its' if hint else 'its'} goals are {', '.join(self.goals)}"
            raise GoalError(f"this {lack} for {', '.join(missing)}; {hint}{listed}")
        return self.goal_set.names(typed, repeats=True)

    def understand(self, sentence: str) -> list[str]:
        """The goals that a sentence in English asks for, in their order. It starts none of them.

        If it is not sure, it raises a `BrigadeError` that says why and names the nearest goals.
        """
        return self._interpreter.understand(sentence)

    def reset(
        self, goals: Iterable[str | Goal] | None = None, order: Literal["given", "best"] = "given"
    ) -> None:
        """Starts an episode. With `order="best"` the planner chooses the order.

        Goals may repeat, and a later goal on a part replaces an earlier one. Without any, it keeps
        the parts as it finds them until it is given some by `add`.
        """
        names = () if goals is None else self.names(goals)
        at_once = checked("order", Literal["given", "best"], order) == "best"
        executive = self._new_episode()
        if names:
            executive.add(names, at_once)

    def add(self, goals: Iterable[str | Goal]) -> None:
        """Gives further commands, at any moment. They are done after those that are waiting."""
        names = self.names(goals)
        (self._executive or self._new_episode()).add(names)

    def cancel(self) -> None:
        """Drops the active command and those that wait, and holds the arm still.

        A body that it carries is first set down at the nearest place for which it has a goal.
        """
        (self._executive or self._new_episode()).cancel()

    def act(self, observation: np.ndarray | Named) -> np.ndarray:
        """The next action: a number from -1 to 1 for each servo. Once `done`, it holds the arm.

        A policy that was trained in a user's environment takes and gives what that one does.
        """
        if (executive := self._executive) is None:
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
        if (name := executive.whose_turn(observation, self.features.kinematics)) is None:
            self._hold = self._hold or Hold(self.scene.robot, observation)
            return self._hold.act(observation)
        self._hold = None
        return executive.hand_over.act(lambda: self.controllers[name](observation)).copy()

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

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter([self.goal_set[name] for name in self.goals], self.scene.name)

    def _new_episode(self) -> Executive:
        spare = self.goals if self._adds_steps else ()
        hand_over = HandOver(self.carry_action)
        self._executive = Executive(
            self.goal_set, self._conditions, self.goals, spare, self._plan, hand_over, self.recovers
        )
        self._hold = None
        self.features.kinematics = self._own_kinematics
        if self._servos:
            self._servos.restart()
        return self._executive

    def _plan(self, goals: list[str], holding: Holding, previous: str | None) -> tuple[str, ...]:
        """The planner's answer, checked."""
        plan = self.planner.plan(goals, holding, previous)
        if not isinstance(plan, list | tuple):
            raise InputError(f"the planner's plan must be a list of goals, not {plan!r}")
        return self.names(plan) if plan else ()


def load_policy(
    run: str | Path = "pretrained",
    *,
    checkpoint: str | int = "best",
    recovery: bool = True,
    added_steps: bool = True,
) -> Policy | Any:
    """The `Policy` of a run, or the `Student` of a distilled one. Neither needs torch.

    `run` is its folder, `pretrained` for the stock goals, `pretrained-full` for the twenty, or
    `pretrained-pixels` for a student of those.
    `checkpoint` is `best`, `latest`, or an offline run's epoch.
    With `recovery`, it repairs goals that come undone, frees a controller that is stuck, and gives
    up what it can't do. With `added_steps`, its planner may move a part out of the way and back.
    """
    if isinstance(weights := load_weights(run, checkpoint), PolicyWeights):
        return Policy(weights, recovery=recovery, added_steps=added_steps)
    if not (recovery and added_steps):
        raise SettingError(f"{run} is a student, which has no recovery or added steps to turn off")
    return Student(weights)


def load_weights(run: str | Path, checkpoint: str | int) -> PolicyWeights | StudentWeights:
    """Those of either kind of run."""
    saved = Run.open(run).load(checkpoint)
    return (StudentWeights if is_student(saved) else PolicyWeights).from_stored(saved)
