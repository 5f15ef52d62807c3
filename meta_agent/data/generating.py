"""Playing demonstrations in the scene's own physics, by the teacher or by a run's controllers.

They are played in rounds, each with one success of every goal. A round depends only on the plan
and its own number, so any process can play it at any time.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from buffers import Episode, Outcome
from meta_agent.config.settings import VALIDATION_SEED, TeachingSettings
from meta_agent.config.values import resolve
from meta_agent.control.controllers import learned_controllers
from meta_agent.control.weights import PolicyWeights
from meta_agent.data.formats.checks import DataError
from meta_agent.rollout.episodes import USUAL_STARTS, EpisodeState, first_state
from meta_agent.rollout.loop import play
from meta_agent.rollout.termination import Termination
from meta_agent.teacher.demonstrating import noisy_teacher
from meta_agent.teacher.grasps import Grasps, with_blockers
from meta_agent.teacher.scripted import Teacher
from meta_agent.teacher.search import TEACHER_STEPS
from meta_agent.teacher.survey import find_grasps
from wrappers.goals import Goal, GoalSet
from wrappers.goals.conditions import Conditions
from wrappers.goals.features import Features
from wrappers.goals.starts import pick
from wrappers.kitchen import stock_scoring_applies
from wrappers.phrasings import seen_phrasings
from wrappers.physics import new_simulator
from wrappers.rendering.screen import SMALL
from wrappers.scene import Kinematics, Scene
from wrappers.simulators.states import state_row

_MOST_FAILURES = 100
"""A goal is given up after so many failures in a row."""


@dataclass(frozen=True)
class Plan:
    """All that decides a dataset's episodes. `brigade demos generate --help` explains the rest."""

    goal_set: GoalSet
    goals: tuple[str, ...]
    seed: int = 0
    weights: PolicyWeights | None = None
    """The controllers that play. Without them the scripted teacher does."""
    noise: float = TeachingSettings.teacher_noise
    chain_length: int | None = None
    keep_failures: bool = False
    cameras: tuple[str, ...] = ()
    size: tuple[int, int] = (SMALL, SMALL)
    jitter: float = 0.0
    vary_looks: float = 0.0
    vary: float | None = None
    """The setting that `--layouts` stands for."""
    grasps: Grasps = field(default_factory=dict)

    @property
    def scene(self) -> Scene:
        return self.goal_set.scene

    @property
    def fps(self) -> int:
        """The whole number of frames a second that is nearest to the scene's rate of steps."""
        return round(1 / self.scene.step_seconds)


class Demonstration(NamedTuple):
    """One attempt at one goal, with what it takes to replay it."""

    episode: Episode
    states: np.ndarray
    """Float32, a row for each observation: the simulator's state, as `state_row` has it."""
    seed: int
    """Of the observation noise."""
    instruction: str


class Demonstrator:
    """Plays a plan's rounds."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._goal_set, self._controllers = plan, plan.goal_set, {}
        if plan.weights:
            features = Features(plan.scene, plan.weights.observation)
            self._controllers = learned_controllers(plan.weights, features)
        else:  # a scripted episode ends with its goal, so the next one shows how to let go
            ending_there = (plan.goal_set[name].letting_go(False) for name in plan.goals)
            self._goal_set = with_blockers(plan.goal_set.replacing(ending_there), plan.grasps)
        self._goals = [self._goal_set[name] for name in plan.goals]
        self._conditions = Conditions(self._goal_set)
        self._config = resolve({"goals": plan.goals, "vary": plan.vary})
        self._simulator = new_simulator(plan.scene, "stock")
        self._teacher, self._kinematics = Teacher(plan.scene), Kinematics(plan.scene)

    def round(self, number: int) -> Iterator[Demonstration]:
        """Attempts, failed ones too, until each goal has succeeded once.

        Goals follow one another in random chains, so that hand-overs are among the starts.
        """
        plan, wanted, failures = self._plan, list(self._goals), Counter[Goal]()
        rng = np.random.default_rng(np.random.SeedSequence(plan.seed, spawn_key=[number]))
        while wanted:
            chain = [wanted[place] for place in rng.permutation(len(wanted))][: plan.chain_length]
            places = self._conditions.draw_start(self._goals, chain[0], rng)
            start = EpisodeState((chain[0].name,), arrangement=places)  # as in practice
            reset = plan.scene.reset_state
            usual = USUAL_STARTS if plan.vary is None else 0.0
            first = first_state(self._config, self._goal_set, start, reset, rng, usual)
            state = state_row(plan.scene, first)
            for goal in chain:
                enabled = self._conditions.is_enabled(goal, places)
                if not (enabled and goal.can_follow(places[goal.part.name])):
                    continue  # it is blocked or holds already, and must wait for another chain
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
                    f"{goal.name}, with noise {plan.noise:g} and gravity {plan.scene.gravity:g}"
                )

    def _attempt(
        self, goal: Goal, state: np.ndarray, rng: np.random.Generator
    ) -> Demonstration | None:
        """None if the simulation blew up. The first state and the actions are played as float32,
        just as they are stored, so that the stored episode replays bit for bit."""
        seed, simulator = int(rng.integers(VALIDATION_SEED)), self._simulator
        first, start = simulator.reset(seed, {"state": state}), EpisodeState((goal.name,))
        rules = self._config, self._goal_set, self._kinematics
        ending, states = Termination(*rules, start, first, TEACHER_STEPS), [state]
        player = self._player(goal, rng)

        def referee(observation: np.ndarray, truncated: bool) -> bool:
            states.append(state_row(simulator.scene, simulator.get_state()))
            return ending.observe(observation, truncated)

        rollout = play(simulator, first, lambda seen: player(seen).astype(np.float32), referee)
        if rollout.blew_up:
            return None
        played = np.array(rollout.observations), np.array(rollout.actions)
        episode = Episode(goal.name, *played, ending.outcome, ending.outcome == Outcome.SUCCESS)
        return Demonstration(episode, np.array(states), seed, pick(seen_phrasings(goal), rng))

    def _player(self, goal: Goal, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        plan = self._plan
        if not plan.weights:
            return noisy_teacher(self._teacher, goal, plan.grasps, plan.noise, rng)
        act = self._controllers[goal.name]
        return lambda seen: np.clip(rng.normal(act(seen), plan.noise), -1, 1)


def generate(
    goal_set: GoalSet, goals: Sequence[str], episodes: int, seed: int, gravity: float
) -> list[Episode]:
    """So many of the teacher's successes at each goal, in memory."""
    goal_set = goal_set.at_gravity(gravity)
    grasps = find_grasps(goal_set, goals, {})
    player = Demonstrator(Plan(goal_set, tuple(goals), seed, grasps=grasps))
    played = [shown.episode for number in range(episodes) for shown in player.round(number)]
    return [one for goal in goals for one in played if one.goal == goal and one.success]


def _to_threshold(shown: Demonstration, goal: Goal) -> Demonstration:
    """A success at a stock goal ends at its threshold, as in the stock kitchen, although the chain
    goes on from the hand-over."""
    episode = shown.episode
    if not (episode.success and stock_scoring_applies([goal])):
        return shown
    steps = 1 + int((goal.distance(episode.observations[1:]) < goal.tolerance).argmax())
    moments = np.arange(steps + 1)
    return shown._replace(episode=episode.part(moments), states=shown.states[moments])
