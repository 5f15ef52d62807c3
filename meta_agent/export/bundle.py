"""The exported folder: a controller for each goal, chain.json, and an example that plays them."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from checkpoints.files import CheckpointError
from meta_agent.control.actors import actor_layers
from meta_agent.control.chain import LEAVING, LINGER
from meta_agent.control.planner import LearnedPlanner
from meta_agent.control.weights import PolicyWeights
from meta_agent.export.graph import controller_graph
from wrappers.arrangements import origins
from wrappers.goals import MARGIN, RESTING, STANDING, UPRIGHT, Goal, GoalSet
from wrappers.leaving import CLEAR, SQUARE
from wrappers.scene import SCENE


def export(weights: PolicyWeights, folder: Path) -> None:
    """Makes the folder, all at once. It must not hold anything yet."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CheckpointError(f"{folder} exists already; move it, or choose another --out")
    if weights.edited_actor:
        raise CheckpointError(
            "these weights are of an edited actor in sac/networks.py, and the exported graph is of "
            "the original; use them through load_policy"
        )
    files = {"example.py": Path(__file__).with_name("example.py").read_bytes()}
    goals: dict[str, dict[str, Any]] = {}
    for name in weights.controllers:
        goal, file = weights.goal_set[name], f"{name.replace(' ', '_')}.onnx"
        layers = actor_layers(weights.network(name).actor)
        lets_go = name in weights.letting_go
        files[file] = controller_graph(
            goal, weights.observation, layers, lets_go
        ).SerializeToString()
        goals[name] = {"file": file} | _facts(goal, weights.goal_set)
        if lets_go:
            goals[name]["lets_go"] = {"clear": CLEAR, "square": SQUARE, "steps": LEAVING}
    order = list(goals)  # precise goals may undo one another, so they keep the run's order
    if not weights.goal_set.any_precise(order):
        order = LearnedPlanner(weights.costs, weights.goal_set).plan(order)
    chain = {
        "format_version": 1,
        "goals": goals,
        "best_order": order,
        "threshold": max(goal["tolerance"] for goal in goals.values()),
        "weights": weights.digest,
        "resting": RESTING,
        "linger": LINGER,
        "carry_action": weights.carry_action,
        "gravity": weights.gravity,
    }
    files["chain.json"] = json.dumps(chain, indent=1).encode()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder.parent) as temporary:
        (partial := Path(temporary, "export")).mkdir()
        for file, content in files.items():
            (partial / file).write_bytes(content)
        if folder.exists():
            folder.rmdir()
        partial.rename(folder)


def _facts(goal: Goal, goal_set: GoalSet) -> dict[str, Any]:
    """A goal's entry in chain.json, which docs/sharing.md describes."""
    facts = {
        "observed": list(range(goal.observed.start, goal.observed.stop)),
        "target": goal.target,
        "tolerance": goal.tolerance,
        "settled": goal.settled,
        "drifting": goal.drifting,
    }
    if not goal.precise:
        return facts
    qpos = SCENE.reset_pose.copy()
    goal.part.put(qpos, origins(goal_set, goal)[0].place)
    start = {int(place): qpos[place] for place in np.flatnonzero(qpos != SCENE.reset_pose)}
    facts |= {"part": goal.part.name, "still": goal.still, "resting": MARGIN * goal.still}
    if goal.loose:
        highest = SCENE.reset_pose[goal.joints.stop] + STANDING
        facts["standing"] = {"observed": goal.observed.stop, "highest": highest, "upright": UPRIGHT}
    return facts | {"start": start}
