"""From users' recordings to episodes worth learning from."""

import dataclasses
import math
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from brigade_errors import argument
from buffers import Episode, Outcome
from meta_agent.data.formats.checks import DataError
from meta_agent.data.recordings import Recording, locate, read_recordings
from meta_agent.data.replaying import carry_over, gravity_of
from meta_agent.data.seen import SeenRecordings
from meta_agent.viewing.console import Say
from wrappers.goals import GoalSet
from wrappers.scene import Scene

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
        for recording in (select(whole, goals) for whole in recordings):
            new = []
            for goal in recording.goals:
                episodes = [
                    trimmed(goal_set.scene, whole) for whole in select(recording, [goal]).episodes
                ]
                new += seen.take_new(recording.path, episodes)
            if new:
                unseen = dataclasses.replace(recording, episodes=new)
                found += at_gravity(unseen, goal_set, goal_set.scene.gravity, say, _TRACKED_STEPS)
    return found


def select(recording: Recording, goals: Collection[str]) -> Recording:
    kept = [episode for episode in recording.episodes if episode.goal in goals]
    return dataclasses.replace(recording, episodes=kept)


def at_gravity(
    recording: Recording, goal_set: GoalSet, gravity: float, say: Say, steps: float = math.inf
) -> list[Episode]:
    """A recording's episodes, with actions derived anew if it was made at another gravity."""
    path, episodes = recording.path, recording.episodes
    recorded_at = gravity_of(goal_set.scene, episodes, also=[gravity])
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
    other_way = f"to use it as recorded, add {argument('gravity', recorded_at)}"
    say(
        f"{path} was recorded at gravity {recorded_at:g}. Re-deriving the actions of {which} by "
        f"tracking their joint paths at {gravity:g}; {other_way}."
    )
    carried = carry_over(chosen, goal_set, recorded_at, gravity)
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
