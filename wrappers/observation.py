"""A scene as a one-goal task, with a flat observation and a reward for that goal alone."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from annotated_types import Interval

from brigade_errors import WrapperError, checked
from checkpoints.files import expanded
from wrappers.environment import SceneEnv, scene_env
from wrappers.goals import Goal, GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.goals.features import Features
from wrappers.goals.reward import Reward
from wrappers.goals.starts import moved
from wrappers.kitchen import (
    built_in_goals,
    kitchen_scene,
    stock,
    stock_goals,
    stock_scoring_applies,
)
from wrappers.kitchen.stock import GRAVITY, MAX_STEPS, TASK_INFO
from wrappers.known import SceneSource, known_goals
from wrappers.phrasings import seen_phrasings
from wrappers.physics import Physics
from wrappers.rendering.screen import Screen, Size, feature_space
from wrappers.scene import Kinematics, Scene, State
from wrappers.scene.model import apply_changes
from wrappers.simulators import Simulator
from wrappers.simulators.states import stored_state

Step = tuple[Any, float, bool, bool, dict[str, Any]]
_REWARD = Reward()
_KITCHEN_RECORDS = "spec", *TASK_INFO, "_np_random", "_np_random_seed"


class FrankaObservationWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Shows one goal at a time. Reaching it pays 1 and terminates; nothing else does either.

    Args:
        env: `FrankaKitchen-v1`. `make_env` also wraps other scenes, and the fast kitchen.
        goal: The active goal; by default the first of the kitchen's tasks.
        observation: The observation set: `full`, `raw`, or another in `features.OBSERVATION_SETS`.
        goal_file: Declares more goals. The kitchen's own tasks start from its reset. Any other
            goal's episodes start from the other places of its part, with the arm moved.
        cameras: Any of `front`, `side`, `wrist` and the model's own. An observation is then a
            dictionary of their `pixels` and of `agent_pos`, the robot's positions and velocities.
        size: Of the pictures: a square's side, or a width and a height. By default it is 128 in
            observations, and 480 by 360 in `render()`.
        render_mode: With `rgb_array`, `render()` shows the first camera, or else the front one.

    `info["observation"]` holds the scene's own numbers. Features and pictures follow the
    kitchen's model, whatever is changed in it.
    """

    def __init__(
        self,
        env: gym.Env,
        goal: str | Goal | None = None,
        observation: str = "full",
        goal_file: str | Path | None = None,
        *,
        cameras: Iterable[str] = (),
        size: Size | None = None,
        render_mode: str | None = None,
    ) -> None:
        inner = env.unwrapped
        base = inner.goal_set if isinstance(inner, SceneEnv) else built_in_goals()
        self.goal_set, _ = known_goals(goal_file, scene=base)
        """The goals that `set_goal` knows by name."""
        scene = self.goal_set.scene
        self._screen = Screen(scene, render_mode, cameras, size)
        gym.utils.RecordConstructorArgs.__init__(
            self,
            goal=goal,
            observation=observation,
            goal_file=goal_file and str(expanded(goal_file).resolve()),
            cameras=self._screen.cameras,
            size=None if size is None else self._screen.size,
            render_mode=render_mode,
        )
        gym.Wrapper.__init__(self, env)
        if self._screen.mode:
            self.metadata = env.metadata | self._screen.metadata
        if self._screen.cameras:
            self.observation_space = self._screen.space()
        if "observation" not in getattr(env.observation_space, "spaces", {}):
            raise WrapperError(
                "FrankaObservationWrapper needs the kitchen's own dictionary of observations; "
                "put wrappers that reshape it outside this one"
            )
        self.features = Features(scene, observation)
        self._follow_model()
        self.action_space = gym.spaces.Box(-1.0, 1.0, (scene.robot.action_size,), np.float32)
        self._observation: np.ndarray | None = None
        self._revise: Callable[[Step, tuple[Any, ...]], Step] | None = None
        """Is given our step and the inner environment's, and returns the step to pass outwards.
        `MetaAgent` sets it while it plays chains, which have their own starts and ends."""
        self.set_goal(goal or next(iter(getattr(inner, "goal", self.goal_set))))

    @property
    def goal(self) -> str:
        """The active goal's name."""
        return self._goal.name

    @property
    def task_description(self) -> str:
        """The active goal in words, which LeRobot's evaluation loop reads."""
        return seen_phrasings(self._goal)[0]

    task = task_description
    """LeRobot warns unless it finds this name too."""

    @property
    def render_mode(self) -> str | None:  # type: ignore[override]
        return self._screen.mode or self.env.render_mode

    def set_goal(self, goal: str | Goal) -> Any:
        """Changes the goal, with no reset. Returns what it sees now, if an episode has begun."""
        self._goal = goal if isinstance(goal, Goal) else self.goal_set.find(goal)
        self._saved_kwargs["goal"], self._cached_spec = goal, None  # the spec follows the goal
        size = self.features.size(self._goal)
        if not self._screen.cameras and self.observation_space.shape != (size,):
            self.observation_space = feature_space(size)
        return None if self._observation is None else self._see(self._observation)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options={"state": ...}` starts from a state that a generated dataset has stored."""
        seed = int(seed) if isinstance(seed, np.integer) else seed
        observed, info = self.env.reset(seed=seed, options=options)
        self._follow_model()
        scene, state = self.goal_set.scene, self._state(observed["observation"])
        if stored := stored_state(options, scene, state):
            if not isinstance(self.unwrapped, stock.StockKitchen | SceneEnv):  # those take it up
                self._simulator.set_state(state := stored)
        elif not (self._revise or stock_scoring_applies([self._goal])):
            start = Conditions(self.goal_set).draw_start([], self._goal, self.np_random)
            state = moved(scene, state, start, self.np_random)
            self._simulator.set_state(state)
        return self._see(state.observation), _info(info, state.observation, False)

    def step(self, action: np.ndarray) -> Step:
        if self._observation is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        inner = self.env.step(self.goal_set.scene.robot.checked_action(action))
        observation, truncated = inner[0]["observation"], inner[3]
        success = self._goal.is_done(observation)
        info = _info(inner[4], observation, success)
        step = self._see(observation), _REWARD.of_step(success=success), success, truncated, info
        return self._revise(step, inner) if self._revise else step

    def render(self) -> Any:
        return self._screen.draw(self._observation) if self._screen.mode else self.env.render()

    def close(self) -> None:
        self._screen.close()
        super().close()

    def read_scene(self) -> Scene:
        """The scene, with whatever has been changed in this environment's model."""
        kitchen: Any = self.unwrapped
        if isinstance(kitchen, SceneEnv):
            return kitchen.read_scene()
        return kitchen_scene().as_in(kitchen.model)

    def save_state(self, *, exact: bool = True) -> State:
        """The kitchen as it stands; if `exact`, with its noise generator."""
        if self._observation is None:
            raise gym.error.ResetNeeded("there is no state to save before the first reset()")
        return self._state(self._observation, exact)

    def restore_state(self, state: State) -> Any:
        """Returns to a saved state, and gives its features. The step limit keeps counting."""
        if self._observation is None:
            self.reset()
        self._simulator.set_state(state)
        self._follow_model()
        return self._see(state.observation)

    def __getstate__(self) -> dict[str, Any]:
        """Copying builds the stock kitchen anew, and loses part of MuJoCo's data in the fast one.
        So the model's changes, the kitchen's records and its state travel with this wrapper."""
        kitchen: Any = self.unwrapped
        records = {name: vars(kitchen)[name] for name in _KITCHEN_RECORDS if name in vars(kitchen)}
        changes = {} if isinstance(kitchen, SceneEnv) else self.read_scene().model.changes
        state = None if self._observation is None else self.save_state()
        carried = kitchen.model.opt.gravity.copy(), changes, records, state
        return vars(self) | {"features": self.features.name, "_carried": carried}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        kitchen: Any = self.unwrapped
        kitchen.model.opt.gravity[:], changes, records, state = vars(self).pop("_carried")
        apply_changes(kitchen.model, changes)
        vars(kitchen).update(records)
        if state:
            self._simulator.set_state(state)
        self.features = Features(self.goal_set.scene, attributes["features"])
        self._follow_model()

    @property
    def _simulator(self) -> Simulator:
        """The kitchen beneath all the wrappers, for its states."""
        kitchen: Any = self.unwrapped
        if isinstance(kitchen, SceneEnv):
            return kitchen.simulator
        return stock.StockSimulator(kitchen_scene(), kitchen)

    def _state(self, observation: np.ndarray, exact: bool = False) -> State:
        """A wrapper beneath this one may have added noise to the kitchen's own reading."""
        state = self._simulator.get_state(exact=exact)
        return dataclasses.replace(state, observation=observation.copy())

    def _follow_model(self) -> None:
        model = self.env.get_wrapper_attr("model")
        if self.features.kinematics.model is not model:
            self.features.kinematics = Kinematics(self.goal_set.scene, model)
        if self._screen.mode or self._screen.cameras:
            self._screen.show(self.read_scene())

    def _see(self, observation: np.ndarray) -> Any:
        self._observation = observation.copy()
        if self._screen.cameras:
            return self._screen.observe(observation)
        return self.features(observation, self._goal)


def _info(inner: dict[str, Any], observation: np.ndarray, success: bool) -> dict[str, Any]:
    """Ours, with what the wrappers beneath have added. The kitchen's tasks are not our goal."""
    passed_on = {key: value for key, value in inner.items() if key not in TASK_INFO}
    return passed_on | {"observation": observation, "is_success": success}


def make_env(
    goal: str | Goal,
    *,
    observation: str = "full",
    physics: Physics = "stock",
    max_steps: int = MAX_STEPS,
    gravity: float | None = None,
    scene: SceneSource | None = None,
    goal_file: str | Path | None = None,
    cameras: Iterable[str] = (),
    size: Size | None = None,
    render_mode: str | None = None,
) -> FrankaObservationWrapper:
    """A one-goal environment that any Gymnasium learner can train on.

    `scene` is a scene file, or a policy's `goal_set`. By default it is the kitchen.
    """
    max_steps = checked("max_steps", Annotated[int, Interval(ge=1)], max_steps)
    gravity = checked("gravity", stock.Gravity | None, gravity)
    fast = checked("physics", Physics, physics) == "fast"
    known, _ = known_goals(goal_file, scene=scene)
    if not isinstance(goal, Goal):  # a spec keeps a name, but only a file can declare that again
        goal = known.find(goal) if isinstance(scene, GoalSet) else known.find(goal).name
    if fast or known.scene.vary or not known.scene.environment:
        env = scene_env(scene, max_steps, gravity, fast=fast)
    else:
        tasks = [name for name in stock_goals() if name == goal]
        env = stock.stock_kitchen(tasks, max_steps, GRAVITY if gravity is None else gravity)
        apply_changes(env.get_wrapper_attr("model"), known.at_gravity(gravity).scene.model.changes)
    return FrankaObservationWrapper(
        env, goal, observation, goal_file, cameras=cameras, size=size, render_mode=render_mode
    )
