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
    goals = [goal_set.find(name) for name in goal_set.names(config.goals)]
    taught = config.teaching.teacher and not config.teaching.demos
    walks = taught and len({goal.part for goal in goals}) > 1
    for source in reversed(sources):
        if inherited := {goal.name for goal in goals}.intersection(source.controllers):
            walks = inherited <= source.letting_go
    return WALK_DEFAULTS if walks and all(goal.precise for goal in goals) else PRECISE_DEFAULTS
