"""Trying a grasp out: the teacher plays one goal in the fast kitchen, with its usual noise."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meta_agent.teacher.candidates import misfit
from meta_agent.teacher.scripted import Teacher
from wrappers.arrangements import Arrangement, arranged
from wrappers.fast import FastKitchen
from wrappers.goals import Goal
from wrappers.grasp import Grasp
from wrappers.leaving import SQUARE, has_left
from wrappers.scene import ACTION_SIZE
from wrappers.states import restore

TEACHER_STEPS = 130
"""The steps that the teacher has for a precise goal."""
_NOISE = 0.1
_FIRST_PATIENCE, _PATIENCE = 75, 20
"""A try has stalled if the part has not moved after the first number of steps, or then comes no
closer for the second."""
_MOVED, _CLOSER = 0.2, 0.02
"""The shares of the way that count as having moved, and as having come closer."""
_DISTURBED = 1.5
"""Another part is disturbed once it is this many times its tolerance from its place."""


@dataclass(frozen=True)
class Situation:
    """A goal, and the kitchen that it starts in."""

    goal: Goal
    starts: tuple[Arrangement, ...]
    """Each try has one of these."""
    gravity: float
    let_go: bool = False
    """Whether the teacher must also let go, and cope with a free body that starts turned."""


@dataclass(frozen=True)
class Try:
    """How one try went."""

    success: bool
    steps: int
    travel: float
    """The share of the way that the part came."""

    @property
    def score(self) -> float:
        """Success counts most, and then pace. A failure gets some credit for its travel."""
        return 1.5 - 0.5 * self.steps / TEACHER_STEPS if self.success else 0.5 * self.travel


def try_grasp(
    situation: Situation, grasp: Grasp, seed: int, watch: Callable[[np.ndarray], None] | None = None
) -> Try:
    """Plays until the goal is settled, another part is disturbed, or the teacher has stalled."""
    (teacher, kitchen), goal = _tools(situation.gravity), situation.goal
    rng = np.random.default_rng(seed)
    start = situation.starts[seed % len(situation.starts)]
    state = arranged(start, rng, turn=SQUARE * situation.let_go)
    others = [other for name, other in start.items() if name != goal.part.name]
    kitchen.reset(seed=seed)
    restore(kitchen, state)
    teacher.begin(goal, grasp, let_go=situation.let_go)
    observation, patience = state.observation, _FIRST_PATIENCE
    whole_way = closest = float(goal.distance(observation))
    for step in range(1, TEACHER_STEPS + 1):
        action = teacher.act(observation) + rng.normal(0.0, _NOISE, ACTION_SIZE)
        observation = kitchen.step(action)[0]["observation"]
        if watch:
            watch(observation)
        if not all(other.reached(observation, _DISTURBED) for other in others):
            break
        if has_left(goal, observation) if situation.let_go else goal.is_settled(observation):
            return Try(True, step, 1.0)
        if (distance := float(goal.distance(observation))) < closest - _CLOSER * whole_way:
            closest, moved = distance, distance <= (1 - _MOVED) * whole_way
            patience = _PATIENCE if moved else max(patience, _PATIENCE)
        if (patience := patience - (not goal.is_done(observation))) < 0:
            break
    return Try(False, step, 1 - closest / whole_way)


def measure_misfit(situation: Situation, grasp: Grasp) -> float:
    """`candidates.misfit` in this situation."""
    start = arranged(situation.starts[0], np.random.default_rng(0), loose=0.0).qpos
    return misfit(_tools(situation.gravity)[0], situation.goal, grasp, start)


@functools.lru_cache(maxsize=1)
def _tools(gravity: float) -> tuple[Teacher, FastKitchen]:
    return Teacher(gravity), FastKitchen(gravity)
