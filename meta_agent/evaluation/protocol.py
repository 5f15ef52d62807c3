"""Testing a policy in the stock kitchen, from its observations alone."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

import gymnasium as gym
import numpy as np
from annotated_types import Interval

from brigade_errors import InputError, SettingError, argument, checked
from meta_agent.config.settings import MOST_TEST_EPISODES
from meta_agent.control.policy import Policy, Turn
from meta_agent.evaluation.commands import (
    AT_ONCE,
    COMMAND_STEPS,
    Kind,
    doable_in_turn,
    draw_episode,
    play_commands,
    usual_steps,
)
from meta_agent.evaluation.results import CommandsEvaluation, EpisodeResult, Evaluation, Played
from wrappers.cameras import Size
from wrappers.goal_files import BUILT_IN, read_goal_file
from wrappers.goals import GOALS, Goal, GoalError, GoalSet, as_list
from wrappers.observation import checked_action
from wrappers.screen import Screen
from wrappers.states import Disturbed, true_observation
from wrappers.stock import GRAVITY, Gravity, borrowed_kitchen

TEST_SEED = 10_000
"""Episode seeds from here up are for final figures; nothing in training uses them."""
VALIDATION_SEED = 9_000
"""Seeds from here choose the best checkpoint, and practice uses those below."""
_MOST_COMMANDS = 10_000

Order = Literal["given", "random", "best"]
Observer = Callable[[int, np.ndarray, list[str]], None]
"""It is shown each step's number (0 after a reset) and observation, and the episode's goals."""


class Playable(Protocol):
    """What `evaluate` needs of a policy."""

    def reset(self, goals: list[str], order: Any = "given") -> None: ...

    def act(self, observation: Any) -> np.ndarray: ...


class _ThroughCameras:
    """A policy that is shown pictures and the robot's own numbers, and nothing else."""

    def __init__(self, policy: Playable, screen: Screen) -> None:
        if isinstance(policy, Policy):
            raise InputError("Brigade's own policies read state, so test them without cameras")
        self._policy, self._screen = policy, screen

    def reset(self, goals: list[str], order: Any = "given") -> None:
        self._policy.reset(goals, order=order)

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self._policy.act(self._screen.observe(observation))


def evaluate(
    policy: Playable,
    goals: Iterable[str | Goal],
    *,
    order: Order = "given",
    episodes: int = 50,
    seed: int = TEST_SEED,
    subset: int | None = None,
    disturb: bool = False,
    max_steps: int | None = None,
    gravity: float = GRAVITY,
    observer: Observer | None = None,
    goal_file: str | Path | None = None,
    cameras: Iterable[str] = (),
    size: Size | None = None,
    commands: int | None = None,
    arrange: bool = False,
) -> Evaluation:
    """Plays all the goals in each episode, in `FrankaKitchen-v1`.

    If any of them is precise, the episodes are those of commands.py, and goals may repeat.

    Args:
        policy: Anything with `reset(goals, order=...)` and `act(observation)`.
        goals: Their names, or `all`.
        order: As `given`; `random`, shuffled for each episode; or the policy's `best`.
        episodes: How many; they have the seeds from `seed` up.
        subset: Play only this many of the goals in each episode.
        disturb: Move the start, and shove the arm once.
        max_steps: By default the stock 280 for an episode, or 200 for each precise goal.
        gravity: The result is labelled if this or `max_steps` is changed.
        observer: Called with (step, observation, goals) after each reset and step.
        goal_file: Declares goals. One of Brigade's policies already knows its own.
        cameras, size: With these, `act` is given the dictionary that `make_env` would show.
        commands: Instead, give so many random commands in each episode. This needs precise goals.
        arrange: Instead, ask for a random goal on each part, all at once. So does this.
    """
    goals = as_list(goals)
    own = policy.goal_set if isinstance(policy, Policy) else GOALS
    declared = read_goal_file(goal_file).values() if goal_file else ()
    goal_set = (own | BUILT_IN).including([*declared, *goals])
    names, order = goal_set.names(goals, repeats=True), checked("order", Order, order)
    commands = checked("commands", _whole(1, _MOST_COMMANDS) | None, commands)
    kind = kind_of_test(order, subset, commands, arrange)
    if kind != order and not goal_set.any_precise(names):
        raise GoalError(f"{argument(kind)} needs precise goals, and these are all stock ones")
    if order == "best" and goal_set.any_precise(names):  # a part's last goal replaces its others
        names = tuple({goal_set[name].part: name for name in names}.values())
    episodes = checked("episodes", _whole(1, MOST_TEST_EPISODES), episodes)
    seed = checked("seed", _whole(0, 2**32), seed)
    subset = checked("subset", _whole(1, len(names)) | None, subset)
    usual = usual_steps(goal_set, names, kind, subset)
    limit = checked("max_steps", _whole(1, 1_000_000) | None, max_steps) or usual
    gravity, disturb, trials = checked("gravity", Gravity, gravity), bool(disturb), []
    screen, histories = Screen(None, cameras, size), list[list[Turn]]()
    player = _ThroughCameras(policy, screen) if screen.cameras else policy
    with _sole_use(policy), contextlib.closing(screen), borrowed_kitchen(limit, gravity) as kitchen:
        env = Disturbed(kitchen) if disturb else kitchen
        count = commands or subset
        for number, wanted in enumerate(draw_orders(names, kind, episodes, seed), start=seed):
            trials.append(
                play_episode(env, player, goal_set, wanted, kind, number, observer, count, limit)
            )
            histories += [policy.history] if isinstance(policy, Policy) else []
    weights = policy.provenance if isinstance(policy, Policy) else None
    found: Any = tuple(dict.fromkeys(names)), trials, gravity, limit, disturb, weights, usual
    if kind == order:
        return Evaluation(*found, histories=histories)
    return CommandsEvaluation(*found, histories=histories, arrange=kind == "arrange")


