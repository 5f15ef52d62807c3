"""Both kitchens, handled as Gymnasium's users handle an environment."""

import copy
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_checker import check_env

from wrappers import FrankaObservationWrapper, make_env

ACTIONS = np.random.default_rng(0).uniform(-1, 1, (20, 9))
physics = pytest.mark.parametrize("physics", ["stock", "fast"])


def play(env, actions):
    return [(step[0].tolist(), *step[1:4]) for step in map(env.step, actions)]


@physics
def test_it_passes_stable_baselines_checker_and_says_what_is_wrong_with_a_step(physics):
    env = make_env("microwave", physics=physics)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(ACTIONS[0])
    check_env(env)
    env.reset(seed=np.int64(1))
    for action in (0.5, np.zeros((1, 9)), np.zeros(7)):
        with pytest.raises(ValueError, match=r"shape \(9,\)"):
            env.step(action)


@physics
def test_copies_keep_the_settings_and_go_on_exactly_as_the_original(physics):
    env = make_env("microwave", physics=physics, gravity=-2, max_steps=18, observation="raw")
    env.reset(seed=0)
    env.set_goal("kettle")
    play(env, ACTIONS[:15])
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = play(env, ACTIONS[15:18])
    assert expected[-1][-1], "the step limit counts on"
    assert [play(twin, ACTIONS[15:18]) for twin in twins] == [expected] * 2
    assert twins[0].spec == env.spec


def test_a_copy_keeps_gravity_that_was_set_by_hand():
    env = FrankaObservationWrapper(gym.make("FrankaKitchen-v1", disable_env_checker=True))
    env.unwrapped.model.opt.gravity[2] = -1
    assert copy.deepcopy(env).unwrapped.model.opt.gravity[2] == -1


@physics
def test_its_spec_rebuilds_it_in_a_process_that_has_imported_nothing_of_ours(physics):
    env = make_env("microwave", physics=physics, gravity=-2, max_steps=2, observation="raw")
    env.set_goal("top burner")
    code = (
        "import sys, gymnasium as gym; from gymnasium.envs.registration import EnvSpec\n"
        "env = gym.make(EnvSpec.from_json(sys.argv[1])); env.reset(seed=0)\n"
        "print([(s[0].tolist(), *s[1:4]) for s in map(env.step, [[0.5] * 9] * 2)])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, env.spec.to_json()], capture_output=True, text=True
    )
    env.reset(seed=0)
    assert done.stdout.strip() == str(play(env, [[0.5] * 9] * 2)), done.stderr


@physics
def test_a_copy_draws_the_same_starts_for_a_goal_that_has_several(physics):
    env = make_env("close_microwave", physics=physics)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    np.testing.assert_array_equal(twin.reset()[0], env.reset()[0])
