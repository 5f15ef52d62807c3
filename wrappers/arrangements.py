"""Where the parts stand as an episode of precise goals begins, and which commands can follow.

An arrangement says where each part is, by a goal that holds there. A part starts at rest, or
wherever a known goal puts it.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import mujoco
import numpy as np

from wrappers.features import scratch
from wrappers.goal_files import at_rest
from wrappers.goals import Goal, GoalError, GoalSet
from wrappers.leaving import set_heading
from wrappers.parts import PARTS, Part
from wrappers.scene import GRIPPER, SCENE
from wrappers.states import KitchenState

Arrangement = dict[str, Goal]
AT_REST: Arrangement = {name: at_rest(part) for name, part in PARTS.items()}
_TRIES = 100
Option = TypeVar("Option")


def places(goal_set: GoalSet, part: Part) -> list[Goal]:
    """The distinct places at which this part may start."""
    found = [AT_REST[part.name]]
    for goal in goal_set.values():
        if goal.precise and goal.part == part and all(map(goal.is_apart_from, found)):
            found.append(goal)
    return found


def origins(goal_set: GoalSet, goal: Goal) -> list[Goal]:
    """The places from which this goal has something to do. A stock goal starts at rest."""
    options = places(goal_set, goal.part) if goal.precise else [AT_REST[goal.part.name]]
    return list(filter(goal.is_apart_from, options))


def draw_start(
    goal_set: GoalSet, goals: Iterable[Goal], commands: Sequence[Goal], rng: np.random.Generator
) -> Arrangement:
    """An arrangement with the parts of these goals at random places.

    A part that `commands` will move is put where the first command on it does not hold.
    """
    parts = dict.fromkeys(goal.part for goal in goals if goal.precise)
    start = AT_REST | {part.name: pick(places(goal_set, part), rng) for part in parts}
    return start | {goal.part.name: pick(origins(goal_set, goal), rng) for goal in commands[::-1]}


def draw_commands(
    goals: Iterable[Goal], start: Arrangement, count: int, rng: np.random.Generator
) -> list[Goal]:
    """Up to so many of these goals, each of which moves a random part from where it was left."""
    goals, now, commands = list(goals), dict(start), list[Goal]()
    while len(commands) < count:
        if not (options := [goal for goal in goals if goal.is_apart_from(now[goal.part.name])]):
            break
        part = pick(sorted({goal.part.name for goal in options}), rng)
        now[part] = pick([goal for goal in options if goal.part.name == part], rng)
        commands.append(now[part])
    return commands


def posed(arrangement: Arrangement) -> np.ndarray:
    """The reset pose's `qpos`, with each part exactly where this arrangement has it."""
    qpos = SCENE.reset_pose.copy()
    for goal in arrangement.values():
        goal.part.put(qpos, goal.place)
    return qpos


def arranged(
    arrangement: Arrangement,
    rng: np.random.Generator,
    arm: float = 0.1,
    loose: float = 0.02,
    turn: float = 0.0,
) -> KitchenState:
    """The kitchen in this arrangement, moved as `KitchenState.moved` does, and touching nothing.

    Free bodies are also turned by up to `turn` radians.
    """
    qpos, model, data = posed(arrangement), scratch.model, scratch.data
    for goal in arrangement.values():
        if turn and goal.loose:
            set_heading(goal, qpos, rng.uniform(-turn, turn))
    noise = SCENE.noise * rng.uniform(-1.0, 1.0, len(SCENE.noise))
    still = KitchenState(qpos, np.zeros(model.nv), SCENE.observe(qpos) + noise)
    roots = model.body_rootid[model.geom_bodyid]
    on_robot = roots == model.body_rootid[model.site(GRIPPER).bodyid[0]]
    for _ in range(_TRIES):
        state = still.moved(rng, arm, loose)
        data.qpos[:] = state.qpos
        mujoco.mj_fwdPosition(model, data)
        if not (on_robot[data.contact.geom].sum(axis=1) == 1).any():
            return state
    moved = ", ".join(goal.name for goal in arrangement.values() if goal not in AT_REST.values())
    raise GoalError(f"no episode can start with {moved} done: the arm would be inside something")


def pick(options: Sequence[Option], rng: np.random.Generator) -> Option:
    return options[int(rng.integers(len(options)))]
