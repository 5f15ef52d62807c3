"""`brigade demos`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import tyro

from brigade_errors import SettingError
from meta_agent.cli import show
from meta_agent.cli.curate import Curate
from meta_agent.cli.generate import Generate
from meta_agent.cli.options import goals_in, parse, some_paths
from meta_agent.config.extras import require
from meta_agent.config.values import configure

Sources = tyro.conf.Positional[tuple[str, ...]]


@dataclass(frozen=True)
class Record:
    """Drive the gripper with a keyboard or gamepad, and keep the episodes that you like."""

    goal: str
    """The goal to demonstrate."""
    out: Path | None = None
    """The .npz file to add to; by default demos/controller_<goal>_memory.npz."""
    scene: Path | None = None
    """The scene file, if the recordings are not of the kitchen."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own."""

    def run(self) -> None:
        require("teleop", "recording")
        from meta_agent.data.teleop import record
        from meta_agent.data.writing import tutorial_name

        goal_set, _ = goals_in(self.goal_file, scene=self.scene)
        goal = goal_set.find(self.goal)
        path = self.out or Path("demos", tutorial_name(goal.name))
        kept = record(goal, goal_set, path, lambda text: print(text, flush=True))
        print(f"Episodes added to {path}: {kept}")


@dataclass(frozen=True)
class Inspect:
    """Count episodes and successes by goal, and check that the actions replay."""

    paths: Sources
    """Tutorial .npz files, folders, or Minari datasets (a folder, its .hdf5, or a local id)."""
    scene: Path | None = None
    """The scene file, if the recordings are not of the kitchen."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own."""
    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> None:
        from meta_agent.cli.tables import print_inspection
        from meta_agent.data.recordings import inspect

        findings = inspect(some_paths(self.paths), *goals_in(self.goal_file, scene=self.scene))
        show(findings, self.json, print_inspection)


@dataclass(frozen=True)
class Convert:
    """Write recordings as tutorial .npz files or as a Minari dataset, one goal an episode."""

    paths: Sources
    """As for `inspect`."""
    out: Path
    """An .npz file; a folder, for one .npz a goal; or the new Minari dataset's folder."""
    format: Literal["npz", "minari"] = "npz"
    """Tutorial files, or a Minari dataset."""
    goals: tuple[str, ...] = ()
    """Keep only these."""
    scene: Path | None = None
    """The scene file, if the recordings are not of the kitchen."""
    goal_file: Path | None = None
    """A TOML file that declares goals of your own."""
    gravity: float | None = None
    """Re-derive the actions for this gravity (stock is -9.81), if they were made at another."""

    def run(self) -> None:
        from meta_agent.data.preparing import in_scene
        from meta_agent.data.recordings import read_recordings, shared_gravity
        from meta_agent.data.replaying import gravity_of
        from meta_agent.data.writing import destinations, write_episodes

        goal_set, declared = goals_in(self.goal_file, scene=self.scene)
        goals = goal_set.names(self.goals) if self.goals else ()
        destinations(self.out, self.format)
        recordings = read_recordings(some_paths(self.paths), goal_set, goals or declared)
        recordings = [
            replace(one, episodes=kept)
            for one in recordings
            if (kept := [e for e in one.episodes if e.goal in (goals or goal_set)])
        ]
        if self.gravity is not None:
            gravity = configure({"gravity": self.gravity}).world.gravity
            there = goal_set.at_gravity(gravity)
            parts = [in_scene(one.path, one.episodes, there, print) for one in recordings]
            # Actions that replay at no gravity are left as they are, and so don't fit this one.
            fits = (gravity_of(there.scene, part, [gravity]) is not None for part in parts if part)
            made_at = gravity if self.format == "minari" and all(fits) else None
        else:
            parts = [recording.episodes for recording in recordings]
            made_at = shared_gravity(goal_set.scene, recordings)
        if not (episodes := [episode for part in parts for episode in part]):
            raise SettingError(f"{', '.join(self.paths)}: no usable episode of the goals asked for")
        about = f"Recordings in the {goal_set.scene.name}"
        written = write_episodes(episodes, goal_set, self.out, self.format, about, gravity=made_at)
        print(f"Wrote {len(episodes)} episodes:", *written, sep="\n  ")


def main(arguments: list[str]) -> int:
    return parse(Generate | Record | Inspect | Convert | Curate, "demos", arguments).run() or 0
