"""Testing a policy in the stock kitchen, from its observations alone."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol

import gymnasium as gym
import numpy as np

from meta_agent.config.values import SettingError
from meta_agent.evaluation.results import EpisodeResult, Evaluation
from wrappers.goals import GOALS, THRESHOLD, goal_names
from wrappers.states import Disturbed
from wrappers.stock import GRAVITY, MAX_STEPS, stock_kitchen

TEST_SEED = 10_000
"""Episode seeds from here up are for final figures; nothing in training uses them."""
VALIDATION_SEED = 9_000
"""Seeds from here choose the best checkpoint, and practice uses those below."""

Order = Literal["given", "random", "best"]
Observer = Callable[[int, np.ndarray, list[str]], None]
"""Is shown each step's number (0 after a reset) and observation, and the episode's goals."""


class Playable(Protocol):
    """What `evaluate` needs of a policy."""

    def reset(self, goals: list[str], order: Any = "given") -> None: ...

    def act(self, observation: np.ndarray) -> np.ndarray: ...


def evaluate(
    policy: Playable,
    goals: Iterable[str],
    *,
    order: Order = "given",
    episodes: int = 50,
    seed: int = TEST_SEED,
    subset: int | None = None,
    disturb: bool = False,
    max_steps: int = MAX_STEPS,
    gravity: float = GRAVITY,
    observer: Observer | None = None,
) -> Evaluation:
    """Plays all the goals in each episode, in `FrankaKitchen-v1`.

    Args:
        policy: Anything with `reset(goals, order=...)` and `act(observation)`.
        goals: Their names, or `all`.
        order: As `given`; `random`, shuffled for each episode; or the policy's `best`.
        episodes: How many; they have the seeds from `seed` up.
        subset: Play only this many of the goals in each episode.
        disturb: Move the start, and shove the arm once.
        max_steps, gravity: The result is labelled if these are not the stock values.
        observer: Called with (step, observation, goals) after each reset and step.
    """
    names = goal_names(goals)
    if order not in ("given", "random", "best"):
        raise SettingError(f"order must be given, random or best, not {order!r}")
    for name, value, low, high in (
        ("episodes", episodes, 1, 1_000_000),
        ("seed", seed, 0, 2**32),
        ("subset", len(names) if subset is None else subset, 1, len(names)),
        ("max-steps", max_steps, 1, 1_000_000),
        ("gravity", gravity, -30, 0),
    ):
        if not low <= value <= high:
            raise SettingError(f"--{name} must be from {low} to {high}, not {value}")
    env = kitchen(max_steps, gravity)
    env = Disturbed(env) if disturb else env
    trials = [
        play(
            env, policy, wanted[:subset], seed + episode, planned=order == "best", observer=observer
        )
        for episode, wanted in enumerate(draw_orders(names, order, episodes, seed))
    ]
    return Evaluation(names, trials, gravity=gravity, max_steps=max_steps, disturb=disturb)


def draw_orders(goals: Sequence[str], order: Order, episodes: int, seed: int) -> list[list[str]]:
    """The order in which each episode's goals are given to the policy."""
    rng = np.random.default_rng(seed)
    shuffled = order != "given"
    return [rng.permutation(goals).tolist() if shuffled else list(goals) for _ in range(episodes)]


@functools.lru_cache(maxsize=1)
def kitchen(max_steps: int, gravity: float) -> gym.Env:
    """A stock kitchen with every goal. It takes most of a second to load, so one is kept."""
    return stock_kitchen(GOALS, max_steps, gravity)


def play(
    env: gym.Env,
    policy: Playable,
    goals: list[str],
    seed: int | None,
    *,
    planned: bool = False,
    observer: Observer | None = None,
) -> EpisodeResult:
    """One episode, which ends once each goal has been reached at some time."""
    policy.reset(list(goals), order="best" if planned else "given")
    observed, _ = env.reset(seed=seed)
    qpos = env.get_wrapper_attr("data").qpos  # the true positions, which only the judging sees
    reached_at: dict[str, int] = {}
    satisfied: list[str] = []
    steps, truncated = 0, False
    while True:
        if observer:
            observer(steps, observed["observation"], goals)
        if len(reached_at) == len(goals) or truncated:
            break
        observed, _, _, truncated, _ = env.step(policy.act(observed["observation"]))
        steps += 1
        satisfied = [
            goal
            for goal in goals
            if np.linalg.norm(qpos[GOALS[goal].joints] - GOALS[goal].target) < THRESHOLD
        ]
        reached_at |= {goal: steps for goal in satisfied if goal not in reached_at}
    if planned:  # the order is then the policy's own
        stuck = getattr(policy, "active_goal", None)
        goals = sorted(goals, key=lambda goal: (reached_at.get(goal, np.inf), goal != stuck))
    return EpisodeResult(tuple(goals), reached_at, frozenset(satisfied), steps)
