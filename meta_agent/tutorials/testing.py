"""The tutorials' test: one episode in which each goal has its turn, and a step limit of its own."""

import contextlib
import operator
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from meta_agent.control.policy import Policy
from meta_agent.evaluation.protocol import choose_test
from meta_agent.rollout.loop import play
from meta_agent.rollout.user_env import UserEnv, wrappers_of
from wrappers.goals.reward import Reward
from wrappers.goals.starts import draw_start
from wrappers.simulators import true_observation


class GoalsReached(list[str]):
    """A list of goals that adds to a number as its length, for `total += meta.test()`."""

    __array_ufunc__ = None  # so that numpy's numbers leave the sum to this class

    def __add__(self, other: Any) -> Any:
        return operator.add(len(self), other) if np.isscalar(other) else super().__add__(other)

    def __radd__(self, other: Any) -> Any:
        return self + other if np.isscalar(other) else NotImplemented


def play_in_turn(
    env: UserEnv, policy: Policy, goals: Sequence[str], seed: int, steps_a_goal: int
) -> tuple[GoalsReached, int]:
    """The goals that are satisfied at the episode's end, and its length.

    A goal that runs out of steps is given up, and the next one has its turn. A goal that was done,
    and then replaced by a later one on its part, counts too.
    """
    goal_set, chain = policy.goal_set, [policy.goal_set[name] for name in goals]
    # Goals may repeat, so `waiting` and `done` hold their positions in the chain.
    waiting, done, steps, turn_began = list(range(len(chain))), set[int](), 0, 0

    parts = Counter(goal.part for goal in chain)

    def judge(_: np.ndarray, truncated: bool) -> tuple[float, bool, bool]:
        nonlocal waiting, steps, turn_began
        steps, truth = steps + 1, true_observation(env)
        # A goal that has its part to itself counts whenever it is done, and others only in turn.
        due = [n for n, goal in enumerate(chain) if n == waiting[0] or parts[goal.part] == 1]
        done.update(n for n in due if chain[n].is_done(truth))
        left = [n for n in waiting if n not in done]
        success = left != waiting
        if steps - turn_began >= steps_a_goal and not success and (left := left[1:]):
            policy.reset([chain[n] for n in left])
        if left != waiting:
            waiting, turn_began = left, steps
        terminated = success and not left
        truncated = not terminated and (truncated or not left)
        return Reward().of_step(success=success), terminated, truncated

    def act(observation: np.ndarray) -> np.ndarray:
        policy.features.kinematics = env.wrapper.features.kinematics
        action = policy.act(observation)
        env.begin(goal_set[policy.active_goal or goals[-1]], judge)
        return action

    policy.reset(goals)
    env.begin(chain[0], judge)
    env.reset(seed)
    rng, test = np.random.default_rng(seed), choose_test(goal_set, chain, "given")
    start = draw_start(goal_set, chain, chain, rng)
    env.set_state(state := test.first_state(env.get_state(), start, rng))
    with _without_time_limits(env.env) as limits:
        steps_a_goal = min([steps_a_goal, *limits])
        play(env, state.observation, act, lambda *_: env.over)
    truth, last = true_observation(env), {goal.part: n for n, goal in enumerate(chain)}
    reached = (
        goal.name
        for n, goal in enumerate(chain)
        if n in done and (n != last[goal.part] or goal.reached(truth, goal.slack))
    )
    return GoalsReached(reached), steps


@contextlib.contextmanager
def _without_time_limits(env: gym.Env) -> Iterator[list[int]]:
    """Lifts each `TimeLimit`, and gives their limits: the tutorials mean them for each goal."""
    found = [layer for layer in wrappers_of(env) if isinstance(layer, gym.wrappers.TimeLimit)]
    limits = [layer._max_episode_steps for layer in found]
    for layer in found:
        layer._max_episode_steps = sys.maxsize
    try:
        yield limits
    finally:
        for layer, limit in zip(found, limits, strict=True):
            layer._max_episode_steps = limit
