"""Testing a policy in its scene's own physics, from its observations alone."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from annotated_types import Interval

from brigade_errors import SettingError, argument, checked
from meta_agent.config.settings import (
    MOST_TEST_EPISODES,
    NO_RANDOMISATION,
    TEST_SEED,
    Layouts,
    Randomisation,
)
from meta_agent.config.values import configure
from meta_agent.control.executive import Turn
from meta_agent.control.policy import Policy
from meta_agent.control.student import Student
from meta_agent.evaluation.commands import (
    USUAL_COMMANDS,
    CommandCount,
    CommandEpisode,
    CommandTest,
    doable_in_turn,
)
from meta_agent.evaluation.instructions import Instructor, Phrasings, screen_for
from meta_agent.evaluation.playing import Kind, Observer, Playable
from meta_agent.evaluation.results import CommandsEvaluation, Evaluation, Played
from meta_agent.evaluation.stock import StockTest
from meta_agent.rollout.randomising import randomised_scene, vary_for
from wrappers.goals import Goal, GoalSet, as_list
from wrappers.goals.conditions import Conditions
from wrappers.kitchen import stock_scoring_applies
from wrappers.kitchen.stock import Gravity
from wrappers.known import SceneSource, known_goals
from wrappers.rendering.screen import Screen, Size
from wrappers.scene import Scene
from wrappers.simulators.own import MakeEnvironment

Order = Literal["given", "random", "best"]
Test = StockTest | CommandTest


class _ThroughCameras:
    """A policy that is shown pictures and the robot's own numbers, and nothing else."""

    def __init__(self, policy: Playable, screen: Screen) -> None:
        self._policy, self._screen = policy, screen

    def reset(self, goals: list[str], order: Any = "given") -> None:
        self._policy.reset(goals, order=order)

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self._policy.act(self._screen.observe(observation))


def evaluate(
    policy: Any,
    goals: Iterable[str | Goal] | None = None,
    *,
    order: Order = "given",
    episodes: int = 50,
    seed: int = TEST_SEED,
    subset: int | None = None,
    disturb: bool = False,
    max_steps: int | None = None,
    gravity: float | None = None,
    observer: Observer | None = None,
    scene: SceneSource | None = None,
    goal_file: str | Path | None = None,
    cameras: Iterable[str] = (),
    size: Size | None = None,
    commands: int | None = None,
    arrange: bool = False,
    simulator: MakeEnvironment | None = None,
    vary: float | None = None,
    any_heading: bool = False,
    vary_physics: float = 1.0,
    delay: int = 0,
    instructions: bool = False,
    layouts: Layouts | None = None,
    phrasings: Phrasings = "seen",
    blind: bool = False,
) -> Evaluation:
    """Plays all the goals in each episode: in the scene that one of Brigade's policies was trained
    in, or else in `scene`, or else in the stock kitchen.

    Stock goals get the stock test. Otherwise the test is that of commands.py, and goals may repeat.

    Args:
        policy: Anything with `reset(goals, order=...)` and `act(observation)`.
        goals: Their names, or `all`. By default they are the policy's, or the files', or `full`.
        order: As `given`; `random`, shuffled for each episode; or the policy's `best`.
        episodes: How many; they have the seeds from `seed` up.
        subset: Play only this many of the goals in each episode.
        disturb: Move the start, and shove the arm once.
        max_steps: By default 280 for an episode of the stock test, or else 200 for each goal.
        gravity: By default the scene's own. The result is labelled if it or `max_steps` is changed.
        observer: Called with (step, observation, goals) after each reset and step.
        scene, goal_file: Files that declare goals. One of Brigade's policies knows its own.
        cameras, size: With these, `act` is given the dictionary that `make_env` would show.
        commands: Instead, give so many random commands in each episode.
        arrange: Instead, ask for a random goal on each part, all at once.
        simulator: Makes your own environment, if the scene is played in one.
        vary, any_heading, vary_physics, delay: As the settings of training. The result is labelled.
            With `vary`, the kitchen's observations end with its layout.
        instructions: Give random commands in words, one at a time. The policy then needs `reset()`
            and `act(observation)`, as in instructions.py. A student always gets this test, through
            its own cameras, and without commands that need added steps.
        layouts, phrasings, blind: For that test: `fixed` or `varied`; `seen` or `unseen`; and
            whether the pictures are blank.
    """
    is_student = isinstance(policy, Student)
    of_policy = [policy.goal_set] if is_student or isinstance(policy, Policy) else []
    goal_set, declared = known_goals(goal_file, *of_policy, scene=scene, simulator=simulator)
    if goals is None:
        goals = policy.goals if of_policy else usual_goals(goal_set, declared)
    goals = as_list(goals)
    if of_policy:
        policy.names(goals)  # this names every goal that it lacks, before any is played
    goal_set = goal_set.including(goals)
    if instructions := instructions or is_student:
        commands = USUAL_COMMANDS if commands is None else commands
        vary = _vary_of(goal_set.scene, layouts, vary)
    elif layouts or blind or phrasings != "seen":
        raise SettingError(f"layouts, phrasings and blind need {argument('instructions')}")
    where = goal_set.scene.with_gravity(checked("gravity", Gravity | None, gravity))
    names, order = goal_set.names(goals, repeats=True), checked("order", Order, order)
    commands = checked("commands", CommandCount | None, commands)
    kind = kind_of_test(order, subset, commands, arrange, instructions)
    if order == "best":  # a part's last goal replaces its others
        names = tuple({goal_set[name].part: name for name in names}.values())
    episodes = checked("episodes", _whole(1, MOST_TEST_EPISODES), episodes)
    seed = checked("seed", _whole(0, 2**32), seed)
    subset = checked("subset", _whole(1, len(names)) | None, subset)
    tested = [goal_set[name] for name in names]
    spare = () if is_student else policy.goals if of_policy else names
    chosen = {"any_heading": any_heading, "vary_physics": vary_physics, "delay": delay}
    settings = configure({"vary": vary, **chosen}).randomisation
    count = commands or subset
    test = choose_test(
        goal_set.in_scene(where), tested, kind, count, bool(disturb), spare, settings
    )
    usual = test.usual_steps(tested)
    limit = checked("max_steps", _whole(1, 1_000_000) | None, max_steps) or usual
    screen = screen_for(policy, randomised_scene(where, settings), cameras, size, blind)
    blind = blind or (is_student and policy.blind)
    trials, histories = list[Played](), list[list[Turn]]()
    player = _ThroughCameras(policy, screen) if screen.cameras else policy
    instructor = Instructor(tested, screen, phrasings, blind) if instructions else None
    with _sole_use(policy), contextlib.closing(screen), test.physics() as physics:
        for number, drawn in enumerate(draw_orders(names, kind, episodes, seed), start=seed):
            wanted = [goal_set[name] for name in drawn]
            if instructor and isinstance(test, CommandTest):
                episode = CommandEpisode(test, physics, instructor.goals, number, limit)
                trials.append(episode.play(instructor.instruct(policy, episode), observer))
            else:
                trials.append(test.play(physics, player, wanted, number, limit, observer))
            histories += [policy.history] if isinstance(policy, Policy) else []
    weights = policy.provenance if of_policy else None
    found: Any = tuple(dict.fromkeys(names)), trials, where, limit, test.disturb, weights, usual
    if kind == order:
        return Evaluation(*found, histories=histories, randomisation=settings)
    left_out = ", no added steps" if is_student and Conditions(goal_set) else ""
    return CommandsEvaluation(
        *found,
        histories=histories,
        randomisation=settings,
        arrange=kind == "arrange",
        instructions=instructor.label + left_out if instructor else None,
    )


