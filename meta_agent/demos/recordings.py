"""Users' recordings, checked against the goals that they are to teach."""

from collections.abc import Collection, Iterable
from pathlib import Path

from buffers import Episode
from buffers.tutorial import DataError, read_tutorial
from wrappers.goals import GOALS


def read_recordings(paths: Iterable[str | Path], goals: Collection[str]) -> list[Episode]:
    """The episodes in these files. A file that can teach none of the goals is refused."""
    targets = {name: goal.target for name, goal in GOALS.items()}
    found = []
    for path in paths:
        episodes = read_tutorial(Path(path).expanduser(), targets)
        if (goal := episodes[0].goal) not in goals:
            raise DataError(
                f"{path} holds recordings of the {goal}, which is not among the goals "
                f"({', '.join(goals)})"
            )
        if not any(episode.success for episode in episodes):
            raise DataError(f"{path} has no successful episode: no reward in it is above 0")
        found += episodes
    return found
