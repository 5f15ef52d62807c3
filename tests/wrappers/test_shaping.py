import typing

import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config.settings import Observation, Reward
from meta_agent.config.values import configure
from meta_agent.training.learner import Learner, make_buffers
from wrappers import GOALS
from wrappers.features import CENTRE, OBSERVATION_SETS, Features
from wrappers.shaping import SHAPINGS, Shaping

MICROWAVE = GOALS["microwave"]


def test_every_set_and_reward_can_be_chosen():
    assert set(typing.get_args(Observation)) == set(OBSERVATION_SETS)
    assert set(typing.get_args(Reward)) == {"sparse", *SHAPINGS}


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
    expected = np.delete(Features("full")(observation, MICROWAVE), dropped)
    np.testing.assert_array_equal(Features(name)(observation, MICROWAVE), expected)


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
    shaping, rng = Shaping(name), np.random.default_rng(0)
    assert (shaping.rewards(np.tile(CENTRE, (9, 1)), MICROWAVE, 0.97, terminal=False) < 0).all()
    for length in (3, 30):
        path = np.vstack((CENTRE, CENTRE + rng.uniform(-0.5, 0.5, (length, 59))))
        total = shaping.rewards(path, MICROWAVE, 0.97, terminal=True) @ 0.97 ** np.arange(length)
        assert total == pytest.approx(-shaping.potential(path, MICROWAVE)[0])


@pytest.mark.parametrize("name", SHAPINGS)
def test_both_distances_count(name):
    away, done = CENTRE.copy(), CENTRE.copy()
    away[0] += 1.5
    done[GOALS["top burner"].observed] = GOALS["top burner"].target
    far, start, finished = Shaping(name).potential(
        np.array([away, CENTRE, done]), GOALS["top burner"]
    )
    assert 0 < far < start < finished <= 1


def test_demonstrations_are_relabelled(random_episode):
    config = configure({"goals": ["microwave"], "reward": "euclidean"})
    learner = Learner(config, {}, make_buffers(config, config.goals))
    episode = random_episode(1, Outcome.SUCCESS, demonstration=True)
    episode.observations[0] = CENTRE
    learner.remember(episode)
    batch = learner.buffers["microwave"].sample(1, np.random.default_rng(0), gamma=0.97)
    potential = Shaping("euclidean").potential(episode.observations, MICROWAVE)[0]
    assert potential > 0.5 and batch.returns[0] == pytest.approx(1 - potential, abs=1e-6)
