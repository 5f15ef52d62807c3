"""`brigade scene`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from brigade_errors import SettingError
from checkpoints.files import write_file
from meta_agent.cli import quoted
from meta_agent.cli.options import parse


@dataclass(frozen=True)
class Scene:
    """Write a first scene file for your own model, with two goals for each joint."""

    model: tyro.conf.Positional[str | None] = None
    """An MJCF file with an arm and something to move, or "package:path/inside/it.xml"."""
    out: Path = Path("scene.toml")
    """The file to write."""
    gripper: str | None = None
    """A site between the fingers, or the hand's body. By default it is guessed."""
    example: Path | None = None
    """Instead, copy the example scene into this new folder: a table with a Franka arm."""


def main(arguments: list[str]) -> int:
    command = parse(Scene, "scene", arguments)
    if command.example and command != Scene(example=command.example):
        raise SettingError("--example takes only a folder, and no model, --out or --gripper")
    if command.example:
        from wrappers.example import copy_example

        path = copy_example(command.example)
    elif command.model:
        from wrappers.drafting import draft_scene_file

        if (path := command.out).exists():
            raise SettingError(f"{path} exists already; move it, or choose another --out")
        text = draft_scene_file(command.model, path.parent, command.gripper)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, text.encode())
    else:
        raise SettingError(
            "name a model, as in `brigade scene MODEL.xml`, or give --example FOLDER"
        )
    print(f"Wrote {path}. Edit its goals, and then:")
    print(f"Try them:    brigade goals check {quoted(path)} --video teacher.mp4")
    print(f"Train them:  brigade train --scene {quoted(path)}")
    return 0
