import dataclasses
import os

import numpy as np
import pytest

from brigade_errors import BrigadeError
from meta_agent.teacher import survey
from meta_agent.teacher.candidates import Candidates
from meta_agent.teacher.grasps import (
    Approach,
    choose_grasp,
    grasps_from_stored,
    grasps_to_stored,
    shipped_grasps,
)
from meta_agent.teacher.search import Situation, measure, try_grasp
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import GoalSet, Grasp
from wrappers.goals.starts import arranged, at_rest, origins
from wrappers.kitchen import built_in_goals, kitchen_scene
from wrappers.scene import Kinematics

SCENE = kitchen_scene()
FULL = built_in_goals().only(SCENE.groups["full"])
FROM_ABOVE = Grasp(
    *[
        0.246,
        -0.512,
        0.284,
        -0.0,
        0.001,
        -0.006,
        0.046,
        0.04,
        1.068,
        3.376,
        0.661,
        0.604,
        0.116,
        0.053,
        0.319,
    ]
)


def situation(goal, *placed, let_go=False):
    start = at_rest(SCENE) | {one.part.name: one for one in placed}
    return Situation(SCENE, goal.letting_go(let_go), (start,))


def grasp_for(situation, grasps):
    seen = arranged(SCENE, SCENE.reset_state, situation.starts[0]).observation
    return choose_grasp(SCENE, situation.goal, grasps, seen)


def test_the_built_in_goals_need_no_search():
    said = []
    assert find_grasps(FULL, list(FULL), {}, say=said.append) == shipped_grasps() and not said
    assert grasps_from_stored(grasps_to_stored(shipped_grasps())) == shipped_grasps()


@pytest.mark.parametrize("goal", FULL.values(), ids=FULL)
def test_a_shipped_grasp_works_and_lets_go_from_each_origin(goal):
    for origin in origins(FULL, goal):
        start = situation(goal, origin, let_go=True)
        grasp = grasp_for(start, shipped_grasps())
        assert any(try_grasp(start, grasp, seed).success for seed in range(3)), origin.name


@pytest.mark.parametrize("name", ["back_right_on", "back_right_off", "open_slide", "close_slide"])
def test_a_shipped_grasp_gets_past_the_open_door_beside_it(name):
    goal = FULL[name]
    start = situation(goal, origins(FULL, goal)[0], FULL["open_hinge"], let_go=True)
    grasp = grasp_for(start, shipped_grasps())
    assert sum(try_grasp(start, grasp, seed).success for seed in range(4)) >= 3


def test_an_open_door_that_blocks_one_grasp_gets_another():
    goal, door = FULL["back_right_on"], FULL["open_hinge"]
    free, blocked = situation(goal), situation(goal, door)
    usual = measure(free, FROM_ABOVE, np.random.default_rng(0), map)
    known = {goal.name: [Approach((0.0,), None, usual)]}
    grasps = find_grasps(GoalSet(SCENE, [goal, door]), [goal.name, door.name], known, workers=1)
    first, other = (grasp_for(start, grasps) for start in (free, blocked))
    rates = [measure(blocked, one, np.random.default_rng(0), map).success for one in (first, other)]
    assert first == FROM_ABOVE and rates[0] + 0.2 < rates[1]


def test_a_grasp_is_found_from_nothing_for_a_part_way_target_from_both_sides():
    goal = dataclasses.replace(FULL["open_slide"], name="half", target=(0.18,))
    grasps = find_grasps(FULL.including(goal), ["half"], {}, workers=1, shipped=False)
    assert [one.origin for one in grasps["half"]] == [(0.0,), (0.37,)]
    for origin in (FULL["close_slide"], FULL["open_slide"]):
        start = situation(goal, origin)
        assert measure(start, grasp_for(start, grasps), np.random.default_rng(1), map).success > 0.8