def kind_of_test(order: Order, subset: int | None, commands: int | None, arrange: bool) -> Kind:
    """Which test these arguments ask for. They must not ask for two."""
    given = {"commands": commands, "arrange": arrange, "order": order != "given", "subset": subset}
    if (commands or arrange) and len(chosen := list(filter(given.get, given))) > 1:
        raise SettingError(f"{argument(chosen[0])} can't be combined with {argument(chosen[1])}")
    return "commands" if commands else "arrange" if arrange else order


def play_episode(
    env: gym.Env,
    policy: Playable,
    goal_set: GoalSet,
    names: Sequence[str],
    kind: Kind,
    seed: int,
    observer: Observer | None = None,
    count: int | None = None,
    limit: int = COMMAND_STEPS,
) -> Played:
    """Plays one episode of up to `count` goals, by the rules for stock goals or for precise ones.

    `limit` is the steps for each stage of precise goals. Stock goals have that of `env`.
    """
    goals, planned = [goal_set[name] for name in names], kind in AT_ONCE
    if not goal_set.any_precise(names):
        return play(env, policy, goals[:count], seed, planned, observer)
    rng = np.random.default_rng(seed)
    start, commands = draw_episode(goal_set, goals, kind, count, rng)
    policy.reset([goal.name for goal in commands], order="best" if planned else "given")
    to_do = [g.name for g in commands if not planned or g.is_apart_from(start[g.part.name])]
    env.reset(seed=seed)

    def act(step: int, observation: np.ndarray) -> np.ndarray:
        if observer:
            observer(step, observation, to_do)
        return _action(policy, observation, step)

    stages = [commands] if planned else [[goal] for goal in commands]
    result, last = play_commands(env, act, start, stages, limit, rng)
    if observer:
        observer(result.steps, last, to_do)
    return result


def default_goals(policy: Policy, kind: Kind, say: Callable[[str], None]) -> list[str]:
    """The policy's goals, less any that a test of this kind could not tell from the one before."""
    goals = [policy.goal_set[name] for name in policy.goals]
    kept = doable_in_turn(goals) if kind == "given" else goals
    for goal in goals:
        if goal not in kept:
            say(f"{goal.name} is left out: it could hold already after an earlier goal.")
    return [goal.name for goal in kept]


def draw_orders(goals: Sequence[str], kind: Kind, episodes: int, seed: int) -> Iterator[list[str]]:
    """The order in which each episode's goals are given to the policy."""
    rng = np.random.default_rng(seed)
    for _ in range(episodes):
        yield list(goals) if kind == "given" else rng.permutation(goals).tolist()


def play(
    env: gym.Env,
    policy: Playable,
    goals: Sequence[Goal],
    seed: int | None,
    planned: bool = False,
    observer: Observer | None = None,
) -> EpisodeResult:
    """Plays one episode of stock goals, which ends once each goal has been reached at some time."""
    names = [goal.name for goal in goals]
    policy.reset(list(names), order="best" if planned else "given")
    observed, _ = env.reset(seed=seed)
    reached_at: dict[str, int] = {}
    satisfied: list[str] = []
    steps, truncated = 0, False
    while True:
        if observer:
            observer(steps, observed["observation"], names)
        if len(reached_at) == len(goals) or truncated:
            break
        observed, _, _, truncated, _ = env.step(_action(policy, observed["observation"], steps))
        steps, truth = steps + 1, true_observation(env)
        satisfied = [goal.name for goal in goals if goal.reached(truth)]
        reached_at |= {name: steps for name in satisfied if name not in reached_at}
    if planned:  # the result then lists the goals in the order that the policy chose
        stuck = getattr(policy, "active_goal", None)
        names = sorted(names, key=lambda name: (reached_at.get(name, np.inf), name != stuck))
    return EpisodeResult(tuple(names), reached_at, frozenset(satisfied), steps)


def _action(policy: Playable, observation: np.ndarray, step: int) -> np.ndarray:
    action = checked_action(policy.act(observation))
    if not np.isfinite(action).all():
        raise InputError(f"the policy's action at step {step} is not finite: {action}")
    return action


def _whole(low: int, high: int) -> Any:
    return Annotated[int, Interval(ge=low, le=high)]


_locks: "weakref.WeakValueDictionary[int, threading.RLock]" = weakref.WeakValueDictionary()
_locks_guard = threading.Lock()


@contextlib.contextmanager
def _sole_use(policy: Playable) -> Iterator[None]:
    """A policy holds the state of one episode, so threads that share one take turns."""
    with _locks_guard:
        lock = _locks.setdefault(id(policy), threading.RLock())
    with lock:
        yield
