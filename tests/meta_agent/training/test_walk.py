"""Practice as a walk, with controllers that let go."""

import dataclasses
from collections import Counter

import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor

from buffers import Episode, Outcome
from checkpoints.run import Run
from meta_agent.agent import MetaAgent
from meta_agent.config.values import configure
from meta_agent.control.policy import load_policy
from meta_agent.data.formats.tutorial import write_tutorial
from meta_agent.rollout.episodes import Attempt, EpisodeState
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.state import EpisodeStore, TrainingState
from wrappers import make_env
from wrappers.goals.starts import arranged, at_rest
from wrappers.kitchen import built_in_goals
from wrappers.scene import Kinematics

KNOWN = built_in_goals()
SCENE, FULL = KNOWN.scene, KNOWN.names("full")


def walking():
    settings = {"goals": FULL, "walk": 1, "planned_share": 0, "chain_length": [7]}
    return TrainingState(configure(settings | {"handover_starts": 0}), KNOWN, {})


def placed(*goals):
    return at_rest(SCENE) | {KNOWN[name].part.name: KNOWN[name] for name in goals}


def end_with(*goals):
    """The end of an episode that has left the parts as these goals have them."""
    state = arranged(SCENE, SCENE.reset_state, placed(*goals))
    return EpisodeState((), state, goals[-1], np.full(9, 0.5), steps=900)


def keep_end(state, end):
    """Shows the curriculum a last attempt, which as a repair tells the planner nothing."""
    seen = np.tile(end.state.observation, (2, 1))
    episode = Episode(end.previous, seen, np.zeros((1, 9)), Outcome.SUCCESS)
    Curriculum(state).review(Attempt(episode, EpisodeState((end.previous,), repairing=True), end))


def test_an_episode_goes_on_from_the_end_of_another_and_each_command_moves_a_part():
    state, end = walking(), end_with("open_hinge", "light_on")
    for _ in range(30):
        keep_end(state, end)
        stretch = Curriculum(state).practice(FULL)
        assert (stretch.state.qpos == end.state.qpos).all()
        assert (stretch.previous, stretch.steps) == ("light_on", 0)
        assert (stretch.carried == 0.5).all() and len(stretch.goals) == 7
        standing = placed("open_hinge", "light_on")
        for goal in map(KNOWN.find, stretch.goals):
            assert goal.is_apart_from(standing[goal.part.name])
            standing[goal.part.name] = goal
    assert Curriculum(state).practice(FULL).state is None  # each end is used once


@pytest.mark.parametrize(
    "pose",
    [{0: 0.0, 1: 0.55}, {3: 0.707, 4: 0.707}, {3: 0.707, 6: 0.707}],
    ids=["astray", "fallen", "turned"],
)
def test_the_walk_ends_when_the_kettle_is_lost(pose):
    state, end = walking(), end_with("light_on")
    observation = end.state.observation.copy()
    for offset, value in pose.items():
        observation[KNOWN["kettle_back_left"].observed[0] + offset] = value
    keep_end(state, dataclasses.replace(end, state=SCENE.state(observation)))
    assert not state.walk_ends


def test_commands_follow_the_failures_by_what_stands_in_the_way():
    state, counts = walking(), Counter()
    state.config = configure({"chain_length": [1]}, state.config)
    for goal in set(FULL) - {"light_on"}:
        state.costs.record(goal, None, [], 50, True)
    untried = sum(Curriculum(state).practice(FULL).active == "light_on" for _ in range(100))
    assert untried > 15  # it would be about 5 if it were drawn like the others
    state.costs.record("light_on", None, [], 50, True)
    for door in ["open_hinge", "close_hinge"] * 400:
        state.costs.record("open_slide", None, [door], 50, door == "close_hinge")
    for door in ["open_hinge", "close_hinge"] * 300:
        keep_end(state, end_with(door))
        counts[door] += Curriculum(state).practice(FULL).active == "open_slide"
    assert counts["open_hinge"] > 0.35 * 300 and counts["close_hinge"] < 0.2 * 300


def test_a_resumed_walk_is_the_same_walk(brigade, tiny_flags, tmp_path, latest):
    flags = [*tiny_flags, "--goals", "open_slide", "close_slide", "light_on", "--eval-episodes", 0]
    flags += ["--walk", 0.7]

    def train(name, *arguments):
        assert brigade("train", "--run-dir", tmp_path / name, *arguments)[0] == 0
        return latest(tmp_path / name)

    whole = train("whole", *flags, "--episodes", 12)
    assert train("parts", *flags, "--episodes", 5).facts["walk_ends"]
    np.testing.assert_equal(train("parts", "--resume", "--episodes", 7).arrays, whole.arrays)
    assert letting_go(tmp_path / "parts") == {"open_slide", "close_slide", "light_on"}


def letting_go(run):
    goals = load_policy(run, checkpoint="latest").goal_set
    return {name for name in Run(run).settings()["goals"] if goals[name].clear}


@pytest.mark.parametrize("goals", [("microwave", "light switch"), ("open_slide", "light_on")])
def test_the_walk_flag_takes_effect_with_any_goals(goals, brigade, tiny_flags, here, monkeypatch):
    starts, practice = [], Curriculum.practice
    monkeypatch.setattr(
        Curriculum, "practice", lambda *arguments: starts.append(practice(*arguments)) or starts[-1]
    )
    flags = "--goals", *goals, "--episodes", 4, "--handover-starts", 0, "--eval-episodes", 0
    for walk, goes_on in (0, False), (1, True):
        starts.clear()
        assert brigade("train", *tiny_flags, *flags, "--walk", walk, "--no-teacher")[0] == 0
        assert any(start.state for start in starts) == goes_on


