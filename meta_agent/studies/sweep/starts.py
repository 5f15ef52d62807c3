"""Testing a policy in the stock kitchen from several kinds of start, the same for every policy."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import gymnasium as gym
import numpy as np

from checkpoints.run import PRETRAINED
from meta_agent.control.policy import Policy, load_policy
from meta_agent.evaluation.protocol import TEST_SEED, Playable, draw_orders, evaluate, play
from meta_agent.evaluation.results import Evaluation
from wrappers.goals import Goal
from wrappers.scene import SCENE
from wrappers.states import KitchenState, StartingFrom, capture
from wrappers.stock import MAX_STEPS, borrowed_kitchen

TURNS = {"reset": 0.0, "left": 0.3, "right": -0.3}
"""The turn of the arm's base joint at each start, in radians; 0.3 moves the gripper 13 cm."""
STARTS = (*TURNS, "handover")


def evaluate_starts(
    policy: Playable, goals: Sequence[Goal], episodes: int
) -> dict[str, Evaluation]:
    """So many episodes from each kind of start, with the goals in random orders.

    A hand-over start is where the pretrained robot leaves off after one goal, each of the seven
    in turn. The policy then plays its goals, less that one. Precise goals have one kind of start,
    which is that of all their tests: the parts are arranged at random, and the arm is moved.
    """
    if any(goal.precise for goal in goals):
        return {"arranged": evaluate(policy, goals, order="random", episodes=episodes)}
    by_name, trials = {goal.name: goal for goal in goals}, {}
    orders = draw_orders(list(by_name), "random", episodes, TEST_SEED)
    seeded = [
        (seed, [by_name[name] for name in order]) for seed, order in enumerate(orders, TEST_SEED)
    ]
    with borrowed_kitchen() as env:
        for name, turn in TURNS.items():
            start = StartingFrom(env, functools.partial(_turned, turn)) if turn else env
            trials[name] = [play(start, policy, order, seed) for seed, order in seeded]
        trials["handover"] = [
            play(start, policy, [goal for goal in order if goal.name != done], seed)
            for (seed, order), (done, start) in zip(
                seeded, _handovers(env, list(by_name)), strict=False
            )
        ]
    return {name: Evaluation(tuple(by_name), played) for name, played in trials.items()}


def _turned(turn: float, state: KitchenState) -> KitchenState:
    state.qpos[SCENE.arm.start] += turn
    state.observation[SCENE.arm.start] += turn
    return state


def _handovers(env: gym.Env, goals: list[str]) -> Iterator[tuple[str, gym.Env]]:
    helper = load_policy(PRETRAINED)
    before = [goal for goal in helper.goals if [goal] != goals]
    for seed, goal in enumerate(itertools.cycle(before), 2 * TEST_SEED):
        yield goal, _after(env, helper, goal, seed)


def _after(env: gym.Env, helper: Policy, goal: str, seed: int) -> gym.Env:
    """The kitchen, starting where the helper leaves off after this goal."""
    helper.reset([goal])
    observation: np.ndarray = env.reset(seed=seed)[0]["observation"]
    for _ in range(MAX_STEPS):
        action = helper.act(observation)
        if helper.active_goal is None:
            break
        observation = env.step(action)[0]["observation"]
    state = capture(env, observation)
    return StartingFrom(env, lambda _: state)
