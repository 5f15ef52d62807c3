"""Playing demonstrations in the stock kitchen, by the teacher or by a run's controllers.

They are played in rounds, each with one success of every goal. A round depends only on the plan
and its own number, so any process can play it at any time.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from buffers import Episode, Outcome
from buffers.checks import DataError
from meta_agent.config.settings import TeachingSettings
from meta_agent.config.values import configure
from meta_agent.control.chain import Chain
from meta_agent.control.controllers import learned_controllers
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import VALIDATION_SEED
from meta_agent.rollout.collector import demonstration_steps, noisy_teacher
from meta_agent.rollout.episodes import EpisodeState
from meta_agent.rollout.starts import first_state
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.grasps import Grasps
from meta_agent.teacher.scripted import Teacher
from meta_agent.teacher.survey import find_grasps
from wrappers.arrangements import Arrangement, draw_start, pick
from wrappers.cameras import SMALL
from wrappers.goal_files import BUILT_IN
from wrappers.goals import Goal, GoalSet
from wrappers.scene import ACTION_SIZE, SCENE
from wrappers.states import KitchenState, diverged
from wrappers.stock import GRAVITY, stock_kitchen

_MOST_FAILURES = 100
"""A goal is given up after so many failures in a row."""


@dataclass(frozen=True)
class Plan:
    """All that decides a dataset's episodes. `brigade demos generate --help` explains the rest."""

    goal_set: GoalSet
    goals: tuple[str, ...]
    seed: int = 0
    gravity: float = GRAVITY
    weights: PolicyWeights | None = None
    """The controllers that play. Without them the scripted teacher does."""
    noise: float = TeachingSettings.teacher_noise
    chain_length: int | None = None
    keep_failures: bool = False
    cameras: tuple[str, ...] = ()
    size: tuple[int, int] = (SMALL, SMALL)
    jitter: float = 0.0
    grasps: Grasps = field(default_factory=dict)


class Demonstration(NamedTuple):
    """One attempt at one goal, with what it takes to replay it."""

    episode: Episode
    states: np.ndarray
    """(T + 1, 59) float32: the simulator's `qpos` and `qvel` at each observation."""
    seed: int
    """Of the observation noise."""
    instruction: str


class Demonstrator:
    """Plays a plan's rounds."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._goals = plan, [plan.goal_set[name] for name in plan.goals]
        self._config = configure({"goals": plan.goals, "gravity": plan.gravity})
        self._kitchen = stock_kitchen(max_steps=2**31, gravity=plan.gravity)
        self._teacher = Teacher(plan.gravity)
        self._controllers = learned_controllers(plan.weights) if plan.weights else {}
        self._letting_go = plan.weights.letting_go if plan.weights else frozenset()

    def round(self, number: int) -> Iterator[Demonstration]:
        """Attempts, failed ones too, until each goal has succeeded once.

        Goals follow one another in random chains, so that hand-overs are among the starts.
        """
        plan, wanted, failures = self._plan, list(self._goals), Counter[Goal]()
        rng = np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=[number]))
        while wanted:
            chain = [wanted[place] for place in rng.permutation(len(wanted))][: plan.chain_length]
            places = draw_start(plan.goal_set, self._goals, chain[:1], rng)
            state = self._first_state(chain[0], places, rng)
            for goal in chain:
                if not goal.is_apart_from(places[goal.part.name]):
                    continue  # it holds already, and must wait for another chain
                shown = self._attempt(goal, state, rng)
                if shown:
                    yield _to_threshold(shown, goal)
                if not (shown and shown.episode.success):
                    failures[goal] += 1
                    break
                wanted.remove(goal)
                state, places[goal.part.name] = shown.states[-1], goal
            if failures[goal] >= _MOST_FAILURES:
                raise DataError(
                    f"the {'policy' if plan.weights else 'teacher'} keeps failing at the "
                    f"{goal.name}, with noise {plan.noise:g} and gravity {plan.gravity:g}"
                )

    def _first_state(self, goal: Goal, places: Arrangement, rng: np.random.Generator) -> np.ndarray:
        """As a practice episode starts."""
        seen = SCENE.observe(SCENE.reset_pose)
        reset = KitchenState(SCENE.reset_pose, SCENE.velocities(seen), seen)
        episode = EpisodeState(Chain([goal.name]), arrangement=places)
        start = first_state(self._config, self._plan.goal_set, episode, reset, rng)
        return np.concatenate((start.qpos, start.qvel), dtype=np.float32)

    def _attempt(
        self, goal: Goal, state: np.ndarray, rng: np.random.Generator
    ) -> Demonstration | None:
        """None if the simulation blew up. The first state and the actions are played as float32,
        just as they are stored, so that the stored episode replays bit for bit."""
        seed, kitchen = int(rng.integers(VALIDATION_SEED)), self._kitchen
        seen = [kitchen.reset(seed=seed, options={"state": state})[0]["observation"]]
        start, limit = EpisodeState(Chain([goal.name])), demonstration_steps(goal)
        config = configure({"let_go": goal.name in self._letting_go}, self._config)
        ending = Termination(config, self._plan.goal_set, start, seen[0], limit)
        act, data = self._player(goal, rng), kitchen.get_wrapper_attr("data")
        states, actions = [state], []
        while not ending.over:
            actions.append(act(seen[-1]).astype(np.float32))
            seen.append(kitchen.step(actions[-1])[0]["observation"])
            states.append(np.concatenate((data.qpos, data.qvel), dtype=np.float32))
            if diverged(kitchen):
                return None
            ending.observe(seen[-1], truncated=False)
        success = ending.outcome == Outcome.SUCCESS
        episode = Episode(goal.name, np.array(seen), np.array(actions), ending.outcome, success)
        return Demonstration(episode, np.array(states), seed, pick(instructions(goal), rng))

    def _player(self, goal: Goal, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        plan = self._plan
        if not plan.weights:
            return noisy_teacher(self._teacher, goal, plan.grasps, plan.noise, rng)
        act = self._controllers[goal.name]
        return lambda seen: np.clip(act(seen) + rng.normal(0, plan.noise, ACTION_SIZE), -1, 1)


def instructions(goal: Goal) -> tuple[str, ...]:
    """The ways to ask for a goal. One that has none is asked for by its name."""
    built_in = BUILT_IN[goal.name].say if BUILT_IN.get(goal.name) == goal else ()
    return goal.say or built_in or (goal.name.replace("_", " "),)


def generate(
    goal_set: GoalSet, goals: Sequence[str], episodes: int, seed: int, gravity: float
) -> list[Episode]:
    """So many of the teacher's successes at each goal, in memory."""
    goal_set = goal_set.needed_for(goals)
    grasps = find_grasps(goal_set, goals, {}, gravity)
    player = Demonstrator(Plan(goal_set, tuple(goals), seed, gravity, grasps=grasps))
    played = [shown.episode for number in range(episodes) for shown in player.round(number)]
    return [one for goal in goals for one in played if one.goal == goal and one.success]


def _to_threshold(shown: Demonstration, goal: Goal) -> Demonstration:
    """A success at a stock goal ends at its threshold, as in the stock kitchen, although the chain
    goes on from the hand-over."""
    episode = shown.episode
    if goal.precise or not episode.success:
        return shown
    steps = 1 + int((goal.distance(episode.observations[1:]) < goal.tolerance).argmax())
    moments = np.arange(steps + 1)
    return shown._replace(episode=episode.part(moments), states=shown.states[moments])
