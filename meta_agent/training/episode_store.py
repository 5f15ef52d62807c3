"""A run's raw experience, from which its buffers can be built again. A save appends what is new."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from buffers.episode import Episode, pack, unpack
from checkpoints.store import CheckpointStore


class EpisodeStore:
    """Episodes in order of arrival: the older ones in chunks on disk, the newest in memory."""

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
