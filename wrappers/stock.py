"""Gymnasium-Robotics' own kitchen, registered and able to open on every supported MuJoCo."""

import contextlib
import io
from collections.abc import Iterable

import gymnasium as gym
import mujoco

from wrappers.goals import GOALS

# On import the package prints a notice about environments that have nothing to do with ours.
with contextlib.redirect_stderr(io.StringIO()):
    import gymnasium_robotics
    from gymnasium_robotics.utils import mujoco_utils

GRAVITY = -9.81
MAX_STEPS = 280

gym.register_envs(gymnasium_robotics)

# From MuJoCo 3.12 a joint-type enum no longer equals a numpy integer, which fails an assertion in
# these two helpers of gymnasium-robotics 1.4.2. The replacements return the same values.
if mujoco.mj_version() >= 3_012_000:
    mujoco_utils.get_joint_qpos = lambda _model, data, name: data.joint(name).qpos.copy()
    mujoco_utils.get_joint_qvel = lambda _model, data, name: data.joint(name).qvel.copy()


def stock_kitchen(
    goals: Iterable[str] = GOALS, max_steps: int = MAX_STEPS, gravity: float = GRAVITY
) -> gym.Env:
    """`FrankaKitchen-v1`; unmodified, unless another step limit or gravity is asked for."""
    env = gym.make(
        "FrankaKitchen-v1",
        tasks_to_complete=list(goals),
        max_episode_steps=max_steps,
        disable_env_checker=True,
    )
    env.get_wrapper_attr("model").opt.gravity[2] = gravity
    return env
