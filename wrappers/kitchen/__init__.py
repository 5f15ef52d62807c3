"""All that names the Franka kitchen: its scene, its goals, their grasps and its environment.

Each is read from its file when it is first asked for.
"""

import functools
import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from wrappers.goals import Goal, GoalSet, Grasp
from wrappers.goals.files import declared
from wrappers.scene import Model, Scene

GRASPS_FILE = Path(__file__).with_name("grasps.json")
"""The `full` goals' grasps, which scripts/find_grasps.py finds and tune_full_grasps.py tunes."""


@functools.cache
def kitchen_scene() -> Scene:
    """The kitchen as Gymnasium-Robotics ships it."""
    table = _read("scene")
    del table["vary"]
    table["model"] = {"file": table["model"], "checksum": Model(table["model"]).read_checksum()}
    files = {"all": "stock_goals", "full": "full_goals"}
    table["groups"] = {name: list(_read(file)["goals"]) for name, file in files.items()}
    return Scene.from_table(table)


def with_layouts(scene: Scene) -> Scene:
    """A scene whose layout can vary. For the kitchen that is a variant, whose observations end with
    the layout. Any other scene has its own `vary` already."""
    return _varied_kitchen(scene) if scene.environment else scene


@functools.lru_cache(maxsize=4)
def _varied_kitchen(scene: Scene) -> Scene:
    return Scene.from_table(scene.to_table() | {"vary": _read("scene")["vary"]})


@functools.cache
def stock_goals() -> GoalSet:
    """The environment's own seven tasks."""
    rows, scene = _read("stock_goals")["goals"], kitchen_scene()
    goals = (Goal.from_row(name, row, scene) for name, row in rows.items())
    return GoalSet(scene, (goal.held_by(goal.grasp) if goal.grasp else goal for goal in goals))


@functools.cache
def built_in_goals() -> GoalSet:
    """Those seven, and the twenty that go both ways.

    Each has the handle of its usual grasp, so that an environment shows the same features as a
    controller is trained on.
    """
    rows, scene = _read("full_goals")["goals"], kitchen_scene()
    found = json.loads(GRASPS_FILE.read_bytes())
    return stock_goals().including(
        declared(name, row, scene).held_by(Grasp(**found[name]["grasps"][0]))
        for name, row in rows.items()
    )


@functools.cache
def built_in_phrasings(kind: Literal["seen", "unseen"]) -> dict[str, tuple[str, ...]]:
    """Each built-in goal's sentences of this kind in phrasings.toml."""
    return {
        goal: tuple(sentence.format(words) for sentence in row[kind])
        for row in _read("phrasings")["rows"]
        for goal, words in row["goals"].items()
    }


def stock_tasks(scene: Scene) -> GoalSet:
    """The stock goals if this scene is the built-in kitchen, and otherwise none."""
    return stock_goals() if scene.environment else GoalSet(scene, ())


def stock_scoring_applies(goals: Iterable[Goal]) -> bool:
    """Whether these are all tasks of the stock environment, which has its own reset and its own
    scoring for them. The stock test and the recordings' formats follow those."""
    return all(goal.part.site and stock_goals().get(goal.name) == goal for goal in goals)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
