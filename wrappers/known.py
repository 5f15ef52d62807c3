"""The goals that a command can name, and the scene that they are in."""

from pathlib import Path

from wrappers.goals import GoalSet
from wrappers.goals.files import read_goal_file
from wrappers.kitchen import built_in_goals
from wrappers.scene_files import read_scene_file


def known_goals(
    goal_file: str | Path | None = None, *of_runs: GoalSet, scene: str | Path | None = None
) -> tuple[GoalSet, tuple[str, ...]]:
    """Every goal that can be named, and the names of those that the user's files declare.

    They are those that some runs have stored, the goal file's, and the scene file's or else the
    kitchen's built-in ones. Their scene is the first run's, or the file's, or the stock kitchen.
    """
    stored = of_runs[0].scene if of_runs else None
    base = read_scene_file(scene, stored) if scene else built_in_goals()
    known = GoalSet(stored or base.scene, ())
    for goals in (*of_runs, base):
        known |= goals if goals.scene.has_parts_of(known.scene) else {}
    known = known.including(base.values()) if scene else known
    beside = base if base.scene.has_parts_of(known.scene) else known
    own = read_goal_file(goal_file, beside) if goal_file else known.only(())
    return known.including(own.values()), tuple(own or (base if scene else ()))
