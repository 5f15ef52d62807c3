"""The teacher's demonstrations as recordings: in the stock kitchen, ending at its threshold."""

from collections.abc import Sequence

import numpy as np

from buffers import Episode
from buffers.checks import DataError
from buffers.minari import Trajectory
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.data.recordings import cut_by_goal
from meta_agent.rollout.collector import TeacherCollector
from meta_agent.rollout.episodes import EpisodeState
from wrappers.goals import GoalSet


def generate(
    goal_set: GoalSet, goals: Sequence[str], episodes: int, seed: int, gravity: float
) -> list[Episode]:
    """So many successes of each goal, played in random chains so that hand-overs are among them."""
    settings = {"goals": goals, "seed": seed, "episodes": episodes, "gravity": gravity}
    config = configure(settings | {"physics": "stock", "carry_action": False})
    teacher, rng = TeacherCollector(config, goal_set), np.random.default_rng(seed)
    found: dict[str, list[Episode]] = {goal: [] for goal in goals}
    for _ in range(5 * episodes):
        start = EpisodeState(Chain(rng.permutation(goals).tolist(), carry_action=False))
        while start.chain.goals and min(map(len, found.values())) < episodes:
            attempt = teacher.attempt(start, rng)
            if attempt is None or not attempt.episode.success:
                break
            shown, start = attempt.episode, attempt.onward
            found[shown.goal] += cut_by_goal(
                Trajectory(shown.observations, shown.actions), goal_set
            )
    if short := [goal for goal in goals if len(found[goal]) < episodes]:
        raise DataError(f"the teacher keeps failing at the {', '.join(short)} at this gravity")
    return [episode for goal in goals for episode in found[goal][:episodes]]
