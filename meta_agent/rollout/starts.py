"""The state in which a practice episode starts."""

import numpy as np

from meta_agent.config.settings import Config
from meta_agent.rollout.episodes import EpisodeState
from wrappers.arrangements import arranged, draw_start
from wrappers.goals import GoalSet
from wrappers.states import KitchenState

_UNMOVED_STARTS = 0.25
_MOVES = {"arm": 0.12, "loose": 0.025}
"""A little more than a test moves them: in radians for each joint, and metres for a free body."""


def first_state(
    config: Config,
    goal_set: GoalSet,
    episode: EpisodeState,
    reset: KitchenState,
    rng: np.random.Generator,
) -> KitchenState:
    """The kitchen's own `reset` state, usually with the arm and the kettle moved.

    With precise goals they are always moved, and the parts stand in a random arrangement.
    """
    if goal_set.any_precise(config.goals):
        goals, active = map(goal_set.find, config.goals), goal_set[episode.chain.active]
        arrangement = episode.arrangement or draw_start(goal_set, goals, [active], rng)
        return arranged(arrangement, rng, **_MOVES)
    if not config.chains.disturb or rng.random() < _UNMOVED_STARTS:
        return reset
    return reset.moved(rng, **_MOVES)
