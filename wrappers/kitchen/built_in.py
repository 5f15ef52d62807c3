"""The kitchen's scene and goals. Each is read from its file when it is first asked for."""

import dataclasses
import functools
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from wrappers.goals import Goal, GoalSet
from wrappers.goals.files import declared, read_goal_file
from wrappers.scene import Model, Scene

GRASPS_FILE = Path(__file__).with_name("grasps.json")
"""The `full` goals' grasps, which scripts/find_grasps.py finds and tune_full_grasps.py tunes."""
_MODEL = "gymnasium_robotics:envs/assets/kitchen_franka/kitchen_assets/kitchen_env_model.xml"
_ROBOT_NOISE_RATIO, _OBJECT_NOISE_RATIO = 0.01, 0.0005
"""The environment multiplies the noise amplitudes in its robot's configuration by these."""


@functools.cache
def kitchen_scene() -> Scene:
    """The kitchen as Gymnasium-Robotics ships it."""
    model = Model(_MODEL)
    groups = {"all": _read("stock_goals")["goals"], "full": _read("full_goals")["goals"]}
    table = _read("scene") | {
        "model": {"file": model.file, "checksum": model.read_checksum()},
        "groups": {name: list(goals) for name, goals in groups.items()},
    }
    scene = Scene.from_table(table)
    return dataclasses.replace(scene, **_robot_configuration(scene))


@functools.cache
def stock_goals() -> GoalSet:
    """The environment's own seven tasks."""
    rows, scene = _read("stock_goals")["goals"], kitchen_scene()
    return GoalSet(scene, (Goal.from_row(name, row, scene) for name, row in rows.items()))


@functools.cache
def built_in_goals() -> GoalSet:
    """Those seven, and the twenty that go both ways."""
    rows = _read("full_goals")["goals"]
    return stock_goals().including(
        declared(name, row, kitchen_scene()) for name, row in rows.items()
    )


def known_goals(
    goal_file: str | Path | None = None, *of_runs: GoalSet
) -> tuple[GoalSet, tuple[str, ...]]:
    """Every goal that can be named, and the names of those that this file declares.

    They are those that some runs have stored, the built-in ones and the file's. Their scene is the
    first run's, or else the stock kitchen.
    """
    scene = (of_runs[0] if of_runs else built_in_goals()).scene
    known = GoalSet(scene, ())
    for goals in (*of_runs, built_in_goals()):
        known |= goals if goals.scene.model.file == scene.model.file else {}
    own = read_goal_file(goal_file, built_in_goals()) if goal_file else known.only(())
    return known.including(own.values()), tuple(own)


def stock_scoring_applies(goals: Iterable[Goal]) -> bool:
    """Whether these are all tasks of the stock environment, which has its own reset and its own
    scoring for them. The stock test and the recordings' formats follow those."""
    return all(stock_goals().get(goal.name) == goal for goal in goals)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def _robot_configuration(scene: Scene) -> dict[str, Any]:
    """The servos' ranges and the noise, from the file that configures the environment's robot."""
    path = scene.model.path.parents[1] / "franka_assets/franka_config.xml"
    robot, entries = scene.robot.joints.names, ElementTree.parse(path).getroot()
    count, velocities = len(robot), scene.observation_size - len(scene.reset_pose)
    bounds, position, velocity = (
        np.array([entry.attrib[name].split() for entry in entries[:velocities]], float)
        for name in ("pos_bound", "pos_noise_amp", "vel_noise_amp")
    )
    noise = (
        _ROBOT_NOISE_RATIO * position[:count],
        _ROBOT_NOISE_RATIO * velocity[:count],
        _OBJECT_NOISE_RATIO * position[count - 1 :],  # the environment starts one early
        _OBJECT_NOISE_RATIO * velocity[count:],
    )
    return {
        "servo_ranges": dict(zip(robot, bounds[:count].tolist(), strict=True)),
        "noise": np.concatenate(noise).ravel().tolist(),
    }
