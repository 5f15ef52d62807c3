"""From users' recordings to episodes worth learning from."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np

from buffers import Episode, Outcome
from buffers.checks import DataError
from meta_agent.data.recordings import Recording, locate, read_recordings
from meta_agent.data.replaying import Replayer
from wrappers.model import positions

Say = Callable[[str], None]

LONGEST_DEMONSTRATION = 200
"""Steps before a success that are imitated. What came earlier counts as ordinary experience."""
_TRACKED_STEPS = 5000
"""Steps of each goal in a file that training re-derives: about ten seconds' work."""
_PAUSE_STEPS, _PAUSE_DRIFT = 5, 0.012


def episodes_for_training(
    sources: Iterable[str | Path],
    goals: Collection[str],
    gravity: float,
    say: Say,
    taken: dict[str, dict[str, int]] | None = None,
) -> list[Episode]:
    """What these sources can teach the goals at this gravity. A source with nothing is refused.

    `taken` counts, by file and goal, the episodes to leave out; it is brought up to date.
    """
    taken, found = {} if taken is None else taken, []
    for source in sources:
        path = locate(source)
        if not path.exists() and any(Path(file).is_relative_to(path) for file in taken):
            continue  # it has been moved since, and the run has its own copy
        recordings = read_recordings([source])
        require_successes(source, recordings, goals)
        for recording in (select(whole, goals) for whole in recordings):
            counts, new = taken.setdefault(str(recording.path), {}), []
            for goal in recording.goals:
                episodes = select(recording, [goal]).episodes
                new += [
                    part for whole in episodes[counts.get(goal, 0) :] for part in trimmed(whole)
                ]
                counts[goal] = len(episodes)
            if new:
                unseen = dataclasses.replace(recording, episodes=new)
                found += at_gravity(unseen, gravity, say, _TRACKED_STEPS)
    return found


def select(recording: Recording, goals: Collection[str]) -> Recording:
    kept = [episode for episode in recording.episodes if episode.goal in goals]
    return dataclasses.replace(recording, episodes=kept)


def at_gravity(
    recording: Recording, gravity: float, say: Say, steps: float = math.inf
) -> list[Episode]:
    """A recording's episodes, with actions derived anew if it was made at another gravity."""
    path, episodes, replayer = recording.path, recording.episodes, Replayer()
    recorded_at = replayer.gravity_of(episodes, also=[gravity])
    if recorded_at is None:
        say(
            f"Warning: the actions in {path} replay at neither stock gravity nor -1, so they may "
            "be from another robot model or controller. They are used as they are."
        )
    if recorded_at in (None, gravity):
        return episodes
    assert recorded_at is not None
    successes = sorted((episode for episode in episodes if episode.success), key=len)
    spent: Counter[str] = Counter()
    chosen = []
    for episode in successes:
        if spent[episode.goal] < steps:
            spent[episode.goal] += len(episode)
            chosen.append(episode)
    which = f"its {len(successes)} successes"
    if len(chosen) < len(successes):
        which = (
            f"the shortest {len(chosen)} of {which} (`brigade demos convert --gravity` does all)"
        )
    other_way = f"to use it as recorded, add --gravity {recorded_at:g}"
    say(
        f"{path} was recorded at gravity {recorded_at:g}. Re-deriving the actions of {which} by "
        f"tracking their joint paths at {gravity:g}; {other_way}."
    )
    carried = replayer.carry_over(chosen, recorded_at, gravity)
    if chosen and not carried:
        raise DataError(f"no episode in {path} succeeds when tracked at {gravity:g}; {other_way}")
    say(f"{len(carried)} of {len(chosen)} succeed again.")
    return carried


def goals_shown(recordings: list[Recording]) -> set[str]:
    """The goals that are reached in some episode."""
    return {episode.goal for one in recordings for episode in one.episodes if episode.success}


def require_successes(
    source: str | Path, recordings: list[Recording], goals: Collection[str]
) -> None:
    """Refuses a source in which none of these goals is ever reached."""
    if goals_shown(recordings).intersection(goals):
        return
    held = list(dict.fromkeys(goal for recording in recordings for goal in recording.goals))
    wanted = ", ".join(goals)
    if held and not set(held) & set(goals):
        raise DataError(f"{source} holds recordings of the {', '.join(held)}, not of the {wanted}")
    raise DataError(f"{source} has no successful episode of the {wanted}, so nothing to imitate")


def trimmed(episode: Episode) -> list[Episode]:
    """Without pauses, which would teach it to freeze, and with any long lead-in split off."""
    places, moving = positions(episode.observations), np.ones(len(episode) + 1, bool)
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
