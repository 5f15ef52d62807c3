"""Where the parts stand as an episode begins, and which commands can follow.

An arrangement says where each part is, by a goal that holds there.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import mujoco
import numpy as np

from wrappers.goals.goal import Goal, GoalError
from wrappers.goals.goal_set import GoalSet
from wrappers.scene import Kinematics, Part, Position, Scene, State
from wrappers.scene.geometry import contacts, turned
from wrappers.scene.layout import lay_out
from wrappers.scene.overlaps import overlap

Arrangement = dict[str, Goal]
Outcome = Callable[[Sequence[Goal], Arrangement], Arrangement | None]
"""Gives the arrangement after some goals, or None if they can't be done from that start."""
Option = TypeVar("Option")
_TRIES = 200
_GAP = 0.003
"""A free body starts at most so many metres above what it stands on."""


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


def nearest(options: Iterable[Goal], position: Position) -> Goal:
    return min(options, key=lambda one: math.dist(one.place, position))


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
    options = starting_places(goal_set, goals)

    def draw() -> Arrangement:
        drawn = {part: pick(among, rng) for part, among in options.items()}
        drawn |= {goal.part.name: pick(origins(goal_set, goal), rng) for goal in commands[::-1]}
        return at_rest(goal_set.scene) | drawn

    return draw_apart(goal_set.scene, draw)


def draw_apart(scene: Scene, draw: Callable[[], Arrangement]) -> Arrangement:
    """Draws arrangements until one has no `clash`."""
    for _ in range(_TRIES):
        if not (fault := clash(scene, arrangement := draw())):
            return arrangement
    raise GoalError(f"no episode can start{_with(arrangement)}: {fault}")


def clash(scene: Scene, arrangement: Arrangement) -> str | None:
    """Says what would be inside what, as when two bodies are at one place."""
    state = arranged(scene, scene.reset_state, arrangement)
    return overlap(scene, *_collided(scene, state), of_robot=False)


def draw_commands(
    goals: Iterable[Goal],
    start: Arrangement,
    count: int,
    rng: np.random.Generator,
    outcome: Outcome,
) -> list[Goal]:
    """Up to so many of these goals, each of which moves a random part from where it was left."""
    goals, now, commands = list(goals), dict(start), list[Goal]()
    while len(commands) < count:
        ends = {
            goal: outcome([goal], now) for goal in goals if goal.can_follow(now[goal.part.name])
        }
        if not (options := {goal: end for goal, end in ends.items() if end}):
            break
        part = pick(sorted({goal.part.name for goal in options}), rng)
        commands.append(pick([goal for goal in options if goal.part.name == part], rng))
        now = options[commands[-1]]
    return commands


def arranged(scene: Scene, reset: State, arrangement: Arrangement) -> State:
    """A simulator's `reset` state, with each part that is not to be at rest put in its place."""
    state, away = reset, [g for g in arrangement.values() if g.frame or g.place != g.part.rest]
    for goal in sorted(away, key=lambda goal: goal.frame is not None):  # a frame may move too
        goal.part.put(qpos := state.qpos.copy(), goal.place_in(state.observation))
        state = scene.posed(state, qpos)
    return state


def moved(
    scene: Scene,
    reset: State,
    arrangement: Arrangement,
    rng: np.random.Generator,
    arm: float = 0.1,
    shift: float = 0.02,
    turn: float = 0.0,
    vary: float = 1.0,
) -> State:
    """As `arranged`, in a new layout, with the arm a little moved, and with nothing overlapping or
    in mid-air.

    Each of the arm's joints moves by up to `arm` radians, and `vary` is a factor on the scene's own
    ranges. A free body that has no range moves by up to `shift` metres. Its heading is up to `turn`
    radians, if that is more than its range.
    """
    joints, bodies = scene.robot.arm.qpos, [p for p in scene.parts.values() if p.is_free_body]
    most = vary * np.ravel([variation.most for variation in scene.varied_bodies.values()])
    fault = None
    for _ in range(_TRIES):
        state = arranged(scene, scene.with_placement(reset, rng.uniform(-most, most)), arrangement)
        qpos = state.qpos.copy()
        turns = rng.uniform(-arm, arm, len(joints))
        qpos[joints] = np.clip(qpos[joints] + turns, *scene.robot.arm_range)
        for body in bodies:
            if body.variation:
                *move, heading = vary * rng.uniform(-body.variation.most, body.variation.most)
                qpos[body.joint.qpos[:3]] += move
                qpos[body.joint.qpos[3:]] = turned(qpos[body.joint.qpos[3:]], heading)
            else:
                qpos[body.joint.qpos[:2]] += rng.uniform(-shift, shift, 2)
            if turn > (body.variation.turn if body.variation else 0.0):
                body.turn(qpos, rng.uniform(-turn, turn))
        state = scene.posed(state, qpos)
        fault = overlap_in(scene, state) or _out_of_place(arrangement, state)
        if not (fault := fault or _in_mid_air(scene, state)):
            return state
    layouts = " in any layout of [vary]" if scene.vary else ""
    raise GoalError(f"no episode can start{_with(arrangement)}{layouts}: {fault}")


def _with(arrangement: Arrangement) -> str:
    away = [goal.name for goal in arrangement.values() if goal.place != goal.part.rest]
    return f" with {' and '.join(away)}" if away else ""


def overlap_in(scene: Scene, state: State) -> str | None:
    """Says what the robot touches in this state, or what is inside what."""
    return overlap(scene, *_collided(scene, state))


def is_touched(scene: Scene, state: State, part: Part) -> bool:
    """Whether the robot touches this part."""
    model, data = _collided(scene, state)
    shapes, body = contacts(data).shapes, model.dof_bodyid[part.joint.qvel[0]]
    on_part = model.body_weldid[model.geom_bodyid[shapes]] == body
    return bool((on_part.any(axis=1) & scene.robot.owns(model)[shapes].any(axis=1)).any())


def _collided(scene: Scene, state: State) -> tuple[mujoco.MjModel, mujoco.MjData]:
    kinematics = _kinematics(scene)
    model, data = kinematics.model, kinematics.data
    lay_out(model, state.layout)
    data.qpos[:] = state.qpos
    mujoco.mj_fwdPosition(model, data)
    return model, data


def _out_of_place(arrangement: Arrangement, state: State) -> str | None:
    varied = (goal for goal in arrangement.values() if goal.spot)
    astray = [goal.part.name for goal in varied if not goal.reached(state.observation)]
    return f"{astray[0]} is moved out of its place" if astray else None


def _in_mid_air(scene: Scene, state: State) -> str | None:
    """Says which free body would touch nothing, even if it were lowered a little."""
    for part in (part for part in scene.parts.values() if part.is_free_body and scene.vary):
        qpos = state.qpos.copy()
        qpos[part.joint.qpos[2]] -= _GAP
        model, data = _collided(scene, scene.posed(state, qpos))
        own = model.body_rootid[model.geom_bodyid] == model.dof_bodyid[part.joint.qvel[0]]
        if scene.gravity and not (own[data.contact.geom] & (data.contact.geom >= 0)).any():
            return f"{part.name} is left in mid-air, since it does not move with what it stands on"
    return None


def pick(options: Sequence[Option], rng: np.random.Generator) -> Option:
    return options[int(rng.integers(len(options)))]


def _starts(goal_set: GoalSet, goal: Goal) -> list[Goal]:
    return [at(goal.part, start) for start in goal.starts] or places(goal_set, goal.part)


_kinematics = functools.lru_cache(maxsize=4)(Kinematics)
