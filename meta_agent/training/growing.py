"""Adding goals to a run: which of the earlier controllers have something to learn from that."""

from collections.abc import Callable, Sequence

import numpy as np

from meta_agent.console import Say, tracked
from meta_agent.control.controllers import learned_controllers
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.state import TrainingState
from wrappers.goals import Goal, GoalError
from wrappers.goals.conditions import Conditions
from wrappers.goals.features import Features
from wrappers.goals.starts import clash, pick

_TRIES, _TOO_MANY_FAILURES = 16, 3
"""An earlier controller is trained again if it fails so many of so many tries."""


def rest_unaffected(state: TrainingState, added: Sequence[str], say: Say) -> None:
    """Lets those controllers rest that take over from the `added` goals as they are.

    One that hands over at the same home meets nothing new but the places in which the added goals
    leave their parts. It is tried with the parts there.
    """
    if not added:
        return
    state.end_rest()
    state.adapt_goals()
    goal_set, counts = state.practice_goals, state.progress.goals
    new = [goal_set[name] for name in added if not counts[name].updates]
    homes = {goal.home if goal.goes_home else None for goal in new}
    earlier = [
        goal
        for goal in (goal_set[name] for name in counts if name not in added)
        if counts[goal.name].updates and not counts[goal.name].recorded
        if goal.goes_home and homes == {goal.home}
    ]
    if not earlier:
        return
    copes = _trial(state, new)
    for goal in tracked(earlier, "trying the earlier controllers"):
        counts[goal.name].resting = copes(goal)
    if resting := [goal for goal in earlier if counts[goal.name].resting]:
        say(f"{len(resting)} of the earlier controllers need no training for the added goals.")


def order_refreshers(state: TrainingState, added: Sequence[str]) -> None:
    """Has the earlier controllers that don't rest imitate again, for their new hand-overs."""
    if any(map(state.is_taught, added)):
        old = [goal for goal, done in state.progress.goals.items() if done.imitation_updates]
        Curriculum(state).order_refreshers([goal for goal in old if goal not in added])


def _trial(state: TrainingState, new: Sequence[Goal]) -> Callable[[Goal], bool]:
    """Gives a test of whether a controller still does its goal after one of these."""
    config, goal_set = state.config, state.practice_goals
    collector, conditions = Collector(config, goal_set), Conditions(goal_set)
    features = Features(goal_set.scene, config.world.observation)
    controllers = learned_controllers(state.policy_weights(), features)
    rng = np.random.default_rng(config.seed)

    def fails(goal: Goal) -> bool:
        start = conditions.draw_start(map(goal_set.find, config.goals), goal, rng)
        before = pick(new, rng)
        if before.part != goal.part or goal.can_follow(before):
            start[before.part.name] = before
        if clash(goal_set.scene, start):  # no command is ever given there
            return False
        episode = EpisodeState((goal.name,), arrangement=start, at_home=True)
        try:
            attempt = collector.attempt(
                episode, controllers[goal.name], rng, config.chains.goal_steps
            )
        except GoalError:  # the arm has no room at its home
            return True
        return not (attempt and attempt.episode.success)

    return lambda goal: sum(fails(goal) for _ in range(_TRIES)) < _TOO_MANY_FAILURES
