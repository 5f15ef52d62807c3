"""From users' recordings to episodes worth learning from."""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np

from buffers import Episode, Outcome
from buffers.checks import DataError
from meta_agent.demos.recordings import Recording, read_recordings
from meta_agent.demos.replaying import Replayer
from wrappers.model import positions

Say = Callable[[str], None]

LONGEST_DEMONSTRATION = 200
"""Steps before a success that are imitated. What came earlier counts as ordinary experience."""
_PAUSE_STEPS, _PAUSE_DRIFT = 5, 0.012


def episodes_for_training(
    sources: Iterable[str | Path], goals: Collection[str], gravity: float, say: Say
) -> list[Episode]:
    """What these sources can teach the goals at this gravity. A source with nothing is refused."""
    found: list[Episode] = []
    for source in sources:
        recordings = read_recordings([source])
        wanted = [select(recording, goals) for recording in recordings]
        if not any(episode.success for part in wanted for episode in part.episodes):
            raise DataError(_why_useless(source, recordings, goals))
        for recording in wanted:
            episodes = [part for whole in recording.episodes for part in _trimmed(whole)]
            trimmed = dataclasses.replace(recording, episodes=episodes)
            found += at_gravity(trimmed, gravity, say) if episodes else []
    return found


def select(recording: Recording, goals: Collection[str]) -> Recording:
    kept = [episode for episode in recording.episodes if episode.goal in goals]
    return dataclasses.replace(recording, episodes=kept)


def at_gravity(recording: Recording, gravity: float, say: Say) -> list[Episode]:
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
    carried = replayer.carry_over(episodes, recorded_at, gravity)
    successes = sum(episode.success for episode in episodes)
    other_way = f"to use it as recorded, add --gravity {recorded_at:g}"
    if successes and not carried:
        raise DataError(
            f"{path} was recorded at gravity {recorded_at:g}, and none of its episodes succeeds "
            f"when tracked at {gravity:g}; {other_way}"
        )
    say(
        f"{path} was recorded at gravity {recorded_at:g}. Its actions were re-derived by tracking "
        f"its joint paths at {gravity:g}, where {len(carried)} of {successes} successes succeed "
        f"again; {other_way}."
    )
    return carried


def _why_useless(source: str | Path, recordings: list[Recording], goals: Collection[str]) -> str:
    held = list(dict.fromkeys(goal for recording in recordings for goal in recording.goals))
    if held and not set(held) & set(goals):
        return f"{source} holds recordings of the {', '.join(held)}, not of the {', '.join(goals)}"
    return f"{source} has no successful episode of the {', '.join(goals)}, so nothing to imitate"


def _trimmed(episode: Episode) -> list[Episode]:
    """Without pauses, which would teach it to freeze, and with any long lead-in split off."""
    places, moving = positions(episode.observations), np.ones(len(episode) + 1, bool)
    drift = np.abs(places[_PAUSE_STEPS:-1] - places[: -_PAUSE_STEPS - 1]).max(axis=1, initial=0)
    for offset in range(_PAUSE_STEPS):
        moving[offset : offset + len(drift)] &= drift > _PAUSE_DRIFT
    observations, actions = episode.observations[moving], episode.actions[moving[:-1]]
    cut = max(0, len(actions) - LONGEST_DEMONSTRATION) if episode.success else 0
    end = dataclasses.replace(episode, observations=observations[cut:], actions=actions[cut:])
    if not cut:
        return [end]
    return [Episode(episode.goal, observations[: cut + 1], actions[:cut], Outcome.TIMEOUT), end]
