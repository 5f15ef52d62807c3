"""`brigade goals`, and `brigade goals check`."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from brigade_errors import SettingError
from meta_agent.cli import fail, quoted, say_aside, show
from meta_agent.cli.options import goals_in, parse

if TYPE_CHECKING:
    from meta_agent.teacher.grasps import Grasps
    from meta_agent.viewing.video import Camera
    from wrappers.goals import GoalSet


@dataclass(frozen=True)
class List:
    """List the built-in goals, and the parts that a goal of your own can move.

    `brigade goals check FILE` tries out the goals in a scene file or a goal file.
    """

    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> int:
        from meta_agent.cli.tables import print_goals

        goal_set, _ = goals_in(None)
        group_of = {name: group for group, names in goal_set.scene.groups.items() for name in names}
        goals = {
            name: {"group": group_of[name], "part": goal.part.name, "to": goal.place}
            | {"within": goal.tolerance, "say": goal.say}
            for name, goal in goal_set.items()
        }
        parts = {
            name: {"kind": "body" if part.is_free_body else "joint", "range": part.limits}
            | {"rest": part.rest, "unit": part.unit, "handle": part.site}
            for name, part in goal_set.scene.parts.items()
        }
        show({"goals": goals, "parts": parts}, self.json, print_goals)
        return 0


@dataclass(frozen=True)
class Check:
    """Say how often the scripted teacher does each of a file's goals, and what each needs first."""

    file: tyro.conf.Positional[Path]
    """A scene file, or a file of goals."""
    scene: Path | None = None
    """For a file of goals, the scene file that they belong to; by default the kitchen."""
    simulator: str | None = None
    """FILE.py:NAME, your own Gymnasium environment, whose model the scene file describes."""
    video: Path | None = None
    """Film the teacher at each goal, into this .mp4 or .gif file."""
    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> int:
        from meta_agent.cli.tables import print_check
        from meta_agent.teacher.checking import check_goals, summarise
        from meta_agent.teacher.grasps import with_blockers
        from meta_agent.viewing.viewer import video_camera
        from wrappers.goals.conditions import Conditions
        from wrappers.scene_files import is_scene_file

        is_scene = is_scene_file(self.file)
        if is_scene and self.scene:
            raise SettingError(f"{self.file} is a scene file itself, so leave out --scene")
        scene, goal_file = (self.file, None) if is_scene else (self.scene, self.file)
        goal_set, names = goals_in(goal_file, scene=scene, simulator=self.simulator)
        # The camera opens first, so that what it lacks is said before the search and not after it.
        filming = video_camera(goal_set.scene, self.video) if self.video else None
        with filming or contextlib.nullcontext() as camera:
            grasps, faults = check_goals(goal_set, names, say_aside)
            conditions = Conditions(with_blockers(goal_set, grasps))
            findings: dict[str, Any] = {
                name: {"fault": faults.get(name), "starts": summarise(grasps.get(name, []))}
                | {"needs": conditions.describe(name), "excludes": conditions.excluded_by(name)}
                for name in names
            }
            if self.json or grasps:
                show({"kitchen": "fast", "goals": findings}, self.json, print_check)
            if camera and self.video and grasps:
                _film(goal_set, grasps, camera, self.video)
        for fault in faults.values():
            fail(fault, 2)
        if not (faults or self.json):
            files = {"--scene": scene, "--goal-file": goal_file, "--simulator": self.simulator}
            flags = " ".join(f"{flag} {quoted(Path(one))}" for flag, one in files.items() if one)
            print(f"Train them:  brigade train {flags}")
        return 2 if faults else 0


def _film(goal_set: "GoalSet", grasps: "Grasps", camera: "Camera", path: Path) -> None:
    from meta_agent.teacher.checking import demonstrations
    from meta_agent.viewing.video import write_video

    frames = (
        camera.frame(observation, [f"{name}  (scripted teacher, fast physics)"])
        for name, approaches in grasps.items()
        for seen in demonstrations(goal_set, goal_set[name], approaches)
        for observation in seen
    )
    write_video(path, frames, goal_set.scene.step_seconds)
    say_aside(f"Wrote {path}")


def main(arguments: list[str]) -> int:
    command: List | Check
    if arguments[:1] == ["check"]:
        command = parse(Check, "goals check", arguments[1:])
    else:
        command = parse(List, "goals", arguments)
    return command.run()
