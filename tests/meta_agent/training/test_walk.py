"""Practice as a walk, with controllers that let go."""

import dataclasses
from collections import Counter

import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor

from checkpoints.run import Run
from meta_agent import MetaAgent, load_policy
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.training.state import TrainingState
from meta_agent.training.walk import keep_end, next_stretch
from wrappers import make_env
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
        assert (stretch.kitchen.qpos == end.kitchen.qpos).all() and (
            stretch.previous,
            stretch.steps,
        ) == (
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
        (["open_slide", "light_on"], {"init_from": ["pretrained-full"]}, True),
    ],
)
def test_which_runs_walk_and_let_go(goals, settings, walks, here):
    agent = MetaAgent(None, goals, **settings)
    chains = agent._config.chains
    assert (chains.let_go, chains.walk > 0) == (walks, walks)


@pytest.mark.parametrize("flag", ["--let-go", "--no-let-go"])
def test_controllers_go_on_as_they_were_trained(brigade, tiny_flags, here, flag):
    lets_go, flags = flag == "--let-go", [*tiny_flags, "--eval-episodes", 0, "--steps", 30]
    goals = "--goals", "open_slide", "light_on"
    assert brigade("train", *flags, *goals, flag, "--run-dir", "checkpoints/meta_agent")[0] == 0
    resume = "train", "--resume", "--run-dir", "checkpoints/meta_agent"
    status, _, error = brigade(*resume, "--no-let-go" if lets_go else "--let-go")
    assert (status, f"--let-go is {lets_go}" in error) == (2, True)
    assert brigade(*resume)[0] == 0
    for name, more in (("same", ()), ("mixed", ("kettle",))):
        start = "--init-from", "checkpoints/meta_agent", "--run-dir", name
        assert brigade("train", *flags, *goals, *more, *start)[0] == 0
        assert Run(name).settings()["let_go"] == bool(load_policy(name).letting_go) == lets_go
    assert MetaAgent(None, goals[1:])._config.chains.let_go == lets_go


def test_recordings_that_a_script_will_load_turn_letting_go_off(here):
    (here / "checkpoints").mkdir()
    (here / "checkpoints/human_memory_open_slide.npz").touch()
    assert not MetaAgent(None, ["open_slide", "light_on"])._config.chains.let_go


def test_a_user_s_environment_is_reset_for_each_stretch(tiny, here):
    env = Monitor(make_env("open_slide", physics="fast"))
    settings = tiny | {"walk": 1, "handover_starts": 0, "teacher": False, "eval_episodes": 0}
    MetaAgent(env, ["open_slide", "light_on"], **settings).train(episodes=6)
    assert len(env.get_episode_lengths()) == 6
