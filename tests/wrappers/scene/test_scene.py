import copy
import json
import pickle
import subprocess
import sys

import mujoco
import numpy as np
import pytest

from wrappers import GOALS
from wrappers.goals.features import OBSERVATION_SETS, Features
from wrappers.kitchen.stock import borrowed_kitchen
from wrappers.scene import Scene, SceneError
from wrappers.simulators import true_observation

SCENE = GOALS.scene


def test_nothing_is_compiled_or_built_on_importing():
    code = """
import importlib, pkgutil, mujoco
mujoco.MjSpec.from_file = mujoco.MjSpec.compile = mujoco.MjModel.from_xml_path = None
import wrappers
for found in pkgutil.walk_packages(wrappers.__path__, "wrappers."):
    importlib.import_module(found.name)
print(wrappers.kitchen.kitchen_scene.cache_info().misses)
wrappers.GOALS
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "0", done.stderr
    assert "'NoneType' object is not callable" in done.stderr, "asking for the goals compiles"


@pytest.mark.parametrize("gravity", [-9.81, -1.0])
def test_a_scene_survives_being_stored_pickled_and_copied(gravity):
    scene = SCENE.with_gravity(gravity)
    stored = Scene.from_table(json.loads(json.dumps(scene.to_table())))
    for other in (stored, pickle.loads(pickle.dumps(scene)), copy.deepcopy(scene)):
        assert (other, hash(other), other.gravity) == (scene, hash(scene), gravity)
        assert (other.joints, other.parts) == (scene.joints, scene.parts)
        assert other.cameras["wrist"].body == "panda0_link7"
        np.testing.assert_array_equal(other.reset_pose, scene.reset_pose)
        np.testing.assert_array_equal(other.robot.servo_range, scene.robot.servo_range)
    assert (stored == SCENE) == (gravity == -9.81)
    assert stored.with_gravity(-9.81) == SCENE


def test_a_scene_whose_file_has_changed_warns():
    table = SCENE.to_table()
    table["model"]["checksum"] = "another"
    with pytest.warns(UserWarning, match="has changed since this scene was stored"):
        Scene.from_table(table)


def test_another_model_is_refused():
    other = mujoco.MjModel.from_xml_string("<mujoco/>")
    with pytest.raises(SceneError, match="not the scene's"):
        SCENE.as_in(other)
    with pytest.raises(SceneError, match="lacks the scene's joint 'robot:panda0_joint1'"):
        SCENE.joints_in(other)


def test_the_named_places_are_where_the_stock_kitchen_puts_each_joint():
    with borrowed_kitchen(SCENE) as simulator:
        simulator.reset(0)
        kitchen, data = simulator.kitchen, simulator.kitchen.data
        data.qpos[:], data.qvel[:] = np.arange(30), 100 + np.arange(29)
        observed = kitchen._get_obs(kitchen.robot_env._get_obs())["observation"]
        assert (np.abs(observed - true_observation(simulator)) <= SCENE.noise).all()
        for name, joint in SCENE.joints.items():
            np.testing.assert_allclose(observed[joint.observed], data.joint(name).qpos, atol=0.01)
            velocity = observed[joint.observed_velocity]
            np.testing.assert_allclose(velocity, data.joint(name).qvel, atol=0.01)
    assert SCENE.observation_names[31] == "position/microwave"


@pytest.mark.parametrize("name", OBSERVATION_SETS)
def test_every_feature_has_a_name_of_its_own(name):
    features = Features(SCENE, name)
    for goal in GOALS.values():
        assert len(set(features.names(goal))) == len(features(features.centre, goal))
