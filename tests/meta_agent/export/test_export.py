import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

from meta_agent import load_policy
from meta_agent.cli import main
from meta_agent.export.example import Chain
from meta_agent.export.graph import controller_graph
from wrappers import GOALS, make_env
from wrappers.features import CENTRE, Features
from wrappers.goal_files import FULL


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    assert main(["export", "pretrained", "--out", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("observation_set", ["full", "raw", "no-joint-velocities"])
@pytest.mark.parametrize(
    "goal", [*GOALS.values(), FULL["close_slide"], FULL["kettle_back_left"]], ids=lambda g: g.name
)
def test_the_graph_computes_our_features(goal, observation_set):
    rng = np.random.default_rng(0)
    observations = (CENTRE + rng.uniform(-0.3, 0.3, (20, 59))).astype(np.float32)
    features = Features(observation_set)(observations, goal)
    weight, bias = 0.05 * rng.normal(size=(18, features.shape[1])), rng.normal(size=18)
    model = controller_graph(goal, observation_set, [(weight, bias)]).SerializeToString()
    (actions,) = onnxruntime.InferenceSession(model).run(None, {"observation": observations})
    np.testing.assert_allclose(actions, np.tanh(features @ weight.T + bias)[:, :9], atol=1e-5)


def test_the_exported_chain_gives_the_policys_actions(exported):
    chain, policy = Chain(exported), load_policy(recovery=False)
    policy.reset(chain.goals)
    env = make_env("kettle", physics="fast")
    observation = env.reset(seed=0)[1]["observation"]
    for _ in range(280):
        action = policy.act(observation)
        if policy.active_goal is None:
            break
        np.testing.assert_allclose(chain.act(observation), action, atol=1e-4)
        observation = env.step(action)[4]["observation"]
    assert len(chain.goals) == 1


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
