"""Stored starts: the hand-over states from which a goal was failed, kept to be tried again."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from meta_agent.rollout.episodes import EpisodeState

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
        places = [i for i, entry in enumerate(self.entries) if entry.start.chain.active in goals]
        if not places:
            return None
        place = places[rng.integers(len(places))]
        entry = self.entries[place]
        entry.tries += 1
        if entry.tries == RETRIES:
            del self.entries[place]
        # The first retry also plays the goals that the failure cut off.
        old = entry.start
        rest = old.chain.goals if entry.tries == 1 else old.chain.goals[:1]
        chain = dataclasses.replace(old.chain, goals=rest)
        return EpisodeState(chain, len(rest), old.kitchen, old.previous, retry=old.retry)
