"""Trying a grasp out: the teacher plays one goal in the fast physics, with its usual noise."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meta_agent.rollout.loop import play
from meta_agent.teacher.candidates import misfit
from meta_agent.teacher.scripted import Teacher
from wrappers.goals import Goal, Grasp
from wrappers.goals.starts import Arrangement, arranged, moved
from wrappers.scene import Kinematics, Scene
from wrappers.simulators import MujocoSimulator

TEACHER_STEPS = 130
"""The steps that the teacher has for a goal."""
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
    """A goal, and where it starts. If it lets go, a free body starts turned."""

    scene: Scene
    goal: Goal
    starts: tuple[Arrangement, ...]
    """Each try has one of these."""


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
    """Plays until the part is left in place, another is disturbed, or the teacher has stalled."""
    scene, goal, rng = situation.scene, situation.goal, np.random.default_rng(seed)
    teacher, simulator, kinematics = _tools(scene)
    start = situation.starts[seed % len(situation.starts)]
    others = [other for name, other in start.items() if name != goal.part.name]
    reset = scene.state(simulator.reset(seed))
    state = moved(scene, arranged(scene, reset, start), rng, turn=goal.square if goal.clear else 0)
    simulator.set_state(state)
    teacher.begin(goal, grasp)
    whole_way = closest = float(goal.distance(state.observation))
    steps, patience, success = 0, _FIRST_PATIENCE, False

    def referee(observation: np.ndarray, _: bool) -> bool:
        nonlocal steps, patience, success, closest
        steps += 1
        if watch:
            watch(observation)
        if not all(other.reached(observation, _DISTURBED) for other in others):
            return True
        success = goal.has_left(observation, kinematics)
        if (distance := float(goal.distance(observation))) < closest - _CLOSER * whole_way:
            closest, has_moved = distance, distance <= (1 - _MOVED) * whole_way
            patience = _PATIENCE if has_moved else max(patience, _PATIENCE)
        if not goal.is_done(observation):
            patience -= 1
        return success or patience < 0 or steps == TEACHER_STEPS

    play(simulator, state.observation, lambda seen: rng.normal(teacher.act(seen), _NOISE), referee)
    return Try(success, steps, 1.0 if success else 1 - closest / whole_way)


def measure_misfit(situation: Situation, grasp: Grasp) -> float:
    """`candidates.misfit` in this situation."""
    scene = situation.scene
    start = arranged(scene, scene.reset_state, situation.starts[0])
    return misfit(_tools(scene)[0], situation.goal, grasp, start.qpos)


@functools.lru_cache(maxsize=1)
def _tools(scene: Scene) -> tuple[Teacher, MujocoSimulator, Kinematics]:
    return Teacher(scene), MujocoSimulator(scene, fast=True), Kinematics(scene)
