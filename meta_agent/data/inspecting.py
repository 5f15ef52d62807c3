"""What some recordings hold, in the form that `brigade demos inspect --json` prints."""

import statistics
from collections.abc import Iterable
from typing import Any

from meta_agent.data.recordings import read_recordings
from meta_agent.data.replaying import gravity_of
from wrappers.goals import GoalSet
from wrappers.kitchen.stock import GRAVITY


def inspect(
    sources: Iterable[str], goal_set: GoalSet, wanted: Iterable[str] = ()
) -> dict[str, Any]:
    """Episodes by goal; and for each file the gravity at which it replays, or None."""
    recordings = read_recordings(sources, goal_set, wanted)
    gravities = {found.path: gravity_of(goal_set.scene, found.episodes) for found in recordings}
    goals = {}
    for goal in goal_set:
        holders = [found for found in recordings if goal in found.goals]
        episodes = [e for found in holders for e in found.episodes if e.goal == goal]
        if lengths := list(map(len, episodes)):
            goals[goal] = {
                "episodes": len(episodes),
                "successes": sum(episode.success for episode in episodes),
                "steps": sum(lengths),
                "shortest": min(lengths),
                "median": statistics.median(lengths),
                "longest": max(lengths),
                "replays": all(gravities[found.path] == GRAVITY for found in holders),
            }
    files = [
        {
            "path": str(found.path),
            "format": found.format,
            "episodes": len(found.episodes),
            "gravity": gravities[found.path],
        }
        for found in recordings
    ]
    return {"goals": goals, "files": files}
