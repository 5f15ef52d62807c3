"""The teacher's demonstrations as recordings, in the stock kitchen."""

from collections.abc import Sequence

import numpy as np

from buffers import Episode
from buffers.checks import DataError
from buffers.minari import Trajectory
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.data.cutting import as_attempt, cut_by_goal
from meta_agent.rollout.collector import TeacherCollector
from meta_agent.rollout.episodes import EpisodeState, draw_commanded
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import GoalSet


def generate(
    goal_set: GoalSet, goals: Sequence[str], episodes: int, seed: int, gravity: float
) -> list[Episode]:
    """So many successes of each goal, played in random chains so that hand-overs are among them.

    A stock goal's episode ends at its threshold, and a precise goal's at the hand-over.
    """
    settings = {"goals": goals, "seed": seed, "episodes": episodes, "gravity": gravity}
    config = configure(settings | {"physics": "stock", "carry_action": False})
    goal_set, rng = goal_set.needed_for(goals), np.random.default_rng(seed)
    teacher = TeacherCollector(config, goal_set, find_grasps(goal_set, goals, {}, gravity))
    found: dict[str, list[Episode]] = {goal: [] for goal in goal_set}

    def short() -> list[str]:
        return [goal for goal in goals if len(found[goal]) < episodes]

    precise = goal_set.any_precise(goals)
    for _ in range(episodes * (10 * len(goals) if precise else 5)):
        if not short():
            break
        if precise:
            start = draw_commanded(config, goal_set, short(), rng)
        else:
            start = EpisodeState(Chain(rng.permutation(goals).tolist(), carry_action=False))
        while start.chain.goals and short():
            attempt = teacher.attempt(start, rng)
            if attempt is None or not attempt.episode.success:
                break
            shown, start, goal = attempt.episode, attempt.onward, goal_set[attempt.episode.goal]
            whole = Trajectory(shown.observations, shown.actions)
            found[goal.name] += (
                [as_attempt(whole, goal)] if goal.precise else cut_by_goal(whole, GoalSet([goal]))
            )
    if short():
        raise DataError(f"the teacher keeps failing at the {', '.join(short())} at this gravity")
    return [episode for goal in goals for episode in found[goal][:episodes]]
