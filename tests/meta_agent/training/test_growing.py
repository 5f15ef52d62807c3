"""Adding a goal trains that goal, and of the others only those that it gets in the way of."""

import dataclasses

from checkpoints.run import Run
from meta_agent.config.values import configure
from meta_agent.control.weights import PolicyWeights
from meta_agent.training.growing import rest_unaffected
from meta_agent.training.state import TrainingState

AJAR = '[goals.ajar]\njoint = "microwave"\nto = -0.4\ngrasp = { yaw = 0.3, pitch = -0.3, '
AJAR += "height = 0.09, short = 0.025, width = 0.037, bar = [0, 0, 1], pivot = 0.9 }"


def learning(new, mixed_up=False):
    source, old = PolicyWeights.load("pretrained-full"), ["light_on", "front_left_off"]
    if mixed_up:
        wrong = {"light_on": source.controllers["close_microwave"]}
        source = dataclasses.replace(source, controllers=source.controllers | wrong)
    state = TrainingState.fresh(configure({"goals": [*old, new]}), source.goal_set)
    state.inherit(source, old, "the source")
    rest_unaffected(state, [new], print)
    return state.learning


def test_a_controller_rests_unless_it_fails_after_the_new_goal():
    assert learning("open_slide") == ["open_slide"]
    assert learning("open_slide", mixed_up=True) == ["light_on", "open_slide"]


def test_none_rests_beside_a_goal_that_does_not_go_home():
    assert learning("microwave") == ["light_on", "front_left_off", "microwave"]


def test_a_resting_controller_is_not_taught_or_changed_until_the_next_command(brigade, here):
    (here / "mine.toml").write_text(AJAR)
    flags = "--init-from pretrained-full --goal-file mine.toml --goals light_on light_off ajar"
    flags += " --demonstrations 1 --pretrain-updates 10 --eval-episodes 1 --test-episodes 0"
    status, out, _ = brigade("train", *flags.split(), "--steps", 200, "--workers", 1, "--run-dir=a")
    assert status == 0 and "Finding grasps for ajar." in out and "light_on:" not in out
    assert "2 of the earlier controllers need no training" in out
    before, after = PolicyWeights.load("pretrained-full"), PolicyWeights.load("a", "latest")
    for name, part in before.controllers["light_on"].weights.items():
        assert (after.controllers["light_on"].weights[name] == part).all()
    counts = Run("a").latest.load().facts["goals"]
    assert counts["ajar"]["updates"] and not counts["light_on"]["scripted"]
    assert not any(done["resting"] for done in counts.values())
