"""The test of precise goals: commands in turn, from a random arrangement and a moved arm.

A command is done once its part is within tolerance and still, while every other part stands within
twice its tolerance of where it started or was last sent.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import gymnasium as gym
import numpy as np

from meta_agent.evaluation.results import CommandsResult
from wrappers.arrangements import Arrangement, arranged, draw_commands, draw_start, pick
from wrappers.goals import SLACK, Goal, GoalError, GoalSet
from wrappers.states import restore, true_observation
from wrappers.stock import MAX_STEPS

COMMAND_STEPS = 200
STEPS_A_PART = 80
"""With all the goals asked for at once, the episode has so many steps for each."""
_RANDOM_COMMANDS = 5

Kind = Literal["given", "random", "best", "commands", "arrange"]
"""What a test asks for: its goals in some order, random commands, or a random arrangement."""
AT_ONCE = ("best", "arrange")
"""The kinds in which the policy chooses the order."""


def usual_steps(goal_set: GoalSet, names: Sequence[str], kind: str, subset: int | None) -> int:
    """A test's step limit. It is for each command if precise goals are given in turn, and
    otherwise for the episode."""
    if not goal_set.any_precise(names):
        return MAX_STEPS
    parts = len({goal_set[name].part for name in names})
    return STEPS_A_PART * (subset or parts) if kind in AT_ONCE else COMMAND_STEPS


def doable_in_turn(goals: Iterable[Goal]) -> list[Goal]:
    """These goals, without any that could hold already after the one before it on its part."""
    kept, last = [], Arrangement()
    for goal in goals:
        if goal.part.name not in last or goal.is_apart_from(last[goal.part.name]):
            kept.append(goal)
            last[goal.part.name] = goal
    return kept


def draw_episode(
    goal_set: GoalSet,
    goals: Sequence[Goal],
    kind: str,
    count: int | None,
    rng: np.random.Generator,
) -> tuple[Arrangement, list[Goal]]:
    """A start, and up to `count` commands.

    For `arrange` they are one goal for each part, which may hold already. Otherwise none holds as
    its turn begins: they are drawn for `commands` and `random`, or else are the first of the goals.
    """
    if kind == "arrange":
        parts = dict.fromkeys(goal.part for goal in goals)
        wanted = [pick([goal for goal in goals if goal.part == part], rng) for part in parts]
        return draw_start(goal_set, goals, [], rng), wanted
    if kind == "commands":
        start = draw_start(goal_set, goals, [], rng)
        if commands := draw_commands(goals, start, count or _RANDOM_COMMANDS, rng):
            return start, commands
    if kind in ("commands", "random"):  # this start is sure to leave something to do
        first = pick(goals, rng)
        start = draw_start(goal_set, goals, [first], rng)
        more = (count or min(len(goals) + 1, _RANDOM_COMMANDS)) - 1
        return start, [first, *draw_commands(goals, start | {first.part.name: first}, more, rng)]
    commands = list(goals[:count])
    if needless := Counter(commands) - Counter(doable_in_turn(commands)):
        raise GoalError(
            f"{next(iter(needless)).name} could hold already after the goal before it on its part, "
            "and would count without being done; put another goal on that part between them"
        )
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
    observation, expected, steps = state.observation, dict(start), 0
    turns: list[tuple[str, int | None]] = []
    cause = None
    for stage in stages:
        expected |= {goal.part.name: goal for goal in stage}
        taken, done, since = 0, False, dict[Goal, int]()
        while taken < limit and not done:
            observation = env.step(act(steps, observation))[0]["observation"]
            steps, taken, truth = steps + 1, taken + 1, true_observation(env)
            since = {goal: since.get(goal, taken) for goal in stage if goal.reached(truth)}
            done = stage_is_done(stage, expected, truth)
        turns += _turns(stage, since, taken if done else None)
        if not done:
            cause = _cause(stage, expected, truth)
            break
    names, counts = zip(*turns, strict=True)
    not_given = [goal.name for stage in stages for goal in stage][len(names) :]
    return CommandsResult((*names, *not_given), counts, steps, cause), observation


def stage_is_done(stage: Iterable[Goal], expected: Arrangement, truth: np.ndarray) -> bool:
    """Whether these goals are all done, while every part stands about where it is expected."""
    return all(goal.is_done(truth) for goal in stage) and all(
        goal.reached(truth, SLACK) for goal in expected.values()
    )


def _cause(stage: Sequence[Goal], expected: Arrangement, truth: np.ndarray) -> str:
    """Why a stage is not done. A moved part comes first, since a policy turns back to repair it."""
    others = {part: goal for part, goal in expected.items() if goal not in stage}
    if moved := [part for part, goal in others.items() if not goal.reached(truth, SLACK)]:
        return f"moved {', '.join(moved)}"
    return "not still" if all(goal.reached(truth) for goal in stage) else "not reached"


def _turns(
    stage: Sequence[Goal], since: dict[Goal, int], ended: int | None
) -> list[tuple[str, int | None]]:
    """A stage's goals in the order done, each with its steps, or with None if it failed.

    `since` has the step from which each goal has held, and `ended` the step at which the stage was
    done. If a stage failed although all its goals hold, the last of them counts as the failure.
    """
    held = sorted(since, key=since.__getitem__)
    ends = [since[goal] for goal in held]
    if len(held) == len(stage):
        ends[-1:] = [] if ended is None else [ended]
    names = [goal.name for goal in (*held, *(goal for goal in stage if goal not in since))]
    return list(itertools.zip_longest(names, np.diff([0, *ends]).tolist()))
