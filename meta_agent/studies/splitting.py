"""Setting episodes aside for evaluation."""

from collections.abc import Sequence

import numpy as np

from buffers import Episode
from meta_agent.data.formats.checks import DataError

FEWEST = 5
"""The episodes that it takes to set one in five aside."""


def require_enough(episodes: Sequence[Episode], purpose: str) -> None:
    """Refuses one goal's episodes if they can't be split with a success in each part."""
    goal, successes = episodes[0].goal, sum(episode.success for episode in episodes)
    if not successes:
        raise DataError(f"no episode of the {goal} is a success, and {purpose} needs some")
    if len(episodes) < FEWEST or successes < 2:
        raise DataError(
            f"too few episodes of the {goal}: {purpose} needs at least {FEWEST}, 2 of them "
            f"successes, and has {len(episodes)}, with {successes}; record more"
        )


def hold_out(episodes: Sequence[Episode], seed: int, purpose: str) -> np.ndarray:
    """Marks a fifth of one goal's episodes. Both parts get their share of the successes."""
    require_enough(episodes, purpose)
    success = np.array([episode.success for episode in episodes])
    rng, held = np.random.default_rng(seed), np.zeros(len(episodes), bool)
    successes = max(1, round(success.sum() / FEWEST))
    failures = max(0, round(len(episodes) / FEWEST) - successes)
    for members, count in ((success, successes), (~success, failures)):
        held[rng.permutation(np.flatnonzero(members))[:count]] = True
    return held
