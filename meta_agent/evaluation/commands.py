"""The test of precise goals: commands in turn, from a random arrangement and a moved arm.

A command is done once its part is within tolerance and still, while every other part stands within
twice its tolerance of where it started or was last sent.
"""

from collections.abc import Callable, Sequence

import gymnasium as gym
import numpy as np

from meta_agent.evaluation.results import CommandsResult
from wrappers.arrangements import Arrangement, arranged, draw_commands, draw_start, pick
from wrappers.goals import SLACK, Goal, GoalError, GoalSet
from wrappers.states import restore, true_observation

COMMAND_STEPS = 200
STEPS_A_PART = 80
"""With all the goals asked for at once, the episode has so many steps for each."""
_RANDOM_COMMANDS = 5


def draw_episode(
    goal_set: GoalSet, goals: Sequence[Goal], order: str, rng: np.random.Generator
) -> tuple[Arrangement, list[Goal]]:
    """A start, and commands of which none holds as its turn begins.

    They are the goals as `given`; up to five `random` ones; or for `best`, the last on each part.
    """
    if order == "random":
        first = pick(goals, rng)
        start = draw_start(goal_set, goals, [first], rng)
        count = min(len(goals), _RANDOM_COMMANDS - 1)
        return start, [first, *draw_commands(goals, start | {first.part.name: first}, count, rng)]
    commands = list({goal.part: goal for goal in goals}.values() if order == "best" else goals)
    last: Arrangement = {}
    for goal in commands:
        if (before := last.get(goal.part.name)) and not goal.is_apart_from(before):
            raise GoalError(
                f"{goal.name} could hold already after {before.name}, and would count without "
                "being done; put another goal on that part between them"
            )
        last[goal.part.name] = goal
    return draw_start(goal_set, goals, commands, rng), commands


def play_commands(
    env: gym.Env,
    act: Callable[[int, np.ndarray], np.ndarray],
    start: Arrangement,
    stages: Sequence[Sequence[Goal]],
    limit: int,
    rng: np.random.Generator,
) -> tuple[CommandsResult, np.ndarray]:
    """Plays until a stage, whose goals must be done at once, takes more than `limit` steps.

    `env` has been reset. `act` takes the step's number and its observation. The last observation
    is returned with the result.
    """
    state = arranged(start, rng)
    restore(env, state)
    observation, expected, steps, done = state.observation, dict(start), 0, list[int]()
    for stage in stages:
        expected |= {goal.part.name: goal for goal in stage}
        for taken in range(1, limit + 1):
            observation = env.step(act(steps, observation))[0]["observation"]
            steps, truth = steps + 1, true_observation(env)
            if all(goal.is_done(truth) for goal in stage) and all(
                goal.reached(truth, SLACK) for goal in expected.values()
            ):
                done += [round(taken / len(stage))] * len(stage)
                break
        else:
            break
    names = tuple(goal.name for stage in stages for goal in stage)
    return CommandsResult(names, tuple(done), steps), observation