def test_the_grasps_do_not_depend_on_the_number_of_workers():
    goal = dataclasses.replace(FULL["open_slide"], name="half", target=(0.18,))
    one, two = (
        find_grasps(GoalSet(SCENE, [goal]), ["half"], {}, workers=count) for count in (1, 2)
    )
    assert one == two and one["half"][0].finding.success > 0.8


def test_a_goals_own_shipped_grasp_is_tried_first_in_a_changed_kitchen(monkeypatch):
    monkeypatch.setattr("meta_agent.teacher.enabling._GENERATIONS", 0)  # no new grasp is drawn
    layout = SCENE.layout.copy()
    layout[SCENE.lean.body("microwave").id, 1] += 0.1
    goals = FULL.in_scene(SCENE.laid_out(layout))
    (found,) = find_grasps(goals, ["open_microwave"], {}, workers=1)["open_microwave"]
    assert found.finding.success > 0.8


def test_a_given_grasp_is_used_even_if_it_cannot_work():
    goal = dataclasses.replace(FULL["open_slide"], name="mine", grasp=Grasp(back=-0.3))
    with pytest.raises(ValueError, match=r"'mine' can't be done.* given grasp.* 0% of the way"):
        find_grasps(GoalSet(SCENE, [goal]), ["mine"], {}, workers=1)


def test_a_goal_near_its_part_s_rest_says_where_it_starts():
    usual, said = shipped_grasps()["close_slide"][0].finding.grasp, []
    goal = dataclasses.replace(FULL["open_slide"], name="crack", target=(0.06,), grasp=usual)
    find_grasps(FULL.including(goal), ["crack"], {}, workers=1, say=said.append)
    assert "crack is too near slide_cabinet at rest" in said[0] and "from open_slide" in said[0]


@pytest.mark.parametrize("heading", [0.0, 1.0, -1.6, 3.0])
def test_a_bar_is_held_from_one_side_with_the_fingers_across_it(heading):
    grasp = shipped_grasps()["kettle_back_left"][0].finding.grasp
    goal = FULL["kettle_back_left"].held_by(grasp)
    goal.part.turn(qpos := SCENE.reset_pose.copy(), heading)
    rows = np.array([SCENE.observe(qpos), SCENE.reset_state.observation])
    turned, usual = Kinematics(SCENE).poses(rows, goal.part, goal.handle).handle_axes
    turned, usual = turned.reshape(3, 3), usual.reshape(3, 3)
    assert turned[:, 1] @ (np.cos(heading), np.sin(heading), 0) == pytest.approx(0, abs=0.02)
    np.testing.assert_allclose(turned[:, 2], usual[:, 2], atol=0.02)


def test_the_teacher_takes_the_kettle_at_any_heading():
    goal = dataclasses.replace(FULL["kettle_back_left"], square=np.inf)
    grasp, starts, successes = shipped_grasps()[goal.name][0].finding.grasp, [], 0
    for seed in range(6):
        seen = []
        successes += try_grasp(
            Situation(SCENE, goal, (at_rest(SCENE),)), grasp, seed, seen.append
        ).success
        starts.append(goal.part.heading(seen[0]))
    assert successes >= 5 and np.ptp(starts) > 3


def test_the_search_tries_bars_just_for_a_body_at_any_heading():
    def bars(goal):
        candidates, rng = Candidates(SCENE, goal), np.random.default_rng(0)
        drawn = [candidates.draw(rng) for _ in range(40)]
        return {candidates.breed([one], rng).bar for one in drawn} - {None}

    kettle = FULL["kettle_back_left"]
    assert not bars(kettle)
    assert any(abs(bar[0]) > 0.99 for bar in bars(dataclasses.replace(kettle, square=np.inf)))


def test_a_worker_that_dies_in_the_search_is_a_plain_error():
    with (
        pytest.raises(BrigadeError, match="a worker process died"),
        survey._cores(2, lambda: None) as map_,
    ):
        map_(os._exit, [1])
