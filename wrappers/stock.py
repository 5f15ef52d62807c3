"""Gymnasium-Robotics' own kitchen, registered and able to open on every supported MuJoCo."""

import contextlib
import dataclasses
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import mujoco
import numpy as np
from annotated_types import Interval

from brigade_errors import InputError

# On import the package prints a notice about environments that have nothing to do with ours.
with contextlib.redirect_stderr(io.StringIO()):
    import gymnasium_robotics
    from gymnasium_robotics.envs.franka_kitchen.kitchen_env import KitchenEnv
    from gymnasium_robotics.utils import mujoco_utils

ID = "FrankaKitchen-v1"
ASSETS = Path(gymnasium_robotics.__file__).parent / "envs/assets/kitchen_franka"
GRAVITY = -9.81
MAX_STEPS = 280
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
        observed, info = super().reset(seed=seed, options=options)
        if "state" not in (options := options or {}):
            return observed, info
        state, size = np.asarray(options["state"]), self.model.nq + self.model.nv
        if state.shape != (size,) or state.dtype.kind not in "fi" or not np.isfinite(state).all():
            raise InputError(f"a state is {size} finite numbers, in an array of shape ({size},)")
        mujoco.mj_resetData(self.model, self.data)
        self.robot_env.set_state(*np.split(state, [self.model.nq]))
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
    """A new `StockKitchen` with a step limit. It pays for these stock goals, by default for all."""
    spec = dataclasses.replace(gym.spec(ID), entry_point=f"{__name__}:StockKitchen")
    options: dict[str, Any] = {"tasks_to_complete": names} if (names := list(tasks)) else {}
    return gym.make(spec, max_steps, disable_env_checker=True, gravity=gravity, **options)


_idle: list[Any] = []


@contextlib.contextmanager
def borrowed_kitchen(max_steps: int = MAX_STEPS, gravity: float = GRAVITY) -> Iterator[gym.Env]:
    """Lends an unmodified `FrankaKitchen-v1`, which nobody else steps until it is given back.

    One takes half a second to load, so they are kept between loans.
    """
    try:
        kitchen = _idle.pop()
    except IndexError:
        kitchen = gym.make(ID, disable_env_checker=True).unwrapped
    kitchen.model.opt.gravity[2] = gravity
    try:
        yield gym.wrappers.TimeLimit(kitchen, max_steps)
    finally:
        _idle.append(kitchen)
