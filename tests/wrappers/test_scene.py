import numpy as np
import pytest

from wrappers import GOALS
from wrappers.features import CENTRE, OBSERVATION_SETS, Features
from wrappers.scene import SCENE
from wrappers.states import true_observation
from wrappers.stock import borrowed_kitchen


def test_the_named_places_are_where_the_stock_kitchen_puts_each_joint():
    with borrowed_kitchen() as env:
        env.reset(seed=0)
        data = env.unwrapped.data
        data.qpos[:], data.qvel[:] = np.arange(30), 100 + np.arange(29)
        observed = env.unwrapped._get_obs(env.unwrapped.robot_env._get_obs())["observation"]
        assert (np.abs(observed - true_observation(env)) <= SCENE.noise).all()
        for name, joint in SCENE.joints.items():
            np.testing.assert_allclose(observed[joint.observed], data.joint(name).qpos, atol=0.01)
            velocity = observed[joint.observed_velocity]
            np.testing.assert_allclose(velocity, data.joint(name).qvel, atol=0.01)
    assert SCENE.observation_names[31] == "position/microwave"


@pytest.mark.parametrize("name", OBSERVATION_SETS)
def test_every_feature_has_a_name_of_its_own(name):
    for goal in GOALS.values():
        assert len(set(Features(name).names(goal))) == len(Features(name)(CENTRE, goal))
