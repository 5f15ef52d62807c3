"""The three environments, handled as Gymnasium's users handle one."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env

from brigade_errors import BrigadeError, InputError

CASES = [
    ("Goal", {"goal": "microwave"}),
    ("Goal", {"goal": "close_slide", "among": ["light_on", "open_slide"], "physics": "fast"}),
    ("Chain", {"goals": ["microwave", "kettle"]}),
    ("Chain", {"goals": ["kettle", "open_slide", "close_slide"], "physics": "fast"}),
    ("Options", {"run": "pretrained"}),
    ("Options", {"goals": ["kettle", "light_switch", "microwave"], "physics": "fast"}),
]
every = pytest.mark.parametrize(("kind", "options"), CASES)


def named(kind):
    return f"meta_agent.envs:Brigade/{kind}-v0"


@every
@pytest.mark.filterwarnings("error")
def test_it_passes_both_checkers_without_a_warning(kind, options):
    env = gym.make(named(kind), **options)
    check_env(env.unwrapped, skip_render_check=True)
    env_checker.check_env(env)


@pytest.mark.parametrize(("kind", "options"), CASES[1::2])
def test_it_works_in_both_libraries_vectors(kind, options):
    vector = gym.make_vec(named(kind), 2, max_steps=3, **options)
    vector.reset(seed=0)
    steps = [vector.step(vector.action_space.sample()) for _ in range(5)]
    assert steps[-1][0] in vector.observation_space and any(step[3].any() for step in steps)
    other = make_vec_env(named(kind), 2, seed=0, env_kwargs=options)
    assert other.reset().shape == steps[-1][0].shape
    assert other.step(vector.action_space.sample())[1].shape == (2,)


@every
def test_a_copy_goes_on_as_the_original(kind, options):
    env = gym.make(named(kind), **options)
    env.reset(seed=0)
    env.action_space.seed(0)
    action = env.action_space.sample()
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    first, *others = [(twin.step(action)[0], twin.reset()[0]) for twin in twins]
    np.testing.assert_array_equal(others, [first, first])


def test_it_draws_the_kitchen():
    env = gym.make(named("Goal"), goal="close_microwave", render_mode="rgb_array")
    env.reset(seed=0)
    try:
        first = env.render()
    except InputError:
        pytest.skip("no OpenGL")
    twin = copy.deepcopy(env)
    env.step(np.ones(9))
    assert first.shape == (360, 480, 3) and (env.render() != first).any()
    np.testing.assert_array_equal(twin.render(), first)
    env.close()
    twin.close()


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("Goal", {"goal": "fridge"}, "unknown goal 'fridge'"),
        ("Goal", {"goal": ["kettle", "microwave"]}, "unknown goal"),
        ("Goal", {"goal": "kettle", "among": ["fridge"]}, "unknown goal 'fridge'"),
        ("Goal", {"goal": "kettle", "physics": "real"}, "physics must be"),
        ("Goal", {"goal": "kettle", "max_steps": 0}, "max_steps must be"),
        ("Chain", {"goals": []}, "no goal"),
        ("Chain", {"goals": ["kettle"], "order": "best"}, "order must be"),
        ("Options", {"goals": ["open_slide"]}, "not trained for open_slide"),
        ("Options", {"run": "nowhere"}, "no run at nowhere"),
    ],
)
def test_a_wrong_argument_is_named(kind, options, cause):
    with pytest.raises(BrigadeError, match=cause):
        gym.make(named(kind), **options)


@pytest.mark.parametrize(
    ("case", "action", "cause"),
    [(0, np.zeros(7), "shape"), (2, np.full(9, np.nan), "finite numbers"), (4, 7, "from 0 to 6")],
)
def test_a_wrong_action_is_refused(case, action, cause):
    env = gym.make(named(CASES[case][0]), **CASES[case][1]).unwrapped
    with pytest.raises(gym.error.ResetNeeded):
        env.step(action)
    env.reset(seed=0)
    with pytest.raises(BrigadeError, match=cause):
        env.step(action)
