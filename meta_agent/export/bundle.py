"""The exported folder: a controller for each goal, chain.json, and an example that plays them.
A student's is in student.py."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from checkpoints.files import CheckpointError, new_folder
from meta_agent.control.handover import most_lingering
from meta_agent.control.planner import LearnedPlanner
from meta_agent.control.servos import HOLD_GAIN
from meta_agent.control.student import StudentWeights
from meta_agent.control.weights import PolicyWeights, actor_layers
from meta_agent.export.graph import controller_graph
from meta_agent.export.student import student_files
from wrappers.goals import Goal, GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.goals.features import Features
from wrappers.goals.goal import AT_HOME
from wrappers.goals.starts import arranged, at_rest, origins
from wrappers.scene import Scene
from wrappers.scene.actuators import Drive
from wrappers.scene.parts import STANDING, UPRIGHT


def export(weights: PolicyWeights | StudentWeights, folder: Path) -> None:
    """Makes the folder, all at once. It must not hold anything yet."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CheckpointError(f"{folder} exists already; move it, or choose another --out")
    files = student_files(weights) if isinstance(weights, StudentWeights) else _files(weights)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with new_folder(folder) as partial:
        for file, content in files.items():
            (partial / file).write_bytes(content)
        if folder.exists():
            folder.rmdir()


def _files(weights: PolicyWeights) -> dict[str, bytes]:
    if weights.edited_actor:
        raise CheckpointError(
            "these weights are of an edited actor in sac/networks.py, and the exported graph is of "
            "the original; use them through load_policy"
        )
    if weights.scene.actions:
        raise CheckpointError(
            "this run was trained in an environment of your own, which an export can't bring "
            "along; use it through load_policy"
        )
    scene, here = weights.scene, Path(__file__).parent
    world = "kitchen_world.py" if scene.environment else "mujoco_world.py"
    files = {
        "example.py": (here / "example.py").read_bytes(),
        "world.py": (here / world).read_bytes(),
    }
    files |= {"model.zip": scene.model.files} if scene.model.files else {}
    goals: dict[str, dict[str, Any]] = {}
    features, robot = Features(scene, weights.observation), scene.robot
    for name in weights.controllers:
        goal, file = weights.goal_set[name], f"{name.replace(' ', '_')}.onnx"
        layers = actor_layers(weights.controllers[name].actor)
        graph = controller_graph(features, goal, weights.controllers[name].inputs, layers)
        files[file] = graph.SerializeToString()
        goals[name] = {"file": file} | _facts(goal, weights.goal_set)
    hold = {"observed": robot.joints.observed.tolist(), "reach": scene.reach, "gain": HOLD_GAIN}
    hold |= {"coupling": robot.coupling.tolist()}
    chain = {
        "format_version": 2,
        "goals": goals,
        "best_order": _best_order(weights),
        "weights": weights.digest,
        "carry_action": weights.carry_action,
        "hold": hold,
        "gravity": scene.gravity,
        "environment": scene.environment,
        "changes": scene.model.changes,
    }
    chain |= {} if scene.environment else {"scene": _scene_facts(scene)}
    return files | {"chain.json": json.dumps(chain, indent=1).encode()}


def _best_order(weights: PolicyWeights) -> list[str]:
    """The quickest order. Goals that undo or enable one another keep the run's order instead, each
    after the steps that it needs."""
    names, goal_set = list(weights.controllers), weights.goal_set
    if conditions := Conditions(goal_set):
        order, holding = list[str](), conditions.holding_in(at_rest(goal_set.scene))
        for name in names:
            if name in order:  # an earlier goal has needed it
                continue
            for step in conditions.route([name], holding, names) or ():
                order.append(step)
                holding = conditions.after(step, holding)
        return order or names
    if len({goal_set[name].part for name in names}) < len(names):
        return names
    return LearnedPlanner(weights.costs, goal_set).plan(names)


def _scene_facts(scene: Scene) -> dict[str, Any]:
    """What mujoco_world.py needs in order to play a user's scene."""
    robot, places = scene.robot, np.arange(scene.observation_size)
    low, high = robot.servo_range.tolist()
    return {
        "model": scene.model.file,
        "step_seconds": scene.step_seconds,
        "observation": scene.observation_names,
        "action": robot.action_names,
        "qpos": scene.positions(places).tolist(),
        "qvel": scene.velocities(places).tolist(),
        "reset": scene.reset_pose.tolist(),
        "servos": {"reach": robot.reach.tolist(), "low": low, "high": high},
        "drive": Drive(scene.lean, (*robot.servos, *robot.others)).to_table(),
    }


def _facts(goal: Goal, goal_set: GoalSet) -> dict[str, Any]:
    """A goal's entry in chain.json, which docs/sharing.md describes. It has no infinite limits."""
    part, scene, reset = goal.part, goal_set.scene, goal_set.scene.reset_pose
    start = arranged(scene, scene.reset_state, {part.name: origins(goal_set, goal)[0]}).qpos
    facts: dict[str, Any] = {
        "part": part.name,
        "observed": goal.observed.tolist(),
        "target": goal.target,
        "tolerance": goal.tolerance,
        "settled": min(goal.settled, goal.tolerance),
        "drifting": list(part.joint.observed_velocity[:3]),
        "still": goal.speed,
        "resting": goal.resting,
        "linger": most_lingering(goal),
        "start": {int(place): start[place] for place in np.flatnonzero(start != reset)},
    }
    if goal.upright:
        highest = (goal.place[2] if goal.spot else part.height) + STANDING * scene.size
        standing = {"observed": part.joint.observed[2], "highest": highest, "upright": UPRIGHT}
        facts["standing"] = standing | {"orientation": part.upright, "period": part.period}
    if goal.frame:
        facts |= {"in": goal.frame.body, "target": goal.frame.usual.to_world(goal.target).tolist()}
    if goal.clear:
        square = min(goal.square, math.pi)
        facts["lets_go"] = {"clear": goal.clear, "square": square, "steps": facts["linger"]}
    if goal.goes_home:
        arm = scene.robot.arm.observed.tolist()
        facts["lets_go"]["home"] = {"observed": arm, "angles": goal.home, "within": AT_HOME}
    return {key: value for key, value in facts.items() if value != math.inf}
