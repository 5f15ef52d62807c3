"""Which recorded episodes a run has already been offered. It knows them by their contents."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from buffers.episode import Episode, checksum


@dataclass
class SeenRecordings:
    """Between two commands a file may be moved, copied, converted, added to or replaced."""

    copies: dict[str, int] = field(default_factory=dict)
    """For each episode's checksum, the most copies of it that one file has held."""
    paths: list[str] = field(default_factory=list)
    """The files that were read. The run has its own copy of those that have gone since."""
    counted: dict[str, dict[str, int]] = field(default_factory=dict)
    """Format 1 kept only how many episodes of each goal it had taken from each path. An entry stays
    here until its file is read again."""
    _stored: set[bytes] = field(default_factory=set)

    def recall(self, stored: Iterable[Episode]) -> None:
        """Notes how each stored episode begins, which is how the files in `counted` are known."""
        if self.counted:
            self._stored = {episode.observations[0].tobytes() for episode in stored}

    def has_read(self, source: Path) -> bool:
        """Whether this file, or one in this folder, has been read."""
        return any(Path(path).is_relative_to(source) for path in self.paths)

    def take_new(self, path: Path, episodes: Sequence[list[Episode]]) -> list[Episode]:
        """Notes a file's episodes of one goal, each in its trimmed parts, and returns the new."""
        self.paths = list(dict.fromkeys([*self.paths, str(path)]))
        in_file: Counter[str] = Counter()
        new = []
        for parts, taken in zip(episodes, self._taken_in_format_1(path, episodes), strict=True):
            key = checksum(parts[-1])
            in_file[key] += 1
            if in_file[key] > self.copies.get(key, 0):
                self.copies[key] = in_file[key]
                new += [] if taken else parts
        return new

    def _taken_in_format_1(self, path: Path, episodes: Sequence[list[Episode]]) -> list[bool]:
        """An episode that the run stores is known by its first observation. If a file of the same
        name still has some, its count also covers those that curation or tracking left out."""
        taken = [parts[-1].observations[0].tobytes() in self._stored for parts in episodes]
        goal = episodes[0][-1].goal
        for old_path, counts in self.counted.items():
            if PureWindowsPath(old_path).name == path.name and any(taken[: counts.get(goal, 0)]):
                count = counts.pop(goal)
                return [place < count for place in range(len(episodes))]
        return taken
