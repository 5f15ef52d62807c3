"""Testing a policy from several kinds of start."""

import itertools
from collections.abc import Sequence

import numpy as np

from checkpoints.run import PRETRAINED
from meta_agent.config.settings import TEST_SEED
from meta_agent.control.policy import Policy, load_policy
from meta_agent.evaluation.playing import Playable
from meta_agent.evaluation.protocol import choose_test, draw_orders, evaluate
from meta_agent.evaluation.results import Evaluation, Played
from meta_agent.evaluation.stock import StockTest
from meta_agent.rollout.loop import play
from wrappers.goals import GoalSet
from wrappers.kitchen.stock import MAX_STEPS
from wrappers.physics import own_physics
from wrappers.scene import State
from wrappers.simulators import Simulator

TURNS = {"reset": 0.0, "left": 0.3, "right": -0.3}
"""The turn of the arm's base joint at each start, in radians; 0.3 moves the gripper 13 cm."""
STARTS = (*TURNS, "handover")


def evaluate_starts(
    policy: Playable, goal_set: GoalSet, names: Sequence[str], episodes: int, first: int = TEST_SEED
) -> dict[str, Evaluation]:
    """So many episodes from each kind of start, with the goals in random orders. Their seeds are
    those from `first` up.

    A hand-over start is where the pretrained robot leaves off after one goal, each of the seven
    in turn. The policy then plays its goals, less that one. The test of commands has one kind of
    start, in which the parts are arranged at random and the arm is moved.
    """
    goals, scene = [goal_set[name] for name in names], goal_set.scene.with_gravity(None)
    if not isinstance(test := choose_test(goal_set, goals, "random"), StockTest):
        return {"arranged": evaluate(policy, goals, order="random", episodes=episodes, seed=first)}
    trials: dict[str, list[Played]] = {start: [] for start in STARTS}
    helper = load_policy(PRETRAINED)
    before = itertools.cycle(goal for goal in helper.goals if [goal] != list(names))
    with own_physics(scene) as simulator:
        for seed, order in enumerate(draw_orders(names, "random", episodes, first), first):
            starts = {start: _turned(simulator, seed, turn) for start, turn in TURNS.items()}
            done = next(before)
            starts["handover"] = _after(simulator, helper, done, seed + TEST_SEED)
            for start, state in starts.items():
                left = [goal_set[name] for name in order if (start, name) != ("handover", done)]
                played = test.play(simulator, policy, left, seed, MAX_STEPS, None, state)
                trials[start].append(played)
    return {start: Evaluation(tuple(names), played, scene) for start, played in trials.items()}


def _turned(simulator: Simulator, seed: int, turn: float) -> State:
    simulator.reset(seed)
    state, scene = simulator.get_state(), simulator.scene
    qpos = state.qpos.copy()
    qpos[scene.robot.arm.qpos[0]] += turn
    return scene.posed(state, qpos)


def _after(simulator: Simulator, helper: Policy, goal: str, seed: int) -> State:
    """Where the helper leaves off after this goal."""
    helper.reset([goal])
    states, first = [], simulator.reset(seed)

    def act(observation: np.ndarray) -> np.ndarray:
        states.append(simulator.get_state())
        return helper.act(observation)

    play(simulator, first, act, lambda *_: helper.done or len(states) == MAX_STEPS)
    return states[-1]
