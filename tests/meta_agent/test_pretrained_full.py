"""The shipped run of all twenty goals, in the stock kitchen."""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

from checkpoints.run import SHIPPED
from meta_agent.config.settings import TEST_SEED
from meta_agent.control.policy import Policy, load_policy
from meta_agent.control.weights import PolicyWeights, actor_layers
from meta_agent.data.generating import Demonstrator, Plan
from meta_agent.evaluation.protocol import evaluate
from meta_agent.export.example import Chain
from meta_agent.export.graph import controller_graph
from wrappers.goals.features import Features
from wrappers.kitchen import built_in_goals
from wrappers.scene import Kinematics

NAME = "pretrained-full"


def test_it_is_under_ten_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED[NAME].rglob("*")) < 10**7


def test_it_does_five_commands_in_nineteen_episodes_of_twenty(brigade):
    """Rounding differs between machines, so one episode may fail."""
    status, out, _ = brigade("test", NAME, "--commands", 5, "--episodes", 20, "--json")
    figures = json.loads(out)
    assert (status, figures["episodes"], figures["kitchen"]) == (0, 20, "stock kitchen")
    assert figures["held"] >= 0.95
    assert len(figures["goals"]) >= 18


@pytest.mark.parametrize("test", [(), ("--commands", 10), ("--arrange",)], ids=str)
def test_it_does_what_it_is_asked_in_the_longer_tests(brigade, test):
    """Two of three episodes must succeed, so the third is played only if it decides that."""

    def held(seed):
        status, out, _ = brigade("test", NAME, *test, "--episodes", 1, "--seed", seed, "--json")
        assert status == 0
        return json.loads(out)["held"]

    first = held(TEST_SEED) + held(TEST_SEED + 1)
    assert first == 2 or first + held(TEST_SEED + 2) == 2


def test_it_cannot_be_trained_in_place(brigade):
    status, _, error = brigade(
        "train", "--goals", "light_on", "--run-dir", SHIPPED[NAME], "--resume"
    )
    assert status == 2 and f"--init-from {NAME}" in error


def test_its_export_lets_go_at_the_same_steps(brigade, tmp_path, beside_export):
    goals = ["open_hinge", "kettle_back_left", "light_on", "close_hinge"]
    assert brigade("export", NAME, "--out", tmp_path / "out")[0] == 0
    chain, policy = Chain(tmp_path / "out", goals), load_policy(NAME, recovery=False)
    assert evaluate(beside_export(policy, chain), goals, episodes=1).held == 1
    assert list(chain.goals) == goals[-1:]
    command = [sys.executable, tmp_path / "out/example.py", *goals[:2]]
    assert str(goals[:2]) in subprocess.check_output(command, text=True)


def test_its_demonstrations_end_with_letting_go():
    goals, weights = ("open_slide", "light_on"), PolicyWeights.load(NAME)
    shown = Demonstrator(Plan(weights.goal_set, goals, weights=weights, noise=0.0)).round(0)
    ends = {one.episode.goal: one.episode.observations[-1] for one in shown if one.episode.success}
    rows, kinematics = map(built_in_goals().find, goals), Kinematics(weights.scene)
    assert all(goal.clear and goal.has_left(ends[goal.name], kinematics) for goal in rows)


def test_it_moves_a_kettle_at_any_heading_in_a_kitchen_that_has_moved(brigade):
    goals = "kettle_front_left", "kettle_back_right", "light_on", "light_off"
    flags = "--commands", 2, "--episodes", 8, "--vary", 1, "--any-heading", "--vary-physics", 2
    figures = json.loads(brigade("test", NAME, "--goals", *goals, *flags, "--json")[1])
    assert figures["kitchen"] == "modified kitchen (ranges x1, any heading, physics x2)"
    assert figures["held"] >= 0.75 and figures["goals"]["kettle_back_right"]["successes"]


def turned_kettle(scene, heading):
    scene.parts["kettle"].turn(qpos := scene.reset_pose.copy(), heading)
    return scene.observe(qpos)


def test_only_the_kettle_s_own_controllers_see_its_heading():
    policy = load_policy(NAME)
    square, turned = turned_kettle(policy.scene, 0.0), turned_kettle(policy.scene, 2.0)
    for name, act in policy.controllers.items():
        assert np.array_equal(act(square), act(turned)) != name.startswith("kettle")


@pytest.mark.parametrize("name", ["kettle_front_left", "kettle_back_left", "open_microwave"])
def test_an_exported_controller_holds_a_bar_as_the_original_does(name):
    weights = PolicyWeights.load(NAME)
    network, scene = weights.controllers[name], weights.scene
    facts = Features(scene), weights.goal_set[name], network.inputs, actor_layers(network.actor)
    session = onnxruntime.InferenceSession(controller_graph(*facts).SerializeToString())
    rows = np.array([turned_kettle(scene, heading) for heading in np.linspace(-3, 3, 13)])
    (actions,) = session.run(["action"], {"observation": rows.astype(np.float32)})
    np.testing.assert_allclose(actions, Policy(weights).controllers[name](rows), atol=1e-4)


def test_the_built_in_goals_have_the_handles_that_it_was_trained_with():
    trained = PolicyWeights.load(NAME).goal_set
    assert all(built_in_goals()[n].handle == trained[n].handle for n in trained.names("full"))
