"""The goals that a command can name, and the scene that they are in."""

import dataclasses
from pathlib import Path

from brigade_errors import argument
from wrappers.goals import GoalSet
from wrappers.goals.files import read_goal_file
from wrappers.kitchen import built_in_goals
from wrappers.scene import Scene, SceneError
from wrappers.scene_files import read_scene_file
from wrappers.simulators.own import MakeEnvironment, check_environment, pickled

SceneSource = str | Path | GoalSet
"""A scene file, or goals that bring their scene, such as a policy's `goal_set`."""


def known_goals(
    goal_file: str | Path | None = None,
    *of_runs: GoalSet,
    scene: SceneSource | None = None,
    simulator: MakeEnvironment | None = None,
) -> tuple[GoalSet, tuple[str, ...]]:
    """Every goal that can be named, and the names of those that the user's files declare.

    They are those that some runs have stored, the scene's and the goal file's. The scene is the
    first run's, or else the given one, or else the stock kitchen. The rest must fit that.
    `simulator` makes the user's own environment, for a scene that is played in one.
    """
    stored = of_runs[0].scene if of_runs else None
    maker = b"" if simulator is None else pickled(simulator)
    if isinstance(scene, str | Path):
        base = read_scene_file(scene, stored, maker)
    elif isinstance(scene, GoalSet):
        base = scene
    elif scene is not None:
        raise SceneError(
            "`scene` must be the path of a scene file, or a policy's `goal_set`, and not a "
            f"{type(scene).__name__}"
        )
    else:
        base = of_runs[0] if stored and not stored.environment else built_in_goals()
    known = GoalSet(_played_by(stored or base.scene, maker, base.scene.simulator), ())
    for goals in (*of_runs, base):
        if not goals.scene.has_parts_of(known.scene):
            raise SceneError(
                f"goals of two scenes can't be mixed: one is the {known.scene.label()}, and the "
                f"other the {goals.scene.label()}, with another model, [vary] or simulator"
            )
        known |= goals
    if scene is not None:  # a goal that it declares again must mean what it did in the runs
        known = known.including(base.values())
    own = read_goal_file(goal_file, base) if goal_file else known.only(())
    return known.including(own.values()), tuple(own or (base if scene is not None else ()))


def _played_by(scene: Scene, given: bytes, carried: bytes) -> Scene:
    """The scene with a simulator that is newly `given`, or else with one that it has `carried`."""
    if given and not scene.actions:
        raise SceneError(
            f"{argument('simulator')} needs a scene file that describes its model, or a run that "
            f"was trained in it; the {scene.label()} is neither"
        )
    if given or (carried and scene.actions):
        scene = dataclasses.replace(scene, simulator=given or carried)
    if given:
        check_environment(scene)
    return scene
