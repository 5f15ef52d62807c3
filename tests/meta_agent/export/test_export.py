import functools
import runpy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium_robotics.utils import mujoco_utils

from meta_agent.agent import MetaAgent
from meta_agent.cli import main
from meta_agent.config.settings import TEST_SEED
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.commands import CommandTest
from meta_agent.export.example import Chain
from meta_agent.export.graph import controller_graph
from meta_agent.tutorials.files import SAVED
from wrappers import GOALS, make_env
from wrappers.goals.features import Features
from wrappers.kitchen import built_in_goals
from wrappers.physics import own_physics

BUILT_IN = built_in_goals()
features_of = functools.cache(functools.partial(Features, BUILT_IN.scene))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert main(["export", "pretrained", "--out", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("observation_set", ["full", "raw", "no-joint-velocities"])
@pytest.mark.parametrize(
    "goal",
    [*GOALS.values(), BUILT_IN["close_slide"], BUILT_IN["kettle_back_left"]],
    ids=lambda g: g.name,
)
def test_the_graph_computes_our_features(goal, observation_set):
    rng = np.random.default_rng(0)
    ours = features_of(observation_set)
    observations = (ours.centre + rng.uniform(-0.3, 0.3, (20, 59))).astype(np.float32)
    features = ours(observations, goal)
    weight, bias = 0.05 * rng.normal(size=(18, features.shape[1])), rng.normal(size=18)
    model = controller_graph(ours, goal, ours.names(goal), [(weight, bias)]).SerializeToString()
    (actions,) = onnxruntime.InferenceSession(model).run(["action"], {"observation": observations})
    np.testing.assert_allclose(actions, np.tanh(features @ weight.T + bias)[:, :9], atol=1e-5)


def test_the_exported_chain_gives_the_policys_actions(exported):
    chain, policy = Chain(exported), load_policy(recovery=False)
    policy.reset(chain.goals)
    env = make_env("kettle", physics="fast")
    observation = env.reset(seed=0)[1]["observation"]
    for _ in range(280):
        action = policy.act(observation)
        np.testing.assert_allclose(chain.act(observation), action, atol=1e-4)
        observation = env.step(action)[4]["observation"]
    assert policy.done and not chain.goals


def test_the_example_does_all_seven_without_torch_or_brigade(exported):
    code = (
        "import runpy, sys; sys.modules.update(torch=None, meta_agent=None, wrappers=None); "
        "runpy.run_path('example.py', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=exported, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(goal in done.stdout for goal in GOALS)


def test_an_export_is_not_overwritten(exported, brigade):
    status, _, error = brigade("export", "--out", exported)
    assert (status, "exists already" in error) == (2, True)


def test_the_export_of_a_run_trained_in_a_changed_kitchen_acts_as_its_policy(
    here, frozen, brigade, beside_export
):
    env, goals = make_env("microwave"), ["open_microwave", "light_on"]
    model = env.unwrapped.model
    model.body("microwave").pos[:2] += 0.03, -0.03
    model.body("panda0_link0").pos[:] += 0.03, 0.02, -0.02
    meta = MetaAgent(env, goals, **frozen | {"init_from": ["pretrained-full"], "chain_length": 1})
    meta.train(episodes=1)
    meta.save_models()
    assert brigade("export", SAVED, "--out", "out")[0] == 0
    policy, chain = load_policy(SAVED, recovery=False), Chain(here / "out", goals)
    assert "microwave moved" in policy.scene.label() and "link0 moved" in policy.scene.label()

    seen = []
    with own_physics(policy.scene) as simulator:
        test, both = CommandTest(policy.goal_set, "given"), beside_export(policy, chain)
        commands = [policy.goal_set[name] for name in goals]
        result = test.play(simulator, both, commands, TEST_SEED, 200, lambda *n: seen.append(n[1]))
    assert result.held and list(chain.goals) == goals[-1:]
    # The same weights act otherwise where they take the kitchen for the stock one.
    ours, stock = (one.controllers[goals[0]] for one in (policy, load_policy("pretrained-full")))
    assert max(np.abs(ours(one) - stock(one)).max() for one in seen) > 0.1

    # The example plays in that kitchen too.
    example, kitchen = runpy.run_path(str(here / "out/example.py")), make_env("microwave").env
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["example.py", goals[0]])
        patch.setattr(gym, "make", lambda *_, **__: kitchen)
        patch.syspath_prepend(here / "out")
        for name in ("get_joint_qpos", "get_joint_qvel"):  # the example replaces these
            patch.setattr(mujoco_utils, name, getattr(mujoco_utils, name))
        assert example["main"]() == 0
    np.testing.assert_array_equal(kitchen.unwrapped.model.body_pos, model.body_pos)


@pytest.mark.parametrize(
    "goals",
    [["close_microwave", "light_off", "open_slide", "light_off", "light_on"], ["close_slide"]],
)
def test_the_chain_skips_what_holds_and_then_holds_still_as_the_policy_does(
    goals, here, brigade, beside_export
):
    assert brigade("export", "pretrained-full", "--out", "out")[0] == 0
    policy = load_policy("pretrained-full", recovery=False, added_steps=False)
    both, env = beside_export(policy, Chain(here / "out", goals)), make_env("kettle")
    both.reset(goals)
    observation = env.reset(seed=0)[1]["observation"]
    for _ in range(150):
        observation = env.step(both.act(observation))[4]["observation"]
    assert policy.done


def test_the_chain_drops_a_goal_that_was_reached_out_of_turn(exported):
    chain, seen = Chain(exported, ["microwave", "kettle"]), GOALS.scene.reset_state.observation
    chain.act(seen)
    seen[GOALS["kettle"].observed] = GOALS["kettle"].target
    chain.act(seen)
    assert list(chain.goals) == ["microwave"]
    with pytest.raises(ValueError, match=r"no controller for fridge; .* top_burner"):
        Chain(exported, ["fridge"])
