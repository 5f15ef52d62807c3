"""`brigade goals`, and `brigade goals check`."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from meta_agent.cli import fail, quoted, say_aside, show
from meta_agent.cli.options import goals_in, parse

if TYPE_CHECKING:
    from meta_agent.teacher.grasps import Grasps
    from meta_agent.viewing.video import Camera
    from wrappers.goals import GoalSet


@dataclass(frozen=True)
class List:
    """List the built-in goals, and the parts that a goal of your own can move.

    `brigade goals check FILE` tries out the goals in a file.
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
            | {"rest": part.rest, "unit": part.unit, "handle": part.handle}
            for name, part in goal_set.scene.parts.items()
        }
        show({"goals": goals, "parts": parts}, self.json, print_goals)
        return 0


@dataclass(frozen=True)
class Check:
    """Find the grasps for a file's goals, and say how often the scripted teacher does each."""

    file: tyro.conf.Positional[Path]
    """A TOML file that declares goals."""
    video: Path | None = None
    """Film the teacher at each goal, into this .mp4 or .gif file."""
    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> int:
        from meta_agent.cli.tables import print_check
        from meta_agent.teacher.survey import check_goals, summarise
        from meta_agent.viewing.viewer import video_camera

        goal_set, names = goals_in(self.file)
        # The camera opens first, so that what it lacks is said before the search and not after it.
        filming = video_camera(goal_set.scene, self.video) if self.video else None
        with filming or contextlib.nullcontext() as camera:
            grasps, faults = check_goals(goal_set, names, say_aside)
            findings: dict[str, Any] = {
                name: {"fault": faults.get(name), "starts": summarise(grasps.get(name, []))}
                for name in names
            }
            if self.json or grasps:
                show({"kitchen": "fast", "goals": findings}, self.json, print_check)
            if camera and self.video and grasps:
                _film(goal_set, grasps, camera, self.video)
        for fault in faults.values():
            fail(fault, 2)
        if not (faults or self.json):
            print(f"Train them:  brigade train --goal-file {quoted(self.file)}")
        return 2 if faults else 0


def _film(goal_set: "GoalSet", grasps: "Grasps", camera: "Camera", path: Path) -> None:
    from meta_agent.teacher.survey import demonstrations
    from meta_agent.viewing.video import write_video

    frames = (
        camera.frame(observation, [f"{name}  (scripted teacher, fast kitchen)"])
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
