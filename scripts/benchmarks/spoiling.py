"""Scripted demonstrations in the stock kitchen, of which a known three in ten are spoiled."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from buffers import Episode, Outcome
from meta_agent.config.values import resolve
from meta_agent.data.formats.minari import Trajectory
from meta_agent.data.generating import generate
from meta_agent.data.recordings import cut_by_task
from meta_agent.rollout.collector import Collector
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.teacher.scripted import Teacher
from wrappers import GOALS
from wrappers.kitchen.stock import GRAVITY

EPISODES, SPOILED = 40, 12
TUNED = ("noise", "delay", "miswired", "wandering")
"""The operator is at fault, and the robot does what is logged; but `miswired` is in the log."""
LOGGED = ("log-noise", "log-delay", "log-miswired", "log-wandering")
"""The robot did well, and the log of its actions is wrong."""
UNTUNED = ("sticking", "weak")
"""Kinds of damage that no setting of the curators was chosen on."""
_TRIES, _STEPS = 4, 150

Fault = Callable[[list[np.ndarray]], np.ndarray]
"""The action taken, from all that the teacher has asked for so far."""


def dataset(goal: str, seed: int, kinds: Sequence[str]) -> tuple[list[Episode], list[str]]:
    """Episodes, and for each its kind of damage or `clean`.

    A faulty attempt is repeated, up to four times, until it succeeds, so that the outcome seldom
    gives it away.
    """
    rng, episodes = np.random.default_rng(seed), generate(GOALS, [goal], EPISODES, seed, GRAVITY)
    labels = ["clean"] * EPISODES
    config = resolve({"goals": [goal], "physics": "stock"})
    collector, teacher = Collector(config, GOALS), Teacher(GOALS.scene)
    for number, place in enumerate(rng.permutation(EPISODES)[: SPOILED if kinds else 0]):
        kind = labels[place] = kinds[number % len(kinds)]
        if kind in ("miswired", *LOGGED):
            actions = np.clip(_mislogged(kind, episodes[place].actions, rng), -1.0, 1.0)
            episodes[place] = dataclasses.replace(episodes[place], actions=actions)
            continue
        for _ in range(_TRIES):
            episodes[place] = _attempt(collector, teacher, goal, _fault(kind, rng), rng)
            if episodes[place].success:
                break
    return episodes, labels


def _mislogged(kind: str, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`miswired` reverses any of the arm's axes, and `log-miswired` always the shoulder's."""
    if kind == "log-noise":
        return actions + rng.normal(0.0, 0.5, actions.shape)
    if kind == "log-delay":
        return actions[np.maximum(0, np.arange(len(actions)) - 4)]
    if kind == "log-wandering":
        return rng.normal(0.0, 0.2, actions.shape).cumsum(axis=0)
    axis = rng.integers(7) if kind == "miswired" else 1
    return np.where(np.arange(9) == axis, -actions, actions)


def _fault(kind: str, rng: np.random.Generator) -> Fault:
    lag, begins, lasts = (int(rng.integers(*span)) for span in ((2, 5), (5, 20), (15, 30)))
    drift = rng.normal(0.0, 0.4, (_STEPS, 9))[np.arange(_STEPS) // 5]
    faults: dict[str, Fault] = {
        "noise": lambda asked: asked[-1] + rng.normal(0.0, 0.4, 9),
        "delay": lambda asked: asked[max(0, len(asked) - 1 - lag)],
        "wandering": lambda asked: (
            drift[len(asked) - 1] if 0 <= len(asked) - begins < lasts else asked[-1]
        ),
        "sticking": lambda asked: asked[(len(asked) - 1) // (lag + 1) * (lag + 1)],
        "weak": lambda asked: 0.6 * asked[-1],
    }
    return faults[kind]


def _attempt(
    collector: Collector, teacher: Teacher, goal: str, fault: Fault, rng: np.random.Generator
) -> Episode:
    grasp = GOALS[goal].grasp
    assert grasp
    teacher.begin(GOALS[goal], grasp)
    asked: list[np.ndarray] = []

    def player(observation: np.ndarray) -> np.ndarray:
        asked.append(teacher.act(observation))
        return np.clip(fault(asked) + rng.normal(0.0, 0.1, 9), -1.0, 1.0)

    attempt = collector.attempt(EpisodeState((goal,)), player, rng, _STEPS)
    assert attempt, "the simulation blew up"
    played = attempt.episode
    cuts = cut_by_task(Trajectory(played.observations, played.actions), GOALS)
    failed = dataclasses.replace(played, outcome=Outcome.TIMEOUT)
    return next((cut for cut in cuts if cut.goal == goal), failed)
