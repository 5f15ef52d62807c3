"""The files that trials read: checked once, and ready to send to a machine that lacks them."""

import functools
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from brigade_errors import SettingError
from checkpoints.run import Run
from meta_agent.config.values import configure, flatten
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.preparing import goals_shown, require_successes
from meta_agent.data.recordings import locate, read_recordings, recording_files
from wrappers.goals import GoalSet

Files = dict[str, bytes]
"""Contents by relative path."""

PATH_SETTINGS = ("demos", "init_from")


class Inputs:
    """Reads each file once, however many trials name it."""

    def __init__(self, goal_set: GoalSet) -> None:
        self._read = functools.cache(lambda path: read_recordings([path], goal_set, goal_set))
        self._weights = functools.cache(PolicyWeights.load)
        self._files: dict[tuple[str, str], Files] = {}
        self._digests: dict[tuple[str, str], str] = {}

    @staticmethod
    def located(settings: Mapping[str, Any]) -> dict[str, list[str]]:
        """The settings that name files, with absolute paths."""
        return {
            "demos": [str(locate(path)) for path in settings["demos"]],
            "init_from": [str(Run.open(run).folder.resolve()) for run in settings["init_from"]],
        }

    def demos_for(self, settings: Mapping[str, Any], every_goal: list[str]) -> list[str]:
        """Its recordings that show one of its own goals. One that no trial can use is refused."""
        for path in settings["demos"]:
            require_successes(path, self._read(path), every_goal)
        own = set(settings["goals"])
        return [path for path in settings["demos"] if own & goals_shown(self._read(path))]

    def check_runs(self, settings: Mapping[str, Any]) -> None:
        """Refuses runs that a trial with these settings could not start from."""
        for run in settings["init_from"]:
            if not set(self._weights(run).controllers) & set(settings["goals"]):
                raise SettingError(f"--init-from {run} has none of the goals {settings['goals']}")
            for name, theirs in self._weights(run).shape.items():
                if theirs != flatten(configure(settings))[name]:
                    raise SettingError(
                        f"grid entry {name} = {settings[name]!r} does not fit the controllers of "
                        f"--init-from {run}, which have {theirs!r}"
                    )

    def files(self, setting: str, path: str) -> Files:
        """What a trial needs of one path. They can stand for it in a folder of their own."""
        if (setting, path) not in self._files:
            if setting == "demos":
                found = enumerate(recording_files([path]))
                files = {f"{number:06d}.npz": file.read_bytes() for number, file in found}
            else:
                files = _read(Path(path), Run(path).policy_files())
            self._files[setting, path] = files
        return self._files[setting, path]

    def digests(self, settings: Mapping[str, Any]) -> dict[str, list[str]]:
        """The settings that name files, with a checksum of the contents in place of each path."""
        return {
            name: [self._digest(name, path) for path in settings[name]] for name in PATH_SETTINGS
        }

    def _digest(self, setting: str, path: str) -> str:
        if (setting, path) not in self._digests:
            content = b"".join(self.files(setting, path).values())
            self._digests[setting, path] = hashlib.sha256(content).hexdigest()
        return self._digests[setting, path]


def read_folder(folder: Path) -> Files:
    return _read(folder, (path for path in sorted(folder.rglob("*")) if path.is_file()))


def _read(folder: Path, paths: Iterable[Path]) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_folder(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
