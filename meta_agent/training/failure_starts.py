"""Stored starts: the hand-over states from which a goal was failed, kept to be tried again."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from meta_agent.control.chain import Chain
from meta_agent.training.jobs import EpisodeState
from wrappers.states import KitchenState

RETRIES = 4
"""Each failure earns this many more tries from its start, so effort follows the failure rate."""
GENERATIONS = 3
"""A failed retry earns tries too, but only this many times over: some starts are hopeless."""
_KEPT = 200


@dataclass
class _Setback:
    ticket: EpisodeState
    tries: int


class FailureStarts:
    """The latest failures of all goals."""

    def __init__(self) -> None:
        self._entries: list[_Setback] = []

    def add(self, start: EpisodeState) -> None:
        if start.retry < GENERATIONS:
            ticket = dataclasses.replace(start, retry=start.retry + 1)
            self._entries = [*self._entries[1 - _KEPT :], _Setback(ticket, 0)]

    def draw(self, goals: Collection[str], rng: np.random.Generator) -> EpisodeState | None:
        """A new episode that starts at a setback of one of these goals, if there is any."""
        places = [i for i, entry in enumerate(self._entries) if entry.ticket.chain.active in goals]
        if not places:
            return None
        place = places[rng.integers(len(places))]
        entry = self._entries[place]
        entry.tries += 1
        if entry.tries == RETRIES:
            del self._entries[place]
        # The first retry also plays the goals that the failure cut off.
        old = entry.ticket
        rest = old.chain.goals if entry.tries == 1 else old.chain.goals[:1]
        chain = dataclasses.replace(old.chain, goals=rest)
        return EpisodeState(chain, len(rest), old.state, old.previous, retry=old.retry)

    def to_checkpoint(self) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
        facts, rows = [], []
        for entry in self._entries:
            ticket, chain, state = entry.ticket, entry.ticket.chain, entry.ticket.state
            assert state is not None
            facts.append(
                {
                    "goals": chain.goals,
                    "previous": ticket.previous,
                    "carrying": chain.carrying,
                    "retry": ticket.retry,
                    "tries": entry.tries,
                }
            )
            action = np.zeros(9) if chain.last_action is None else chain.last_action
            rows.append((state.qpos, state.qvel, state.observation, action))
        columns = zip(_COLUMNS, zip(*rows, strict=True), strict=False)
        return facts, {name: np.array(column, np.float64) for name, column in columns}

    def restore(
        self, facts: list[dict[str, Any]], arrays: dict[str, np.ndarray], carry_action: bool
    ) -> None:
        for row, entry in enumerate(facts):
            qpos, qvel, observation, action = (arrays[name][row] for name in _COLUMNS)
            chain = Chain(entry["goals"], carry_action, action, entry["carrying"] and carry_action)
            state = KitchenState(qpos, qvel, observation)
            ticket = EpisodeState(
                chain, len(chain.goals), state, entry["previous"], retry=entry["retry"]
            )
            self._entries.append(_Setback(ticket, entry["tries"]))


_COLUMNS = ("qpos", "qvel", "observation", "action")
