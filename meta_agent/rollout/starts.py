"""The state in which a practice episode, or an attempt in it, starts."""

import dataclasses

import numpy as np

from meta_agent.config.settings import Config
from meta_agent.rollout.episodes import EpisodeState
from wrappers.arrangements import arranged, draw_start
from wrappers.goals import GOALS, GoalSet
from wrappers.states import KitchenState

_UNMOVED_STARTS = 0.25
_MOVES = {"arm": 0.12, "loose": 0.025}
"""A little more than a test moves them: in radians for each joint, and metres for a free body."""
_BURNERS = GOALS["bottom burner"], GOALS["top burner"]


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


def sometimes_overshot(
    config: Config, goal_set: GoalSet, episode: EpisodeState, rng: np.random.Generator
) -> EpisodeState:
    """The episode at a hand-over. For a stock burner goal, the knob may now be turned too far.

    In a test, another controller now and then knocks a knob past its tolerance. Practice alone
    seldom gets there, so the knob's controller would never learn to turn it back. A retry keeps
    the state that it was stored with.
    """
    goal, chance = goal_set[episode.chain.active], config.chains.overshoot
    if goal not in _BURNERS or episode.kitchen is None or episode.retry:
        return episode
    if not chance or rng.random() >= chance:  # at 0, the run's random numbers are left alone
        return episode
    assert goal.part.limits is not None
    qpos = episode.kitchen.qpos.copy()
    goal.part.put(qpos, (rng.uniform(goal.part.limits[0], goal.place[0] - goal.tolerance),))
    # It counts as the episode's one repair, since it is no usual start for the planner to go by.
    return dataclasses.replace(episode, kitchen=episode.kitchen.at(qpos), repairing=True)