@pytest.mark.parametrize(
    ("flags", "expected"),
    [((), {"open_slide"}), (["--let-go"], {"microwave", "open_slide"}), (["--no-let-go"], set())],
)
def test_the_flags_for_letting_go_take_effect_with_any_goals(
    flags, expected, brigade, tiny_flags, here, latest
):
    goals = "--goals", "microwave", "open_slide", "--goal-steps", 120, "--eval-episodes", 0
    assert brigade("train", *tiny_flags, *goals, *flags, "--steps", 0, "--run-dir", "run")[0] == 0
    assert letting_go("run") == expected
    experience, kinematics = EpisodeStore(), Kinematics(SCENE)
    experience.chunks = latest("run").facts["experience"]
    ends = {
        (
            shown.goal,
            KNOWN[shown.goal].letting_go(True).has_left(shown.observations[-1], kinematics),
        )
        for chunk in experience.episodes(Run("run").latest)
        for shown in chunk
    }
    assert ends == {(goal, goal in expected) for goal in ("microwave", "open_slide")}


@pytest.mark.parametrize(
    "flag", [["--straight-push"], ["--no-straight-push"], ["--overshoot", 0.1]]
)
def test_what_a_goals_row_says_is_no_flag(flag, brigade, here):
    status, _, error = brigade("train", "--goals", "kettle", *flag)
    assert status == 2 and flag[0] in error and not any(here.iterdir())


@pytest.mark.parametrize(
    ("goals", "settings", "expected"),
    [
        (["full"], {}, set(FULL)),
        (["open_slide", "close_slide"], {}, {"open_slide", "close_slide"}),
        (["open_slide", "kettle"], {}, {"open_slide"}),
        (["open_slide", "light_on"], {"teacher": False}, set()),
        (["open_slide", "kettle"], {"teacher": False, "let_go": True}, {"open_slide", "kettle"}),
        (["light_on"], {"teacher": False, "init_from": ["pretrained-full"]}, {"light_on"}),
        (["kettle"], {"init_from": ["pretrained"]}, set()),
    ],
)
def test_which_controllers_let_go(goals, settings, expected, here):
    shape = {} if "init_from" in settings else {"hidden": [4]}
    meta = MetaAgent(None, goals, **settings, **shape, demonstrations=0, eval_episodes=0, workers=1)
    meta.train(episodes=0)
    assert letting_go(meta.run_dir) == expected


def test_a_choice_to_let_go_outlasts_loading_controllers_that_do_not(here):
    settings = {"demonstrations": 1, "eval_episodes": 0, "workers": 1}
    meta = MetaAgent(None, ["microwave"], init_from="pretrained", let_go=True, **settings)
    meta.load_memory()
    meta.initialize_agents()
    meta.train(episodes=0)
    assert letting_go(meta.run_dir) == {"microwave"}


@pytest.mark.parametrize("flag", ["--let-go", "--no-let-go"])
def test_controllers_go_on_as_they_were_trained(brigade, tiny, tiny_flags, here, flag):
    lets_go, flags = flag == "--let-go", [*tiny_flags, "--eval-episodes", 0, "--steps", 30]
    goals = "open_slide", "microwave"
    expected, saved = set(goals) if lets_go else set(), "checkpoints/meta_agent"
    assert brigade("train", *flags, "--goals", *goals, flag, "--run-dir", saved)[0] == 0
    resume = "train", "--resume", "--run-dir", saved
    status, _, error = brigade(*resume, "--no-let-go" if lets_go else "--let-go")
    assert status == 2 and "--let-go can't change" in error
    assert brigade(*resume)[0] == 0 and letting_go(saved) == expected
    flags += ["--demonstrations", 0, "--init-from", saved, "--run-dir", "more"]
    assert brigade("train", *flags, "--goals", *goals, "kettle", "light_on")[0] == 0
    assert letting_go("more") == expected | {"light_on"}
    meta = MetaAgent(None, goals, **tiny | {"demonstrations": 0, "eval_episodes": 0})
    meta.train(episodes=0)
    assert letting_go(meta.run_dir) == expected


def test_recordings_that_a_script_loads_turn_letting_go_off_for_their_goal(
    here, tiny, random_episode
):
    goal, file = KNOWN["open_slide"], here / "checkpoints/human_memory_open_slide.npz"
    file.parent.mkdir()
    episode = random_episode(5, goal=goal.name)
    episode.observations[-1, goal.observed] = goal.target
    write_tutorial(file, [episode], goal.observed, goal.target)
    meta = MetaAgent(None, ["open_slide", "light_on"], **tiny | {"eval_episodes": 0})
    meta.load_memory()
    meta.train(episodes=0)
    assert letting_go(meta.run_dir) == {"light_on"}


def test_a_user_s_environment_is_reset_for_each_stretch(tiny, here):
    env = Monitor(make_env("open_slide", physics="fast"))
    settings = tiny | {"walk": 1, "handover_starts": 0, "teacher": False, "eval_episodes": 0}
    MetaAgent(env, ["open_slide", "light_on"], **settings).train(episodes=6)
    assert len(env.get_episode_lengths()) == 6
