"""What every environment promises, `make_env` and a wrapped stock kitchen included."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from brigade_errors import InputError
from wrappers import GOALS, FrankaObservationWrapper, make_env

SCENE = GOALS.scene


def registered(kind, **options):
    return gym.make(f"meta_agent.envs:Brigade/{kind}-v0", **options).unwrapped


MAKERS = {
    "stock": lambda: make_env("close_microwave"),
    "fast": lambda: make_env("close_microwave", physics="fast"),
    "wrapped": lambda: FrankaObservationWrapper(gym.make("FrankaKitchen-v1")),
    "Goal": lambda: registered("Goal", goal="microwave", physics="fast"),
    "Chain": lambda: registered("Chain", goals=["microwave", "kettle"]),
    "Options": lambda: registered("Options", goals=["kettle"], physics="fast"),
}


@pytest.fixture(params=MAKERS)
def env(request):
    return MAKERS[request.param]()


def test_it_starts_from_a_stored_state(env):
    qpos, qvel = SCENE.reset_pose.copy(), np.zeros(29)
    qpos[0], qvel[1] = qpos[0] + 0.5, 0.7
    seen = env.reset(seed=0, options={"state": np.r_[qpos, qvel]})[1]["observation"]
    np.testing.assert_allclose(seen, SCENE.observe(qpos, qvel), atol=0.02)
    with pytest.raises(InputError, match="59 finite numbers"):
        env.reset(options={"state": qpos})


@pytest.mark.parametrize("action", [0.5, np.full(9, np.nan), ["0"] * 9, None, np.zeros((1, 9))])
def test_it_refuses_what_is_no_action(env, action):
    env.reset(seed=0)
    with pytest.raises(InputError, match="an action"):
        env.step(action)


def test_it_shares_no_array_with_its_caller(env):
    def play(spoiling):
        shown, info = env.reset(seed=0)
        for _ in range(3):
            action = np.full(9, 0.3) if env.action_space.shape else np.array(0)
            for array in (shown, info["observation"]) if spoiling else ():
                array[...] = 0
            if hasattr(env, "set_goal"):
                assert (
                    np.abs(env.set_goal(env.goal)).max() < 30 and env.save_state().observation.any()
                )
            shown, _, terminated, _, info = env.step(action)
            if terminated:
                break
        return shown

    np.testing.assert_array_equal(play(spoiling=True), play(spoiling=False))


def test_the_wrapper_passes_on_the_info_of_those_beneath_it():
    counted = gym.wrappers.RecordEpisodeStatistics(gym.make("FrankaKitchen-v1", 1))
    env = FrankaObservationWrapper(counted)
    env.reset(seed=0)
    assert env.step(np.zeros(9))[4].keys() == {"episode", "observation", "is_success"}


@pytest.mark.parametrize("physics", ["stock", "fast"])
def test_after_a_reset_or_a_restore_the_bodies_are_where_the_joints_put_them(physics):
    env = make_env("close_microwave", physics=physics)
    env.reset(seed=0)
    state, model, data = env.save_state(), env.unwrapped.model, env.unwrapped.data
    for begin in (lambda: env.reset(seed=1), lambda: env.restore_state(state)):
        begin()
        (posed := mujoco.MjData(model)).qpos[:] = data.qpos
        mujoco.mj_forward(model, posed)
        for name in ("site_xpos", "geom_xpos", "subtree_com", "cam_xpos", "light_xpos"):
            np.testing.assert_allclose(getattr(data, name), getattr(posed, name), atol=1e-9)
