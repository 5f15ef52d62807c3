"""What the recipe learns, tested in the stock kitchen on seeds that training never saw."""

import json
import math

import pytest

from meta_agent.config.settings import TEST_SEED
from meta_agent.control.policy import load_policy
from meta_agent.evaluation.protocol import evaluate
from wrappers.goals.goal import CLEAR
from wrappers.physics import own_physics

QUIETLY = "--workers", 1, "--eval-episodes", 0, "--test-episodes", 0


def test_practice_makes_the_microwave_quicker_than_imitation_alone(brigade, tmp_path):
    run = tmp_path / "run"
    status, output, error = brigade(
        "train", "--goals", "microwave", *QUIETLY, "--steps", 0, "--run-dir", run
    )
    assert (status, error) == (0, "")
    assert "brigade test" in output and "tensorboard --logdir" in output
    imitated = evaluate(load_policy(run), ["microwave"], episodes=10)
    assert imitated.held >= 0.8

    # Imitation has the teacher's pace, so any gain on that comes from its own attempts.
    assert brigade("train", "--resume", "--run-dir", run, "--steps", 14_000)[0] == 0
    figures = json.loads(brigade("test", run, "--json")[1])
    assert (figures["kitchen"], figures["episodes"]) == ("stock kitchen", 20)
    assert figures["held"] >= 0.95
    assert figures["steps"] <= 0.85 * imitated.steps


def gap_at_the_end(policy, name, seed):
    """The metres from gripper to handle once the policy is done, or None if the goal is not."""
    goal = policy.goal_set[name]
    with own_physics(policy.scene) as simulator:
        observation = simulator.reset(seed)
        policy.reset([name])
        for _ in range(150):
            action = policy.act(observation)
            if policy.done:
                break
            observation, _ = simulator.step(action)
    poses = policy.features.kinematics.poses(observation[None], goal.part)
    return math.hypot(*poses.to_handle[0]) if policy.done and goal.is_done(observation) else None


@pytest.mark.parametrize(("flags", "lets_go"), [((), True), (["--no-let-go"], False)])
def test_letting_go_is_learned_unless_it_is_turned_off(flags, lets_go, brigade, tmp_path):
    flags = "--goals", "open_microwave", *flags, "--pretrain-updates", 1500, "--steps", 0
    assert brigade("train", *flags, *QUIETLY, "--run-dir", tmp_path / "run")[0] == 0
    policy = load_policy(tmp_path / "run", recovery=False)
    gaps = [gap_at_the_end(policy, "open_microwave", TEST_SEED + n) for n in range(5)]
    assert sum(gap is not None and (gap >= CLEAR) == lets_go for gap in gaps) >= 4, gaps