def usual_goals(goal_set: GoalSet, declared: Sequence[str]) -> list[str | Goal]:
    """Those that the user's files declare, or else the kitchen's twenty, or else all."""
    own = [name for name in declared if not goal_set.scene.is_built_in(name)]
    return list(own or goal_set.scene.groups.get("full") or goal_set)


def _vary_of(scene: Scene, layouts: Layouts | None, vary: float | None) -> float | None:
    if layouts and vary is not None:
        raise SettingError(f"{argument('layouts')} can't be combined with {argument('vary')}")
    return vary_for(scene, layouts) if vary is None else vary


def kind_of_test(
    order: Order, subset: int | None, commands: int | None, arrange: bool, instructions: bool
) -> Kind:
    """Which test these arguments ask for. They must not ask for two."""
    given = {"commands": commands, "arrange": arrange, "order": order != "given", "subset": subset}
    chosen = list(filter(given.get, given))
    if instructions and (others := [name for name in chosen if name != "commands"]):
        raise SettingError(
            f"the instruction test, which a student always gets, can't be combined with "
            f"{argument(others[0])}"
        )
    if (commands or arrange) and len(chosen) > 1:
        raise SettingError(f"{argument(chosen[0])} can't be combined with {argument(chosen[1])}")
    return "commands" if commands or instructions else "arrange" if arrange else order


def choose_test(
    goal_set: GoalSet,
    goals: Iterable[Goal],
    kind: Kind,
    count: int | None = None,
    disturb: bool = False,
    spare: Collection[str] = (),
    randomisation: Randomisation = NO_RANDOMISATION,
) -> Test:
    """The stock test if its scoring applies to these goals, and otherwise the test of commands."""
    stock = kind in get_args(Order) and stock_scoring_applies(goals)
    return (StockTest if stock else CommandTest)(
        goal_set, kind, count, disturb, spare, randomisation
    )


def default_goals(policy: Policy | Student, kind: Kind, say: Callable[[str], None]) -> list[str]:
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
