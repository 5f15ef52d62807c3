"""Finding and reading users' recordings. Format and goal come from the contents, not the name."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brigade_errors import SettingError, argument, checked
from buffers import Episode, Outcome
from buffers.checks import DataError, if_known
from buffers.minari import Trajectory, datasets_folder, read_minari, stated_gravity
from buffers.tutorial import read_tutorial
from checkpoints.files import expanded
from meta_agent.config.extras import require
from meta_agent.data.replaying import gravity_of, replay
from wrappers.goals import GoalSet
from wrappers.stock import Gravity

_SIGNATURES = {b"PK": "tutorial", b"\x89HDF": "minari"}
_SUFFIXES = (".npz", ".hdf5", ".h5")


@dataclass(frozen=True)
class Recording:
    """One file's episodes, each of one goal."""

    path: Path
    format: str
    episodes: list[Episode]
    cuts: list[int] | None = None
    """Into how many `episodes` each of the file's own episodes was cut. None means one each."""

    @property
    def goals(self) -> list[str]:
        return list(dict.fromkeys(episode.goal for episode in self.episodes))


def locate(source: str | Path) -> Path:
    """The absolute path of a file, a folder, or a local Minari dataset given by its id."""
    path = expanded(source)
    for candidate in (path, datasets_folder() / path):
        if candidate.exists():
            return candidate.resolve()
    return path.resolve()


def read_recordings(sources: Iterable[str | Path], goal_set: GoalSet) -> list[Recording]:
    """Everything in these files, folders and datasets; each file once."""
    files = dict.fromkeys(file for source in sources for file in _files(locate(source)))
    return [_read(file, goal_set) for file in files]


def shared_gravity(recordings: Iterable[Recording]) -> float | None:
    """The gravity at which all these files replay, or None. Different gravities are refused.

    The gravity that a dataset's spec states is tried too, but is not taken on trust.
    """
    found = set()
    for recording in (one for one in recordings if one.episodes):
        stated = []
        if recording.format == "minari":
            with contextlib.suppress(SettingError):  # it states none, or an impossible one
                stated = [checked("gravity", Gravity, stated_gravity(recording.path))]
        found.add(gravity_of(recording.episodes, also=stated))
    if len(found - {None}) > 1:
        raise SettingError(
            "the files are from different gravities; choose one with "
            f"{argument('gravity')} in `brigade demos convert`"
        )
    return found.pop() if len(found) == 1 else None


def cut_by_goal(trajectory: Trajectory, goal_set: GoalSet) -> list[Episode]:
    """An episode for each goal that the trajectory reaches, from where it reached the one before.

    A goal that was satisfied from the start teaches nothing, nor does what follows the last goal.
    """
    observations, actions, log_probs = trajectory
    reached_at = {
        name: int((goal.distance(observations) < goal.tolerance).argmax())
        for name, goal in goal_set.items()
    }
    episodes = []
    for goal in sorted(filter(reached_at.get, reached_at), key=reached_at.__getitem__):
        end = reached_at[goal]
        start = max((step for step in reached_at.values() if step < end), default=0)
        parts = observations[start : end + 1], actions[start:end]
        known = None if log_probs is None else if_known(log_probs[start:end])
        episodes.append(Episode(goal, *parts, Outcome.SUCCESS, demonstration=True, log_probs=known))
    return episodes


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(f"{path}: No such file or folder, nor a local Minari dataset with that id")
    if not path.is_dir():
        return [path]
    visible = (
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    files = [file for file in visible if file.suffix.lower() in _SUFFIXES or _holds_arrays(file)]
    if not files:
        raise DataError(f"{path} holds no .npz file and no Minari dataset in HDF5 form")
    return files


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise DataError(f"can't read {path}: {error.strerror}") from None


def _holds_arrays(path: Path) -> bool:
    """Tells recordings under any name from other zip files, such as checkpoints."""
    head = _head(path)
    return head.startswith(b"\x89HDF") or (head.startswith(b"PK") and b".npy" in head)


def _read(path: Path, goal_set: GoalSet) -> Recording:
    head = _head(path)
    kind = next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)
    if kind is None:
        raise DataError(f"{path} is {'neither an .npz nor an HDF5 file' if head else 'empty'}")
    targets = {name: goal.target for name, goal in goal_set.items()}
    if kind == "tutorial":
        return Recording(path, kind, read_tutorial(path, targets))
    require("data", f"reading {path}")
    cuts = [
        cut_by_goal(_completed(one), goal_set) if len(one.actions) else []
        for one in read_minari(path, targets)
    ]
    return Recording(path, kind, [episode for cut in cuts for episode in cut], [*map(len, cuts)])


def _completed(trajectory: Trajectory) -> Trajectory:
    """Simulates the last observation if the file has none, since the last step may reach a goal."""
    observations, actions, _ = trajectory
    if len(observations) > len(actions):
        return trajectory
    last = replay(observations[-1], actions[-1:])
    return trajectory._replace(observations=np.concatenate((observations, last)))
