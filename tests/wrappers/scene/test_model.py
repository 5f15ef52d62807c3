"""What a user changes in the kitchen's model is followed wherever the scene goes."""

import copy
import json
import pickle

import mujoco
import numpy as np
import pytest

from wrappers import GOALS, make_env
from wrappers.goals.features import Features
from wrappers.kitchen.stock import StockKitchen, StockSimulator, borrowed_kitchen
from wrappers.rendering.renderer import Renderer
from wrappers.scene import Scene, SceneError
from wrappers.simulators import MujocoSimulator

SCENE = GOALS.scene
SHIFT = np.array([0.1, 0.0, 0.0])


def microwave(model):
    return model.body("microwave")


def friction(model):
    """Of the kettle's first shape that collides."""
    kettle = model.body_rootid[model.geom_bodyid] == model.joint("kettle").bodyid[0]
    return model.geom_friction[np.flatnonzero(kettle & (model.geom_conaffinity > 0))[0]]


def handle(model):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    return data.site("microhandle_site").xpos.copy()


def door_damping(model):
    return model.joint("microwave").damping


CHANGES = {
    "microwave moved": (lambda model: microwave(model).pos, SHIFT, handle),
    "dof_damping": (door_damping, 5.0, door_damping),
    "geom_friction": (friction, 0.5, friction),
    "gravity -1": (lambda model: model.opt.gravity, [0, 0, 8.81], lambda model: model.opt.gravity),
}
"""By its label: the array that is changed, what is added to it, and where that shows."""


def change(model, *labels):
    for array, added, _ in map(CHANGES.get, labels):
        array(model)[:] = (array(model) + added).round(9)


def measure(model):
    return np.concatenate([read(model) for *_, read in CHANGES.values()])


@pytest.fixture(scope="module")
def changed():
    """A model with all the changes, and its scene."""
    change(model := StockKitchen().model, *CHANGES)
    return model, SCENE.as_in(model)


@pytest.fixture(scope="module")
def moved():
    layout = SCENE.layout.copy()
    layout[microwave(SCENE.model.lean()).id, :3] += SHIFT
    return SCENE.laid_out(layout)


@pytest.mark.parametrize("label", CHANGES)
def test_a_change_is_read_labelled_stored_and_simulated(label):
    model = StockKitchen().model
    assert SCENE.as_in(model).label() == "stock kitchen"
    before = measure(model)
    change(model, label)
    assert not np.allclose(measure(model), before)
    scene = Scene.from_table(json.loads(json.dumps(SCENE.as_in(model).to_table())))
    assert scene.label() == f"modified kitchen ({label})" and scene != SCENE
    for fast in (False, True):
        simulated = MujocoSimulator(scene, fast=fast).model
        np.testing.assert_allclose(measure(simulated), measure(model), atol=1e-9)
    np.testing.assert_array_equal(measure(StockSimulator(scene).model), measure(model))
    np.testing.assert_allclose(measure(SCENE.model.lean()), before, atol=1e-9)


def test_a_drawn_model_takes_the_changes_and_gives_them_up(opengl, changed):
    renderer, seen = Renderer(changed[1], 32, 32), SCENE.reset_state.observation
    np.testing.assert_array_equal(measure(renderer._model), measure(changed[0]))
    picture = renderer.render(seen)
    renderer.show(SCENE)
    np.testing.assert_allclose(measure(renderer._model), measure(SCENE.model.lean()), atol=1e-9)
    assert (renderer.render(seen) != picture).any()


def test_a_borrowed_kitchen_is_given_back_unchanged(changed, moved):
    model, scene = changed
    with pytest.raises(KeyboardInterrupt), borrowed_kitchen(scene) as first:
        np.testing.assert_array_equal(measure(first.model), measure(model))
        with borrowed_kitchen(SCENE) as other:
            assert other.kitchen is not first.kitchen
        raise KeyboardInterrupt
    with borrowed_kitchen(SCENE) as second:
        assert second.kitchen is first.kitchen and SCENE.as_in(second.model) == SCENE
        second.set_state(moved.reset_state)
        assert SCENE.as_in(second.model) == moved
    assert SCENE.as_in(second.model) == SCENE


@pytest.mark.parametrize("fast", [False, True])
def test_a_state_carries_its_layout_between_simulators(moved, fast):
    source, plain = MujocoSimulator(moved, fast=fast), MujocoSimulator(SCENE, fast=fast)
    usual = handle(plain.model)
    source.step(np.full(9, 0.5))
    with borrowed_kitchen(SCENE) as stock:
        stock.set_state(source.get_state())
        plain.set_state(stock.get_state())
        for simulator in (stock, plain):
            np.testing.assert_allclose(handle(simulator.model), usual + SHIFT, atol=1e-9)
            np.testing.assert_equal(vars(simulator.get_state()), vars(source.get_state()))
    plain.step(np.zeros(9))
    np.testing.assert_allclose(plain.data.site("microhandle_site").xpos, usual + SHIFT, atol=1e-3)
    assert plain.scene == moved
    plain.set_state(SCENE.reset_state)
    assert plain.scene == SCENE
    np.testing.assert_allclose(handle(plain.model), usual, atol=1e-9)


def test_the_wrappers_features_and_pictures_follow_a_moved_microwave(opengl, moved):
    env, goal = make_env("microwave", render_mode="rgb_array", size=32), GOALS["microwave"]
    to_handle = env.features.columns(goal, [f"to_handle/{axis}" for axis in "xyz"])
    (before, info), picture = env.reset(seed=0), env.render()
    microwave(env.unwrapped.model).pos += SHIFT
    after, _ = env.reset(seed=0)
    np.testing.assert_allclose((after - before)[to_handle] / 4, SHIFT, atol=1e-6)
    np.testing.assert_allclose(after, Features(moved)(info["observation"], goal), atol=1e-6)
    assert env.read_scene() == moved and (env.render() != picture).any()
    microwave(env.unwrapped.model).pos = microwave(SCENE.model.lean()).pos
    np.testing.assert_array_equal(env.reset(seed=0)[0], before)
    np.testing.assert_array_equal(env.render(), picture)


def test_a_copy_of_the_wrapper_keeps_the_changes(changed):
    env = make_env("microwave")
    change(env.unwrapped.model, *CHANGES)
    env.reset(seed=0)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step(np.ones(9))[0]
    for twin in twins:
        assert twin.read_scene() == changed[1]
        np.testing.assert_array_equal(twin.step(np.ones(9))[0], expected)


def test_the_fast_wrapper_follows_a_restored_layout_and_so_does_its_copy(moved):
    env = make_env("microwave", physics="fast", gravity=-2)
    expected = Features(moved)(moved.reset_state.observation, GOALS["microwave"])
    np.testing.assert_allclose(env.restore_state(moved.reset_state), expected, atol=1e-6)
    twin = copy.deepcopy(env)
    assert twin.read_scene() == env.read_scene() == moved.with_gravity(-2)
    np.testing.assert_array_equal(twin.step(np.ones(9))[0], env.step(np.ones(9))[0])


def test_a_change_that_the_fast_physics_cannot_carry_over_is_refused():
    env = make_env("microwave", physics="fast")
    change(env.unwrapped.model, "gravity -1")
    assert env.read_scene() == SCENE.with_gravity(-1)
    change(env.unwrapped.model, "dof_damping")
    with pytest.raises(SceneError, match=r'dof_damping was changed.*physics="stock"'):
        env.read_scene()
