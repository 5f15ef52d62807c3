"""Where the parts stand as an episode begins, and which commands can follow.

An arrangement says where each part is, by a goal that holds there.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import TypeVar

import mujoco
import numpy as np

from wrappers.goals.goal import Goal, GoalError
from wrappers.goals.goal_set import GoalSet
from wrappers.scene import Kinematics, Part, Position, Scene, State
from wrappers.scene.state import lay_out

Arrangement = dict[str, Goal]
Option = TypeVar("Option")
_TRIES = 100


def at(part: Part, position: Position) -> Goal:
    """The goal of leaving a part at this position."""
    where = "rest" if position == part.rest else ", ".join(f"{value:g}" for value in position)
    return Goal.usual(f"{part.name} at {where}", part, position)


def at_rest(scene: Scene) -> Arrangement:
    return {name: at(part, part.rest) for name, part in scene.parts.items()}


def as_they_stand(scene: Scene, state: State) -> Arrangement:
    seen = scene.observe(state.qpos)
    return {name: at(one, tuple(seen[one.observed].tolist())) for name, one in scene.parts.items()}


def places(goal_set: GoalSet, part: Part) -> list[Goal]:
    """This part's rest, and the distinct places between which its goals can move it."""
    found = [at(part, part.rest)]
    for goal in goal_set.values():
        if goal.part == part and not goal.starts and all(map(goal.is_apart_from, found)):
            found.append(goal)
    return found


def origins(goal_set: GoalSet, goal: Goal) -> list[Goal]:
    """The places from which this goal has something to do."""
    return list(filter(goal.is_apart_from, _starts(goal_set, goal)))


def starting_places(goal_set: GoalSet, goals: Iterable[Goal]) -> dict[str, list[Goal]]:
    """For each part of these goals, where it may be as one of their episodes begins."""
    found: dict[str, dict[Goal, None]] = {}
    for goal in goals:
        found.setdefault(goal.part.name, {}).update(dict.fromkeys(_starts(goal_set, goal)))
    return {part: list(options) for part, options in found.items()}


def draw_start(
    goal_set: GoalSet, goals: Iterable[Goal], commands: Sequence[Goal], rng: np.random.Generator
) -> Arrangement:
    """An arrangement with the parts of these goals at random places, and the others at rest.

    A part that `commands` will move is put where the first command on it does not hold.
    """
    drawn = {part: pick(options, rng) for part, options in starting_places(goal_set, goals).items()}
    drawn |= {goal.part.name: pick(origins(goal_set, goal), rng) for goal in commands[::-1]}
    return at_rest(goal_set.scene) | drawn


def draw_commands(
    goals: Iterable[Goal], start: Arrangement, count: int, rng: np.random.Generator
) -> list[Goal]:
    """Up to so many of these goals, each of which moves a random part from where it was left."""
    goals, now, commands = list(goals), dict(start), list[Goal]()
    while len(commands) < count:
        if not (options := [goal for goal in goals if goal.can_follow(now[goal.part.name])]):
            break
        part = pick(sorted({goal.part.name for goal in options}), rng)
        now[part] = pick([goal for goal in options if goal.part.name == part], rng)
        commands.append(now[part])
    return commands


def arranged(scene: Scene, reset: State, arrangement: Arrangement) -> State:
    """A simulator's `reset` state, with each part that is not to be at rest put in its place."""
    qpos = reset.qpos.copy()
    for goal in arrangement.values():
        if goal.place != goal.part.rest:
            goal.part.put(qpos, goal.place)
    return scene.posed(reset, qpos)


def moved(
    scene: Scene,
    state: State,
    rng: np.random.Generator,
    arm: float = 0.1,
    shift: float = 0.02,
    turn: float = 0.0,
) -> State:
    """The state, a little moved, and with the robot touching nothing.

    Each of the arm's joints moves by up to `arm` radians. Each free body moves by up to `shift`
    metres, and with a `turn` it is stood at a heading of up to so many radians.
    """
    joints, bodies = scene.robot.arm.qpos, [p for p in scene.parts.values() if p.is_free_body]
    for _ in range(_TRIES):
        qpos = state.qpos.copy()
        turns = rng.uniform(-arm, arm, len(joints))
        qpos[joints] = np.clip(qpos[joints] + turns, *scene.robot.arm_range)
        for body in bodies:
            qpos[body.joint.qpos[:2]] += rng.uniform(-shift, shift, 2)
            if turn:
                body.turn(qpos, rng.uniform(-turn, turn))
        if not touches(scene, candidate := scene.posed(state, qpos)):
            return candidate
    rests = at_rest(scene).items()
    away = ", ".join(name for name, rest in rests if not rest.reached(state.observation))
    raise GoalError(
        f"no episode can start with {away or 'nothing'} moved: the arm would be inside something"
    )


def touches(scene: Scene, state: State) -> bool:
    """Whether the robot is in contact with anything else."""
    kinematics = _kinematics(scene)
    model, data = kinematics.model, kinematics.data
    lay_out(model, state.layout)
    data.qpos[:] = state.qpos
    mujoco.mj_fwdPosition(model, data)
    on_robot = np.isin(model.geom_bodyid[data.contact.geom], list(scene.robot.bodies))
    return bool((on_robot.sum(axis=1) == 1).any())


def pick(options: Sequence[Option], rng: np.random.Generator) -> Option:
    return options[int(rng.integers(len(options)))]


def _starts(goal_set: GoalSet, goal: Goal) -> list[Goal]:
    return [at(goal.part, start) for start in goal.starts] or places(goal_set, goal.part)


_kinematics = functools.lru_cache(maxsize=4)(Kinematics)
