import typing

import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config import settings
from meta_agent.config.settings import Observation
from meta_agent.config.values import configure
from meta_agent.training.learner import Learner
from wrappers import GOALS
from wrappers.goals.features import OBSERVATION_SETS, Features
from wrappers.goals.reward import SHAPINGS, Reward, potential
from wrappers.scene import Kinematics

SCENE = GOALS.scene
CENTRE, KINEMATICS = Features(SCENE).centre, Kinematics(SCENE)
MICROWAVE = GOALS["microwave"]


def test_every_set_and_reward_can_be_chosen():
    assert set(typing.get_args(Observation)) == set(OBSERVATION_SETS)
    assert set(typing.get_args(settings.Reward)) == {"sparse", *SHAPINGS}


@pytest.mark.parametrize(
    ("name", "dropped"),
    [
        ("no-joint-velocities", range(9, 18)),
        ("no-joint-positions", range(9)),
        ("no-joints", range(18)),
    ],
)
def test_a_reduced_set_is_full_without_the_robots_joints(name, dropped):
    observation = CENTRE + np.random.default_rng(0).uniform(-0.2, 0.2, 59)
    expected = np.delete(Features(SCENE)(observation, MICROWAVE), dropped)
    np.testing.assert_array_equal(Features(SCENE, name)(observation, MICROWAVE), expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("manhattan", 1 - 0.7 / 2),
        ("exp-manhattan", np.exp(-2.1)),
        ("euclidean", 1 - 0.5 / 2),
        ("exp-euclidean", np.exp(-1.5)),
        ("huber", 1 - (0.5 - 0.125) / 2),
    ],
)
def test_closeness_is_one_at_zero_distance_and_follows_its_formula(name, expected):
    distance, closeness = SHAPINGS[name]
    errors = np.array([[0.0, 0.0, 0.0], [0.3, -0.4, 0.0]])
    np.testing.assert_allclose(closeness(distance(errors)), [1.0, expected])


@pytest.mark.parametrize("name", SHAPINGS)
def test_hovering_costs_and_no_detour_changes_the_total(name):
    reward, rng = Reward(0, name, 0.97, KINEMATICS), np.random.default_rng(0)
    assert (reward.of_attempt(MICROWAVE, np.tile(CENTRE, (9, 1)), success=False) < 0).all()
    for length in (3, 30):
        path = np.vstack((CENTRE, CENTRE + rng.uniform(-0.5, 0.5, (length, 59))))
        total = reward.of_attempt(MICROWAVE, path, success=False, failure=True) @ 0.97 ** np.arange(
            length
        )
        assert total == pytest.approx(-potential(name, path, MICROWAVE, KINEMATICS)[0])


@pytest.mark.parametrize("name", SHAPINGS)
def test_both_distances_count(name):
    away, done = CENTRE.copy(), CENTRE.copy()
    away[0] += 1.5
    done[GOALS["top burner"].observed] = GOALS["top burner"].target
    far, start, finished = potential(
        name, np.array([away, CENTRE, done]), GOALS["top burner"], KINEMATICS
    )
    assert 0 < far < start < finished <= 1


def test_demonstrations_are_relabelled(random_episode):
    config = configure({"goals": ["microwave"], "reward": "euclidean"})
    learner = Learner(config, GOALS, {})
    episode = random_episode(1, Outcome.SUCCESS, demonstration=True)
    episode.observations[0] = CENTRE
    learner.remember(episode)
    batch = learner.buffers["microwave"].sample(1, np.random.default_rng(0), gamma=0.97)
    first = potential("euclidean", episode.observations, MICROWAVE, KINEMATICS)[0]
    assert first > 0.5 and batch.returns[0] == pytest.approx(1 - first, abs=1e-6)
