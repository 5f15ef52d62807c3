"""The shipped run of all twenty goals, in the stock kitchen."""

import json
import subprocess
import sys

import pytest

from checkpoints.run import SHIPPED
from meta_agent.config.settings import TEST_SEED
from meta_agent.control.policy import load_policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.generating import Demonstrator, Plan
from meta_agent.evaluation.protocol import evaluate
from meta_agent.export.example import Chain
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
    goals = ["open_hinge", "kettle_back_right", "light_on", "close_hinge"]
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
