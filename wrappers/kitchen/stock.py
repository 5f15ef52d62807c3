"""Gymnasium-Robotics' own kitchen, registered and able to open on every supported MuJoCo."""

import contextlib
import dataclasses
import io
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import gymnasium as gym
import mujoco
import numpy as np
from annotated_types import Interval

from wrappers.scene import Scene, State
from wrappers.scene.layout import lay_out, layout_of
from wrappers.scene.model import apply_changes
from wrappers.simulators.states import check_stable, read_internals, stored_row, write_state

# On import the package prints a notice about environments that have nothing to do with ours.
with contextlib.redirect_stderr(io.StringIO()):
    import gymnasium_robotics
    from gymnasium_robotics.envs.franka_kitchen.kitchen_env import KitchenEnv
    from gymnasium_robotics.utils import mujoco_utils

ID = "FrankaKitchen-v1"
ROBOT_TYPE = "franka_panda"
"""The robot's name in a LeRobot dataset."""
CREDIT = (
    "The kitchen was made by Abhishek Gupta, Vikash Kumar, Corey Lynch, Sergey Levine and Karol "
    "Hausman\nfor [Relay Policy Learning](https://arxiv.org/abs/1910.11956)."
)
"""For a dataset's card."""
GRAVITY = -9.81
MAX_STEPS = 280
TASK_INFO = ("tasks_to_complete", "step_task_completions", "episode_task_completions")
"""The keys of `info` under which the environment reports on its own tasks."""
Gravity = Annotated[float, Interval(ge=-30, le=0)]

gym.register_envs(gymnasium_robotics)

# From MuJoCo 3.12 a joint-type enum no longer equals a numpy integer, which fails an assertion in
# these two helpers of gymnasium-robotics 1.4.2. The replacements return the same values.
if mujoco.mj_version() >= 3_012_000:
    mujoco_utils.get_joint_qpos = lambda _model, data, name: data.joint(name).qpos.copy()
    mujoco_utils.get_joint_qvel = lambda _model, data, name: data.joint(name).qvel.copy()


class StockKitchen(KitchenEnv):
    """The stock kitchen with gravity as an argument, so that its spec can rebuild it."""

    _stepping = False

    def __init__(self, *arguments: Any, gravity: float = GRAVITY, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.model.opt.gravity[2] = self._ezpickle_kwargs["gravity"] = gravity

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """`options={"state": ...}` starts from this `qpos` and `qvel`, joined into one array.

        The seed decides all of the noise, so the same actions then give the same episode.
        """
        row = stored_row(options, self.model.nq + self.model.nv)
        observed, info = super().reset(seed=seed, options=options)
        if row is None:
            return observed, info
        mujoco.mj_resetData(self.model, self.data)
        self.robot_env.set_state(*np.split(row, [self.model.nq]))
        return self._get_obs(self.robot_env._get_obs()), info

    def step(self, action: np.ndarray) -> Any:
        self._stepping = True
        try:
            return super().step(action)
        finally:
            self._stepping = False

    @property
    def compute_reward(self) -> Any:
        """Only `step` sees this. Stable-Baselines3 takes an environment that has it for a
        goal-conditioned one, and then refuses our wrapper's flat observations."""
        if not self._stepping:
            raise AttributeError("compute_reward")
        return super().compute_reward


def stock_kitchen(
    tasks: Iterable[str] = (), max_steps: int = MAX_STEPS, gravity: float = GRAVITY
) -> gym.Env:
    """A new `StockKitchen` with a step limit. It pays for these tasks, by default for all."""
    spec = dataclasses.replace(gym.spec(ID), entry_point="wrappers.stock:StockKitchen")
    options: dict[str, Any] = {"tasks_to_complete": names} if (names := list(tasks)) else {}
    return gym.make(spec, max_steps, disable_env_checker=True, gravity=gravity, **options)


class StockSimulator:
    """A `Simulator` that is this `FrankaKitchen-v1`, or else a new one with the scene's changes."""

    def __init__(self, scene: Scene, kitchen: KitchenEnv | None = None) -> None:
        self.scene, self.kitchen = scene, kitchen or StockKitchen()
        self._observation = scene.observe(scene.reset_pose)
        if kitchen is None:
            apply_changes(self.model, scene.model.changes)
            self.reset()

    @property
    def model(self) -> mujoco.MjModel:
        return self.kitchen.model

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> np.ndarray:
        return self._read(self.kitchen.reset(seed=seed, options=options)[0])

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        observation = self._read(self.kitchen.step(action)[0])
        check_stable(self.kitchen.data, observation)
        return observation, False

    def get_state(self, *, exact: bool = False) -> State:
        model, data, noise = self.model, self.kitchen.data, self.kitchen.robot_env.np_random
        internals = read_internals(model, data, noise) if exact else None
        reading = self._observation.copy()
        return State(data.qpos.copy(), data.qvel.copy(), reading, layout_of(model), internals)

    def set_state(self, state: State) -> None:
        robot, self._observation = self.kitchen.robot_env, state.observation.copy()
        lay_out(self.model, state.layout)
        write_state(self.model, self.kitchen.data, robot.np_random, state)
        robot._last_robot_qpos = state.observation[self.scene.robot.joints.observed]

    def __getstate__(self) -> tuple[Scene, State]:
        """Copying builds the kitchen anew, so the scene and the state travel instead."""
        return self.scene, self.get_state(exact=True)

    def __setstate__(self, carried: tuple[Scene, State]) -> None:
        StockSimulator.__init__(self, carried[0])
        self.set_state(carried[1])

    def _read(self, observed: dict[str, Any]) -> np.ndarray:
        self._observation = observed["observation"].copy()
        return np.asarray(observed["observation"])


_idle: list[KitchenEnv] = []


@contextlib.contextmanager
def borrowed_kitchen(scene: Scene) -> Iterator[StockSimulator]:
    """Lends a `FrankaKitchen-v1` with the scene's changes, which nobody else steps meanwhile.

    One takes half a second to load, so they are kept between loans.
    """
    try:
        kitchen = _idle.pop()
    except IndexError:
        kitchen = StockKitchen()
    layout, undo = layout_of(kitchen.model), apply_changes(kitchen.model, scene.model.changes)
    try:
        yield StockSimulator(scene, kitchen)
    finally:
        apply_changes(kitchen.model, undo)
        lay_out(kitchen.model, layout)
        _idle.append(kitchen)
