"""Playing recordings again: to tell the gravity that they were made at, and to carry them over."""

from collections.abc import Iterable, Sequence

import numpy as np

from buffers import Episode, Outcome
from meta_agent.rollout.loop import Player, Referee, Rollout, play
from meta_agent.teacher.arm import Arm
from wrappers.goals import Goal, GoalSet
from wrappers.physics import own_physics
from wrappers.scene import Scene

TUTORIAL_GRAVITY = -1.0
_PROBES, _PROBE_STEPS = 24, 3
_TOLERANCE = 0.008
"""The error, in radians, that a probe may show. Noise explains 0.003, and a wrong gravity 0.03."""
_LAG = 0.05
"""When the arm is so many radians behind the recorded path, tracking waits a step for it."""
_OVERTIME = 15


def replay(scene: Scene, start: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The observation after each of these actions, in the scene's own physics."""
    waiting = list(actions[::-1])
    rollout = _play_from(scene, start, lambda _: waiting.pop(), lambda *_: not waiting)
    seen = rollout.observations  # after a blow-up, the last one stands for the rest
    return np.array([*seen[1:], *seen[-1:] * (len(actions) - len(rollout.actions))])


def gravity_of(
    scene: Scene, episodes: Sequence[Episode], also: Iterable[float] = ()
) -> float | None:
    """The gravity at which most of some short stretches replay; None if there is none."""
    probes = []
    for number in range(_PROBES if episodes else 0):
        episode = episodes[number * len(episodes) // _PROBES]
        # Early steps are used because a noisy start can't reproduce the contacts of later ones.
        step = min(number % 12, len(episode) - 1)
        seen = episode.observations[step : step + _PROBE_STEPS + 1]
        probes.append((seen, episode.actions[step : step + _PROBE_STEPS]))
    errors = {}
    for gravity in dict.fromkeys((*also, scene.own_gravity, TUTORIAL_GRAVITY)) if probes else ():
        there, arm = scene.with_gravity(gravity), scene.robot.arm.observed
        misses = (replay(there, seen[0], actions) - seen[1:] for seen, actions in probes)
        errors[gravity] = np.median([np.abs(miss[:, arm]).max() for miss in misses])
    close = [gravity for gravity, error in errors.items() if error < _TOLERANCE]
    return min(close, key=errors.__getitem__, default=None)


def carry_over(episodes: Iterable[Episode], goal_set: GoalSet, gravity: float) -> list[Episode]:
    """The successes from this `gravity` that succeed again when tracked in the goals' scene."""
    arms = Arm(goal_set.scene.with_gravity(gravity)), Arm(goal_set.scene)
    tracked = (_track(one, goal_set[one.goal], *arms) for one in episodes if one.success)
    return [episode for episode in tracked if episode is not None]


def _track(episode: Episode, goal: Goal, before: Arm, now: Arm) -> Episode | None:
    """Takes each recorded action, plus the change in what holds the arm up, plus feedback."""
    robot, at, steps = now.scene.robot, 0, 0

    def act(observation: np.ndarray) -> np.ndarray:
        nonlocal at, steps
        joints = observation[robot.arm.observed]
        error = episode.observations[min(at, len(episode)), robot.arm.observed] - joints
        action = episode.actions[min(at, len(episode) - 1)].astype(np.float64)
        holding = now.holding_action(joints) - before.holding_action(joints)
        action[: len(joints)] += holding + error / robot.reach[: len(joints)]
        steps += 1
        at += bool(np.abs(error).max() < _LAG or steps % 2)
        return np.clip(action, -1.0, 1.0)

    def referee(observation: np.ndarray, _: bool) -> bool:
        late = at >= len(episode) + _OVERTIME or steps >= 2 * len(episode) + _OVERTIME
        return late or goal.is_done(observation)

    rollout = _play_from(now.scene, episode.observations[0], act, referee)
    if not (rollout.actions and goal.is_done(rollout.observations[-1])):
        return None
    parts = np.array(rollout.observations), np.array(rollout.actions)
    return Episode(episode.goal, *parts, Outcome.SUCCESS, demonstration=True)


def _play_from(scene: Scene, observation: np.ndarray, player: Player, referee: Referee) -> Rollout:
    with own_physics(scene) as simulator:
        simulator.reset(0)
        simulator.set_state(state := scene.state(observation))
        return play(simulator, state.observation, player, referee)
