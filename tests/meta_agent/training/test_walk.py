"""Practice as a walk, with controllers that let go."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

from checkpoints.run import Run
from meta_agent import MetaAgent, load_policy
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.training.state import TrainingState
from meta_agent.training.walk import keep_end, next_stretch
from wrappers.arrangements import AT_REST, arranged
from wrappers.goal_files import FULL


def walking(walk=1.0):
    return TrainingState(configure({"goals": list(FULL), "walk": walk}), FULL, {})


def end_with(*goals):
    """The end of an episode that has left the parts as these goals have them."""
    placed = AT_REST | {FULL[name].part.name: FULL[name] for name in goals}
    kitchen = arranged(placed, np.random.default_rng(0))
    return EpisodeState(Chain([], last_action=np.full(9, 0.5)), 1, kitchen, goals[-1], steps=900)


def test_an_episode_goes_on_from_the_end_of_another_and_each_command_moves_a_part():
    state, end = walking(), end_with("open_hinge", "light_on")
    for _ in range(30):
        keep_end(state, end)
        stretch = next_stretch(state, list(FULL))
        assert stretch.kitchen is end.kitchen and (stretch.previous, stretch.steps) == (
            "light_on",
            0,
        )
        assert (stretch.chain.last_action == 0.5).all() and len(stretch.chain.goals) == 7
        standing = AT_REST | {
            FULL[name].part.name: FULL[name] for name in ("open_hinge", "light_on")
        }
        for goal in map(FULL.find, stretch.chain.goals):
            assert goal.is_apart_from(standing[goal.part.name])
            standing[goal.part.name] = goal
    assert next_stretch(state, list(FULL)).kitchen is None  # each end is used once


@pytest.mark.parametrize(
    "pose",
    [{0: 0.0, 1: 0.55}, {3: 0.707, 4: 0.707}, {3: 0.707, 6: 0.707}],
    ids=["astray", "fallen", "turned"],
)
def test_the_walk_ends_when_the_kettle_is_lost(pose):
    state, end = walking(), end_with("light_on")
    observation = end.kitchen.observation.copy()
    for offset, value in pose.items():
        observation[FULL["kettle_back_left"].observed.start + offset] = value
    end.kitchen = dataclasses.replace(end.kitchen, observation=observation)
    keep_end(state, end)
    assert not state.walk_ends


def test_commands_follow_the_failures_by_what_stands_in_the_way():
    state, counts = walking(), Counter()
    for door in ["open_hinge", "close_hinge"] * 50:
        state.costs.record("open_slide", None, [door], 50, door == "close_hinge")
    for door in ["open_hinge", "close_hinge"] * 100:
        keep_end(state, end_with(door))
        counts[door] += next_stretch(state, list(FULL)).chain.active == "open_slide"
    assert counts["open_hinge"] > 35 and counts["close_hinge"] < 20


def test_a_resumed_walk_is_the_same_walk(brigade, tiny_flags, tmp_path, latest):
    flags = [*tiny_flags, "--goals", "open_slide", "close_slide", "light_on", "--eval-episodes", 0]

    def train(name, *arguments):
        assert brigade("train", "--run-dir", tmp_path / name, *arguments)[0] == 0
        return latest(tmp_path / name)

    whole = train("whole", *flags, "--episodes", 12)
    assert train("parts", *flags, "--episodes", 5).facts["walk_ends"]
    np.testing.assert_equal(train("parts", "--resume", "--episodes", 7).arrays, whole.arrays)
    assert load_policy(tmp_path / "parts").letting_go == {"open_slide", "close_slide", "light_on"}


@pytest.mark.parametrize(
    ("goals", "settings", "walks"),
    [
        (["full"], {}, True),
        (["open_slide", "light_on"], {}, True),
        (["open_slide", "close_slide"], {}, False),
        (["open_slide", "kettle"], {}, False),
        (["open_slide", "light_on"], {"teacher": False}, False),
        (["open_slide"], {"init_from": ["pretrained-full"]}, True),
    ],
)
def test_which_runs_walk_and_let_go(goals, settings, walks, here):
    agent = MetaAgent(None, goals, **settings)
    chains = agent._config.chains
    assert (chains.let_go, chains.walk > 0) == (walks, walks)


def test_controllers_that_do_not_let_go_are_not_asked_to_later(brigade, tiny_flags, here):
    flags = [*tiny_flags, "--goals", "open_slide", "light_on", "--eval-episodes", 0, "--steps", 30]
    assert brigade("train", *flags, "--no-let-go", "--run-dir", "first")[0] == 0
    assert brigade("train", "--resume", "--run-dir", "first")[0] == 0
    assert brigade("train", *flags, "--init-from", "first", "--run-dir", "second")[0] == 0
    for name in ("first", "second"):
        assert not Run(name).settings()["let_go"] and not load_policy(name).letting_go
