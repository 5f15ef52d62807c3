import numpy as np
import pytest

from buffers import Outcome
from meta_agent.config.values import configure
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.termination import Termination
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.state import TrainingState
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.scene import Kinematics
from wrappers.scene_files import read_scene_file

SCENE, BUILT_IN = kitchen_scene(), built_in_goals()
GOALS = "open_microwave", "close_microwave", "light_on"
CONFIG = configure({"goals": GOALS, "hidden": 8, "chain_length": 4})


def posed(**positions):
    qpos = SCENE.reset_pose.copy()
    qpos[SCENE.robot.arm.qpos] = SCENE.home
    for name, position in positions.items():
        SCENE.parts[name].put(qpos, (position,))
    return SCENE.observe(qpos)


def watch(goal, first):
    return Termination(CONFIG, BUILT_IN, Kinematics(SCENE), EpisodeState((goal,)), first, 9)


@pytest.mark.parametrize(
    ("goal", "after", "outcome"),
    [
        ("close_microwave", {"microwave": -0.4}, Outcome.TIMEOUT),
        ("close_microwave", {"microwave": 0.0}, Outcome.SUCCESS),
        ("light_on", {"microwave": -0.65}, Outcome.TIMEOUT),
        ("light_on", {"microwave": -0.55}, Outcome.FAILURE),
        ("light_on", {"microwave": -0.75, "knob_Joint_3": -0.1}, Outcome.FAILURE),
        ("light_on", {"microwave": -0.75, "left_hinge_cabinet": -0.2}, Outcome.FAILURE),
    ],
)
def test_only_moving_another_part_is_a_mishap(goal, after, outcome):
    ending = watch(goal, posed(microwave=-0.75))
    ending.observe(posed(**after), False)
    assert ending.outcome == outcome


def test_a_part_that_stands_at_a_stock_goal_s_threshold_is_no_mishap():
    first, after = posed(microwave=-0.449), posed(microwave=-0.451)
    assert BUILT_IN["microwave"].reached(after) and not BUILT_IN["microwave"].reached(first)
    ending = watch("light_on", first)
    ending.observe(after, False)
    assert ending.outcome == Outcome.TIMEOUT


def test_practice_repeats_goals_and_none_holds_as_its_turn_begins():
    curriculum, chains = Curriculum(TrainingState.fresh(CONFIG, BUILT_IN)), set()
    for _ in range(100):
        episode = curriculum.practice(GOALS)
        chains.add(tuple(episode.goals))
        standing = dict(episode.arrangement)
        for goal in map(BUILT_IN.find, episode.goals):
            assert goal.is_apart_from(standing[goal.part.name])
            standing[goal.part.name] = goal
    assert ("open_microwave", "close_microwave", "open_microwave", "light_on") in chains


@pytest.mark.parametrize(
    ("start", "slide", "outcome"),
    [
        (0, 0.02, "TIMEOUT"),
        (0, 0.03, "FAILURE"),
        (0.024, 0.005, "TIMEOUT"),
        (0.024, 0.01, "FAILURE"),
    ],
)
def test_a_body_on_a_moving_shelf_must_stay_within_its_tolerance(bench, start, slide, outcome):
    assert block_moved(bench, "block_on_tray", start, slide) == Outcome[outcome]


@pytest.mark.parametrize(("nudge", "outcome"), [(0.005, "TIMEOUT"), (0.012, "FAILURE")])
def test_a_loose_body_may_hardly_be_nudged(bench, nudge, outcome):
    assert block_moved(bench, "block_aside", 0, nudge) == Outcome[outcome]


def block_moved(bench, holding, start, move):
    """The outcome of an attempt at the drawer. The block starts so far from where a goal holds."""
    goals = read_scene_file(bench())
    scene, goal, seen = goals.scene, goals[holding], []
    for offset in (start, start + move):
        goal.part.put(qpos := scene.reset_pose.copy(), np.add(goal.place, [offset, 0, 0]))
        seen.append(scene.observe(qpos))
    config, episode = configure({"goals": list(goals)}), EpisodeState(("pull_out",))
    ending = Termination(config, goals, Kinematics(scene), episode, seen[0], 9)
    ending.observe(seen[1], False)
    return ending.outcome
