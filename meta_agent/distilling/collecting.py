"""The student drives, and the expert says at each step what it would have done.

The expert here is a run's controllers, which see the true state. This needs no torch, so that it
is cheap to run in many processes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meta_agent.config.distillation import Distillation
from meta_agent.config.settings import VALIDATION_SEED, Randomisation
from meta_agent.control.controllers import learned_controllers
from meta_agent.control.handover import HandOver
from meta_agent.control.student import cue, forward
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.commands import COMMAND_STEPS, CommandEpisode, CommandTest
from meta_agent.rollout.loop import play
from meta_agent.rollout.randomising import randomised_scene, vary_for
from wrappers.goals.features import DERIVED, Features
from wrappers.physics import new_simulator
from wrappers.rendering.screen import Screen

_COMMANDS, _PATIENCE = 3, COMMAND_STEPS // 2
"""Episodes have fewer commands than in the test, and each has fewer steps. That gives more layouts,
which is what the student lacks most."""


class Steps(NamedTuple):
    """What the student was shown and what it should have answered, for one step or for many."""

    pictures: np.ndarray
    joints: np.ndarray
    cue: np.ndarray
    action: np.ndarray
    hand_over: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class Job:
    """Play episodes until they have at least so many `steps`."""

    number: int
    steps: int
    network: Mapping[str, np.ndarray]
    expert_share: float
    """The expert's share in the actions that are played."""


@dataclass(frozen=True)
class Collected:
    """What came of a `Job`."""

    steps: Steps
    done: int
    failed: int
    """How many commands were done, and how many were not."""


class Collector:
    """Plays jobs, in the scene's own physics and by the rules of the instruction test."""

    def __init__(self, expert: PolicyWeights, settings: Distillation) -> None:
        self._settings, self._goals = settings, [expert.goal_set[name] for name in settings.goals]
        varying = Randomisation(vary=vary_for(expert.scene, settings.layouts))
        # With no goals to spare, it draws only commands that need no added steps.
        self._test = CommandTest(expert.goal_set, "commands", _COMMANDS, randomisation=varying)
        scene = randomised_scene(expert.scene, varying)
        self._simulator, self._features = new_simulator(scene, "stock"), Features(scene)
        self._controllers = learned_controllers(expert, Features(scene, expert.observation))
        self._screen = Screen(scene, None, settings.cameras, settings.size)

    def collect(self, job: Job) -> Collected:
        rng = np.random.default_rng([self._settings.seed, job.number])
        steps, done, failed = list[Steps](), 0, 0
        while len(steps) < job.steps:
            seed = int(rng.integers(VALIDATION_SEED))
            episode = CommandEpisode(self._test, self._simulator, self._goals, seed, _PATIENCE, rng)
            self._screen.randomise(self._settings.jitter, self._settings.vary_looks, rng)
            steps += self._play(episode, job)
            done, failed = done + episode.done, failed + (episode.done < len(episode.commands))
        return Collected(Steps(*map(np.stack, zip(*steps, strict=True))), done, failed)

    def _play(self, episode: CommandEpisode, job: Job) -> list[Steps]:
        """The labels follow the policy's own hand-over: after the sentence has changed, they come
        from the controller before, until that has let go and left."""
        goals, steps, hand_over = self._goals, [], HandOver(carry_action=False)
        hand_over.begin(episode.commands[0])

        def act(observation: np.ndarray) -> np.ndarray:
            active, asked = hand_over.goal, episode.commands[episode.number]
            assert active
            label = hand_over.act(lambda: self._controllers[active.name](observation))
            is_due = active != asked and hand_over.is_due(observation, self._features.kinematics)
            seen = self._screen.observe(observation, self._settings.blind)
            told = cue(len(goals), goals.index(active), goals.index(asked))
            shown = np.stack(list(seen["pixels"].values())), seen["agent_pos"], told
            answers = label, is_due, self._features(observation, active, DERIVED)
            steps.append(Steps(*shown, *(np.asarray(one, np.float32) for one in answers)))
            action, hands_over = forward(job.network, *shown)
            if active != asked and (is_due if job.expert_share else hands_over):
                hand_over.begin(asked)
            return job.expert_share * label + (1 - job.expert_share) * action

        def referee(observation: np.ndarray, truncated: bool) -> bool:
            """It also ends an episode once a part is knocked away, which no label would mend."""
            assert hand_over.goal
            knocked = set(episode.moved(observation)) - {hand_over.goal.part.name}
            return episode(observation, truncated) or bool(knocked)

        play(self._simulator, episode.first, act, referee)
        return steps


_own: list[Collector] = []
"""In a worker process, its collector."""


def collect(expert: PolicyWeights, settings: Distillation, job: Job) -> Collected:
    """Plays a job in a worker process."""
    _own[:] = _own or [Collector(expert, settings)]
    return _own[0].collect(job)
