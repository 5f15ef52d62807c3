"""Playing recordings again: to tell the gravity that they were made at, and to carry them over."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from buffers import Episode, Outcome
from meta_agent.teacher.arm import Arm
from wrappers.goals import Goal, GoalSet
from wrappers.scene import REACH, SCENE
from wrappers.states import KitchenState, restore
from wrappers.stock import GRAVITY, borrowed_kitchen

TUTORIAL_GRAVITY = -1.0
_PROBES, _PROBE_STEPS = 24, 3
_TOLERANCE = 0.008
"""The error, in radians, that a probe may show. Noise explains 0.003, and a wrong gravity 0.03."""
_LAG = 0.05
"""When the arm is so many radians behind the recorded path, tracking waits a step for it."""
_OVERTIME = 15


def replay(start: np.ndarray, actions: np.ndarray, gravity: float = GRAVITY) -> np.ndarray:
    """The observation after each of these actions, in the stock kitchen."""
    with _kitchen_at(start, gravity) as step:
        return np.array([step(action) for action in actions])


def gravity_of(episodes: Sequence[Episode], also: Iterable[float] = ()) -> float | None:
    """The gravity at which most of some short stretches replay; None if there is none."""
    probes = []
    for number in range(_PROBES if episodes else 0):
        episode = episodes[number * len(episodes) // _PROBES]
        # Early steps are used because a noisy start can't reproduce the contacts of later ones.
        step = min(number % 12, len(episode) - 1)
        seen = episode.observations[step : step + _PROBE_STEPS + 1]
        probes.append((seen, episode.actions[step : step + _PROBE_STEPS]))
    errors = {
        gravity: np.median(
            [
                np.abs(replay(seen[0], actions, gravity) - seen[1:])[:, SCENE.arm].max()
                for seen, actions in probes
            ]
        )
        for gravity in dict.fromkeys((*also, GRAVITY, TUTORIAL_GRAVITY))
        if probes
    }
    close = [gravity for gravity, error in errors.items() if error < _TOLERANCE]
    return min(close, key=errors.__getitem__, default=None)


def carry_over(
    episodes: Iterable[Episode], goal_set: GoalSet, source: float, target: float
) -> list[Episode]:
    """The successes that succeed again when their paths are tracked at gravity `target`."""
    arms = Arm(source), Arm(target)
    tracked = (_track(one, goal_set[one.goal], target, *arms) for one in episodes if one.success)
    return [episode for episode in tracked if episode is not None]


def _track(episode: Episode, goal: Goal, gravity: float, before: Arm, now: Arm) -> Episode | None:
    """Takes each recorded action, plus the change in what holds the arm up, plus feedback."""
    observations, at = [episode.observations[0]], 0
    actions: list[np.ndarray] = []
    with _kitchen_at(episode.observations[0], gravity) as step:
        while at < len(episode) + _OVERTIME and len(actions) < 2 * len(episode) + _OVERTIME:
            joints = observations[-1][SCENE.arm]
            error = episode.observations[min(at, len(episode)), SCENE.arm] - joints
            action = episode.actions[min(at, len(episode) - 1)].astype(np.float64)
            holding = now.holding_action(joints) - before.holding_action(joints)
            action[SCENE.arm] += holding + error / REACH
            actions.append(np.clip(action, -1.0, 1.0))
            observations.append(step(actions[-1]))
            if goal.is_done(observations[-1]):
                parts = np.array(observations), np.array(actions)
                return Episode(episode.goal, *parts, Outcome.SUCCESS, demonstration=True)
            at += bool(np.abs(error).max() < _LAG or len(actions) % 2)
    return None


@contextlib.contextmanager
def _kitchen_at(
    observation: np.ndarray, gravity: float
) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Puts a stock kitchen where this was observed, and gives the function that steps it."""
    with borrowed_kitchen(gravity=gravity) as kitchen:
        kitchen.reset(seed=0)
        start = observation.astype(np.float64)
        restore(kitchen, KitchenState(SCENE.positions(start), SCENE.velocities(start), start))
        yield lambda action: kitchen.step(action)[0]["observation"]
