"""From users' recordings to episodes worth learning from, which a run has not seen yet."""

import dataclasses
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from brigade_errors import argument
from buffers import Episode, Outcome
from buffers.episode import checksum
from meta_agent.console import Say
from meta_agent.data.formats.checks import DataError
from meta_agent.data.recordings import Recording, locate, read_recordings
from meta_agent.data.replaying import carry_over, gravity_of
from wrappers.goals import GoalSet
from wrappers.scene import Scene


@dataclass
class SeenRecordings:
    """Between two commands a file may be moved, copied, converted, added to or replaced."""

    episodes: dict[str, int] = field(default_factory=dict)
    """For each episode's checksum, the most copies of it that one file has held."""
    paths: list[str] = field(default_factory=list)
    """The files that were read. The run has its own copy of those that have gone since."""
    counted: dict[str, dict[str, int]] = field(default_factory=dict)
    """Format 1 kept only how many episodes of each goal it had taken from each path. An entry stays
    here until its file is read again."""

    def __post_init__(self) -> None:
        self._stored: set[bytes] = set()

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
            if in_file[key] > self.episodes.get(key, 0):
                self.episodes[key] = in_file[key]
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


LONGEST_DEMONSTRATION = 200
"""Only so many steps before a success are imitated. The earlier ones are ordinary experience."""
_TRACKED_STEPS = 5000
"""Training re-derives about so many steps of each goal in a file, which takes ten seconds."""
_PAUSE_STEPS, _PAUSE_DRIFT = 5, 0.012


def episodes_for_training(
    sources: Iterable[str | Path],
    goal_set: GoalSet,
    goals: Collection[str],
    say: Say,
    seen: SeenRecordings | None = None,
) -> list[Episode]:
    """What these sources can teach the goals in their scene. A source with nothing is refused.

    Episodes that are in `seen` are left out, and the others are added to it.
    """
    seen, found = seen or SeenRecordings(), []
    for source in sources:
        path = locate(source)
        if not path.exists() and seen.has_read(path):
            say(f"{path} is gone; the run goes on with its own copy of those recordings.")
            continue
        recordings = read_recordings([source], goal_set, goals)
        require_successes(source, recordings, goals)
        for recording in recordings:
            new = []
            for goal in (goal for goal in recording.goals if goal in goals):
                own = [trimmed(goal_set.scene, e) for e in recording.episodes if e.goal == goal]
                new += seen.take_new(recording.path, own)
            if new:
                found += in_scene(recording.path, new, goal_set, say, _TRACKED_STEPS)
    return found


def in_scene(
    path: Path, episodes: list[Episode], goal_set: GoalSet, say: Say, steps: float = math.inf
) -> list[Episode]:
    """A file's episodes, with actions derived anew if the goals' scene has another gravity."""
    gravity = goal_set.scene.gravity
    recorded_at = gravity_of(goal_set.scene, episodes, also=[gravity])
    if recorded_at is None:
        say(
            f"Warning: the actions in {path} replay at neither stock gravity nor -1, so they may "
            "be from another robot model or controller. They are used as they are."
        )
    if recorded_at is None or recorded_at == gravity:
        return episodes
    successes = sorted((episode for episode in episodes if episode.success), key=len)
    spent: Counter[str] = Counter()
    chosen = []
    for episode in successes:
        if spent[episode.goal] < steps:
            spent[episode.goal] += len(episode)
            chosen.append(episode)
    which = f"its {len(successes)} successes"
    if len(chosen) < len(successes):
        which = f"the shortest {len(chosen)} of {which}"
        which += " (`brigade demos convert --gravity` does all)"
    other_way = f"to use it as recorded, add {argument('gravity', recorded_at)}"
    say(
        f"{path} was recorded at gravity {recorded_at:g}. Re-deriving the actions of {which} by "
        f"tracking their joint paths at {gravity:g}; {other_way}."
    )
    carried = carry_over(chosen, goal_set, recorded_at)
    if chosen and not carried:
        raise DataError(f"no episode in {path} succeeds when tracked at {gravity:g}; {other_way}")
    say(f"{len(carried)} of {len(chosen)} succeed again.")
    return carried


def require_successes(
    source: str | Path, recordings: list[Recording], goals: Collection[str]
) -> set[str]:
    """Those of these goals that are reached in some episode. A source with none is refused."""
    reached = {episode.goal for one in recordings for episode in one.episodes if episode.success}
    if shown := reached.intersection(goals):
        return shown
    held = list(dict.fromkeys(goal for recording in recordings for goal in recording.goals))
    wanted = ", ".join(goals)
    if held and not set(held) & set(goals):
        raise DataError(f"{source} holds recordings of the {', '.join(held)}, not of the {wanted}")
    raise DataError(f"{source} has no successful episode of the {wanted}, so nothing to imitate")


def trimmed(scene: Scene, episode: Episode) -> list[Episode]:
    """The episode without its pauses, which would teach a controller to freeze. A long lead-in is
    split off as an episode of its own."""
    places, moving = scene.positions(episode.observations), np.ones(len(episode) + 1, bool)
    drift = np.abs(places[_PAUSE_STEPS:-1] - places[: -_PAUSE_STEPS - 1]).max(axis=1, initial=0)
    for offset in range(_PAUSE_STEPS):
        moving[offset : offset + len(drift)] &= drift > _PAUSE_DRIFT
    moments = np.flatnonzero(moving)
    cut = max(0, len(moments) - 1 - LONGEST_DEMONSTRATION) if episode.success else 0
    end = episode.part(moments[cut:])
    if not cut:
        return [end]
    lead_in = episode.part(moments[: cut + 1])
    return [dataclasses.replace(lead_in, outcome=Outcome.TIMEOUT, demonstration=False), end]
