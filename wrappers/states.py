"""Saving, restoring and disturbing the state of either kitchen."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from wrappers.scene import ACTION_SIZE, SCENE, lean_model

_INTEGRATION = int(mujoco.mjtState.mjSTATE_INTEGRATION)


@dataclass(frozen=True)
class Internals:
    """What a kitchen needs, besides its positions and velocities, to replay bit for bit."""

    integration: np.ndarray
    """MuJoCo's integration state, which includes the solver's warm start."""
    derived: dict[str, Any]
    """In the fast kitchen, all else in `MjData`: it is not computed again for a sleeping body."""
    noise: dict[str, Any]
    """The state of the generator that draws the observation noise."""


@dataclass(frozen=True)
class KitchenState:
    """A moment in the kitchen. The fast and the stock kitchen can take up each other's."""

    qpos: np.ndarray
    qvel: np.ndarray
    observation: np.ndarray
    """The last noisy reading, which is part of the state: the next action is relative to it."""
    internals: Internals | None = None
    """Practice leaves these out, so that each retry from a state meets other noise."""

    def moved(self, rng: np.random.Generator, arm: float, loose: float) -> "KitchenState":
        """With each arm joint moved by up to `arm` rad, and free bodies by up to `loose` m."""
        qpos = self.qpos.copy()
        turns = rng.uniform(-arm, arm, SCENE.arm.stop)
        qpos[SCENE.arm] = np.clip(qpos[SCENE.arm] + turns, *SCENE.arm_range)
        for joint in SCENE.joints.values():
            if joint.free:
                qpos[joint.qpos][:2] += rng.uniform(-loose, loose, 2)
        return self.at(qpos)

    def at(self, qpos: np.ndarray) -> "KitchenState":
        """With these positions, and a reading of them that has the same noise."""
        observation = self.observation.copy()
        observation[SCENE.position_columns] = qpos + (SCENE.positions(observation) - self.qpos)
        return KitchenState(qpos, self.qvel, observation)

    def is_of(self, other: "KitchenState") -> bool:
        """Whether this is the same moment as `other`, though `at` may have moved its parts."""
        return self.qvel is other.qvel


def capture(env: gym.Env, observation: np.ndarray, *, exact: bool = False) -> KitchenState:
    """The state of a kitchen that has just given this observation; if `exact`, with internals."""
    kitchen: Any = env.unwrapped
    model, data, internals = kitchen.model, kitchen.data, None
    if exact:
        integration = np.empty(mujoco.mj_stateSize(model, _INTEGRATION))
        mujoco.mj_getState(model, data, integration, _INTEGRATION)
        names = _data_fields() if _sleeps(model) else []
        derived = {name: copy.copy(getattr(data, name)) for name in names}
        internals = Internals(integration, derived, _robot(kitchen).np_random.bit_generator.state)
    return KitchenState(data.qpos.copy(), data.qvel.copy(), observation.copy(), internals)


def restore(env: gym.Env, state: KitchenState) -> None:
    """Puts a kitchen into a saved state, whatever it held before."""
    kitchen: Any = env.unwrapped
    model, data, internals = kitchen.model, kitchen.data, state.internals
    mujoco.mj_resetData(model, data)
    if internals:
        mujoco.mj_setState(model, data, internals.integration, _INTEGRATION)
        _robot(kitchen).np_random.bit_generator.state = internals.noise
        for name, value in internals.derived.items() if _sleeps(model) else ():
            if isinstance(value, np.ndarray):
                getattr(data, name)[:] = value
            else:
                setattr(data, name, value)
    data.qpos[:], data.qvel[:] = state.qpos, state.qvel
    _robot(kitchen)._last_robot_qpos = state.observation[SCENE.robot].copy()


def true_observation(env: gym.Env) -> np.ndarray:
    """The kitchen's observation without its noise. Tests judge by it; policies never see it."""
    kitchen: Any = env.unwrapped
    return SCENE.observe(kitchen.data.qpos, kitchen.data.qvel)


def _robot(kitchen: Any) -> Any:
    """The object that holds the last reading and the noise generator."""
    return getattr(kitchen, "robot_env", kitchen)


@functools.cache
def _data_fields() -> list[str]:
    """The arrays of `MjData` that have a fixed size, and its counts of what is awake."""
    data = mujoco.MjData(lean_model())
    fields = {name: getattr(data, name) for name in dir(data) if not name.startswith("_")}
    arrays = [
        name for name, value in fields.items() if isinstance(value, np.ndarray) and value.size
    ]
    return arrays + [name for name in fields if name.endswith("_awake") and name not in arrays]


def _sleeps(model: mujoco.MjModel) -> bool:
    return bool(model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP))


def diverged(env: gym.Env) -> bool:
    """Whether the simulation blew up since the last reset. MuJoCo restarts it without raising."""
    counts, kinds = env.get_wrapper_attr("data").warning.number, mujoco.mjtWarning
    bad = (kinds.mjWARN_BADQPOS, kinds.mjWARN_BADQVEL, kinds.mjWARN_BADQACC, kinds.mjWARN_BADCTRL)
    return any(counts[int(kind)] for kind in bad)


class StartingFrom(gym.Wrapper):
    """The stock kitchen, reset to what `start` makes of its usual first state."""

    def __init__(self, env: gym.Env, start: Callable[[KitchenState], KitchenState]) -> None:
        super().__init__(env)
        self._start = start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observed, info = self.env.reset(seed=seed, options=options)
        start = self._start(capture(self.env, observed["observation"]))
        restore(self.env, start)
        return {**observed, "observation": start.observation}, info


class Disturbed(StartingFrom):
    """Moves the start (arm by up to 0.1 rad a joint, kettle by 2 cm) and shoves the arm once.

    The shove is three random actions, between steps 10 and 80, in place of the policy's.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env, lambda usual: usual.moved(self._rng, arm=0.1, loose=0.02))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        self._rng: np.random.Generator = np.random.default_rng(seed)
        first = int(self._rng.integers(10, 80))
        self._shove, self._steps = range(first, first + 3), 0
        return super().reset(seed=seed, options=options)

    def step(self, action: np.ndarray) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._steps += 1
        if self._steps in self._shove:
            action = self._rng.uniform(-1.0, 1.0, ACTION_SIZE)
        return self.env.step(action)
