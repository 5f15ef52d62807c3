import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from wrappers import GOALS, FrankaObservationWrapper, make_env
from wrappers.goals.features import Features

SCENE = GOALS.scene


@pytest.fixture(scope="module")
def stock():
    return gym.make("FrankaKitchen-v1", tasks_to_complete=["microwave", "kettle"])


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("physics", ["stock", "fast"])
def test_it_passes_gymnasiums_checker(physics):
    check_env(make_env("kettle", physics=physics), skip_render_check=True)


def test_only_the_active_goal_pays_and_changing_it_resets_nothing(stock):
    env = FrankaObservationWrapper(stock, goal="kettle")
    env.reset(seed=0)
    stock.unwrapped.data.qpos[22] = -0.75
    _, reward, terminated, _, before = env.step(np.zeros(9))
    assert (reward, terminated) == (0.0, False)

    features = env.set_goal("microwave")
    assert np.array_equal(features, Features(SCENE)(before["observation"], GOALS["microwave"]))
    _, reward, terminated, _, _ = env.step(np.zeros(9))
    assert (reward, terminated) == (1.0, True)


def test_running_out_of_time_truncates():
    env = make_env("microwave", physics="fast", max_steps=2)
    env.reset(seed=0)
    assert [env.step(np.zeros(9))[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_raw_is_the_tutorial_layout(stock):
    observed, _ = stock.reset(seed=3)
    env = FrankaObservationWrapper(stock, observation="raw")
    for goal, width in (("microwave", 61), ("kettle", 73)):
        env.set_goal(goal)
        parts = observed["achieved_goal"][goal], observed["desired_goal"][goal]
        expected = np.concatenate((observed["observation"], *parts))
        assert env.observation_space.shape == (width,)
        np.testing.assert_allclose(env.reset(seed=3)[0], expected, atol=1e-4)


@pytest.mark.parametrize("name", GOALS)
def test_full_features_point_from_the_gripper_to_the_handle(stock, name):
    stock.reset(seed=0)
    for _ in range(5):
        observation = stock.step(np.full(9, -0.5))[0]["observation"]
    model, data = stock.unwrapped.model, stock.unwrapped.data
    mujoco.mj_forward(model, data)
    to_handle = data.site(GOALS[name].part.site).xpos - data.site("end_effector").xpos
    features = Features(SCENE)(observation, GOALS[name])
    assert features.shape == (95,)
    np.testing.assert_allclose(features[71:74] / 4, to_handle, atol=0.003)
    assert np.array_equal(
        Features(SCENE)(np.stack([0 * observation, observation]), GOALS[name])[1], features
    )


def test_distractors_are_other_small_parts_and_other_objects_speeds():
    goal, features = GOALS["bottom burner"], Features(SCENE)
    names = features.distractors(goal)
    assert {"scaled/position/knob_Joint_3", "scaled/velocity/microwave"} <= names
    assert not any("robot" in name or "knob_Joint_2" in name for name in names)
    assert "scaled/position/microwave" not in names
    raw = Features(SCENE, "raw")
    assert raw.distractors(goal).isdisjoint(raw.names(goal))
