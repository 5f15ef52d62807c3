"""The shipped policy in the kitchen's own physics, with a user's interruptions."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from brigade_errors import InputError
from meta_agent.live.dragging import Ray
from meta_agent.live.panel import queue_of, row_of
from meta_agent.live.world import World
from wrappers.goals.starts import is_touched

EYE = np.array([-0.75, -1.4, 2.9])


def play_until(world, condition, seconds=30):
    for _ in range(int(seconds / 0.08)):
        world.advance(0.08)
        if condition():
            return
    pytest.fail(f"it never happened: {world.policy.history}")


def finish(world):
    play_until(world, lambda: world.policy.done)


def drag(world, name, way, lifting=False):
    part = world.scene.parts[name]
    world.grab(part, point := world.data.site(part.site).xpos.copy())
    world.drag(part, Ray(EYE, point + way), lifting)
    world.advance(0.6)
    world.release(part)
    return world.data.joint(name).qpos.copy()


def carry_kettle(world):
    world.tell("put the kettle on the back right burner")
    play_until(world, lambda: world.data.joint("kettle").qpos[0] > -0.15)
    assert world.data.joint("kettle").qpos[2] > 1.625


def test_a_sentence_is_done_and_a_refused_one_starts_nothing(world):
    world.tell("open the fridge")
    assert world.reply.startswith("Not done: ") and world.policy.done
    world.tell("open the microwave and put the kettle on the back left burner")
    assert world.reply == "Understood: open_microwave, then kettle_back_left."
    finish(world)
    assert {"open_microwave", "kettle_back_left"} <= world.holding()


def test_cancel_sets_the_kettle_down_nearby_and_then_the_arm_is_still(world):
    carry_kettle(world)
    here, goals = world.data.joint("kettle").qpos[:2], world.policy.goal_set
    burners = [name for name in world.policy.goals if name.startswith("kettle")]
    nearest = min(burners, key=lambda name: np.linalg.norm(here - goals[name].target[:2]))
    assert nearest != "kettle_back_right"
    world.tell("Stop everything!")
    world.tell("light on")
    finish(world)
    assert [turn[1:] for turn in world.policy.history[1:]] == [
        ("kettle_back_right", "cancelled", ""),
        (nearest, "added", "it sets kettle down"),
        ("light_on", "asked", ""),
    ]
    state = world.scene.state(world.scene.observe(world.data.qpos))
    assert nearest in world.holding()
    assert not is_touched(world.scene, state, world.scene.parts["kettle"])
    world.advance(2)
    assert np.abs(world.data.qvel[:7]).max() < 0.02


def test_a_repair_waits_until_the_kettle_is_down(world):
    carry_kettle(world)
    world.data.joint("slide_cabinet").qpos = 0.2
    play_until(world, lambda: world.policy.active_goal == "close_slide")
    assert "kettle_back_right" in world.holding()


def test_a_dragged_kettle_follows_upright_and_is_put_back(world):
    world.advance(0.1)
    moved = drag(world, "kettle", [0.3, 0.2, 0])
    assert moved[:2] == pytest.approx([0.03, 0.55], abs=0.03) and abs(moved[3]) > 0.99
    finish(world)
    assert "kettle_front_left" in world.holding()
    assert "repaired: it had come undone" in queue_of(world.policy)[0]


@pytest.mark.parametrize(
    ("part", "way", "at"),
    [("slide_cabinet", [0.3, 0, 0], 0.3), ("right_hinge_cabinet", [0.2, 0, 0], 0.72)],
)
def test_a_door_follows_the_pointer(world, part, way, at):
    assert drag(world, part, way)[0] == pytest.approx(at, abs=0.05)


def test_two_tabs_drag_two_parts(world):
    slide = world.scene.parts["slide_cabinet"]
    world.grab(slide, point := world.data.site(slide.site).xpos.copy())
    drag(world, "light_switch", [-0.06, 0, 0])
    world.drag(slide, Ray(EYE, np.add(point, [0.37, 0, 0])), False)
    world.advance(0.6)
    assert "open_slide" in world.holding()


def test_the_hardest_drag_is_harmless_and_a_blow_up_starts_afresh(world):
    assert np.abs(drag(world, "kettle", [1e6, 1e6, -1e6], lifting=True)[:3]).max() < 3
    assert not world.reply
    world.tell("light on")
    world.data.qvel[-1] = 1e30
    world.advance(0.1)
    assert "blew up" in world.reply and world.policy.done
    world.tell("light on")
    finish(world)
    assert {"light_on", "kettle_front_left"} <= world.holding()


def test_pause_reset_and_a_new_layout(world):
    usual = world.model.body("microwave").pos.copy()
    world.toggle_pause()
    world.advance(1)
    assert world.data.time == 0
    world.toggle_pause()
    world.new_layout()
    start, holding = world.data.qpos.copy(), world.holding()
    assert np.abs(world.model.body("microwave").pos - usual).max() > 0.001
    world.ask([wanted := min({"light_on", "light_off"} - holding)])
    finish(world)
    assert wanted in world.holding()
    world.reset()
    assert (world.data.qpos == start).all() and not world.policy.history


def test_a_run_from_a_users_environment_is_refused_with_the_way_out():
    with pytest.raises(InputError, match="brigade test --watch"):
        World(SimpleNamespace(scene=SimpleNamespace(actions=True)))


def test_buttons_are_labelled_by_what_tells_a_parts_goals_apart(world):
    goals = world.policy.goal_set
    on, off = goals["back_left_on"], goals["back_left_off"]
    assert row_of([on, off]) == ("back left", {"on": on.name, "off": off.name})
    assert row_of([on]) == ("knob joint 4", {"back left on": on.name})
    assert list(row_of([on, dataclasses.replace(off, name="on_left_back")])[1]) == [
        *["back left on", "on left back"]
    ]
