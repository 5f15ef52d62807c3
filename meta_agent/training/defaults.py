"""Which defaults a new run of precise goals starts from."""

from collections.abc import Sequence
from typing import Any

from meta_agent.config.presets import PRECISE_DEFAULTS, WALK_DEFAULTS
from meta_agent.config.settings import Config
from meta_agent.control.weights import PolicyWeights
from wrappers.goals import GoalSet


def precise_defaults(
    config: Config, goal_set: GoalSet, sources: Sequence[PolicyWeights]
) -> dict[str, Any]:
    """The defaults of a run with precise goals, whose controllers start from those in `sources`.

    Only the teacher shows how to let go. Inherited controllers go on as they were trained.
    """
    goals = [goal_set[name] for name in goal_set.names(config.goals)]
    precise = [goal.name for goal in goals if goal.precise]
    inherited = [
        name in source.letting_go
        for source in sources
        for name in precise
        if name in source.controllers
    ]
    taught = config.teaching.teacher and not config.teaching.demos
    several_parts = len(precise) == len(goals) and len({goal.part for goal in goals}) > 1
    defaults = WALK_DEFAULTS if taught and several_parts and all(inherited) else PRECISE_DEFAULTS
    return defaults | {"let_go": inherited[0]} if inherited else defaults
