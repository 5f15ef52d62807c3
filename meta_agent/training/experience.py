"""What a run keeps of its play: its raw episodes, and the starts that it failed from."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from buffers.episode import Episode, pack, unpack
from checkpoints.store import CheckpointStore
from meta_agent.rollout.episodes import EpisodeState


class EpisodeStore:
    """Episodes in order of arrival: the older ones in chunks on disk, the newest in memory.

    Replay buffers can be built again from them. A save appends what is new.
    """

    def __init__(self) -> None:
        self.unsaved: list[Episode] = []
        self.chunks: list[dict[str, Any]] = []
        """Each chunk's name, whether it holds demonstrations, and its steps by goal."""

    def episodes(self, store: CheckpointStore) -> Iterator[list[Episode]]:
        """Gives every episode, a chunk at a time. `store` is where the chunks were written."""
        for chunk in self.chunks:
            arrays = store.read_chunk(chunk["name"])
            yield [episode for goal in arrays for episode in unpack(goal, arrays[goal])]
        yield list(self.unsaved)

    def flush(self, store: CheckpointStore, capacity: int) -> list[str]:
        """Writes the unsaved episodes. Returns the chunks that buffers of `capacity` still need."""
        written = []
        for demonstrations in (True, False):
            by_goal: dict[str, list[Episode]] = {}
            for episode in self.unsaved:
                if episode.demonstration == demonstrations:
                    by_goal.setdefault(episode.goal, []).append(episode)
            if by_goal:
                name = store.write_chunk({goal: pack(group) for goal, group in by_goal.items()})
                steps = {goal: sum(map(len, group)) for goal, group in by_goal.items()}
                written.append({"name": name, "demonstrations": demonstrations, "steps": steps})
        kept: list[dict[str, Any]] = []
        newer: Counter[str] = Counter()
        for chunk in reversed(self.chunks + written):
            if chunk["demonstrations"] or any(newer[goal] < capacity for goal in chunk["steps"]):
                kept.insert(0, chunk)
            if not chunk["demonstrations"]:
                newer.update(chunk["steps"])
        self.unsaved, self.chunks = [], kept
        return [chunk["name"] for chunk in kept]


RETRIES = 4
"""Each failure earns this many more tries from its start, so effort follows the failure rate."""
GENERATIONS = 3
"""A failed retry earns tries too, but only this many times over: some starts are hopeless."""
_KEPT = 200


@dataclass
class FailureStart:
    """A stored start, and how often it has been drawn."""

    start: EpisodeState
    tries: int = 0


@dataclass
class FailureStarts:
    """The starts of the latest failures, of all goals."""

    entries: list[FailureStart] = field(default_factory=list)

    def add(self, start: EpisodeState) -> None:
        if start.retry < GENERATIONS:
            entry = FailureStart(dataclasses.replace(start, retry=start.retry + 1))
            self.entries = [*self.entries[1 - _KEPT :], entry]

    def draw(self, goals: Collection[str], rng: np.random.Generator) -> EpisodeState | None:
        """A new episode from a stored start of one of these goals, if there is any."""
        places = [i for i, entry in enumerate(self.entries) if entry.start.active in goals]
        if not places:
            return None
        place = places[rng.integers(len(places))]
        entry = self.entries[place]
        entry.tries += 1
        if entry.tries == RETRIES:
            del self.entries[place]
        # The first retry also plays the goals that the failure cut off.
        old = entry.start
        goals = old.goals if entry.tries == 1 else old.goals[:1]
        return dataclasses.replace(old.anew(goals), retry=old.retry)
