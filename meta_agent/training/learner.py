"""Learning: episodes go into their goal's buffer, and batches from it into its controller."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from buffers import Augmentation, Batch, Episode, Outcome, ReplayBuffer
from meta_agent.config.settings import Config
from sac.agent import SAC
from wrappers.features import Features
from wrappers.goals import ACTION_SIZE, GOALS
from wrappers.shaping import Shaping

_IMITATION_STEPS_A_CRITIC_STEP = 4
_OFFLINE_DEMO_SHARE = 0.8
"""Long failures would otherwise crowd the successes out of a batch."""


def make_buffers(config: Config, goals: Iterable[str]) -> dict[str, ReplayBuffer]:
    """An empty replay buffer for each goal."""
    replay, features = config.replay, Features(config.kitchen.observation)
    augmentation = Augmentation(replay.state_noise, replay.action_noise, replay.reward_scale)
    sizes = {goal: features.size(GOALS[goal]) for goal in goals}
    return {
        goal: ReplayBuffer(size, ACTION_SIZE, replay.buffer_size, augmentation)
        for goal, size in sizes.items()
    }


@dataclass
class Learner:
    """The controllers and buffers of some goals."""

    config: Config
    controllers: dict[str, SAC]
    buffers: dict[str, ReplayBuffer]

    def __post_init__(self) -> None:
        kitchen = self.config.kitchen
        self._features = Features(kitchen.observation)
        self._shaping = None if kitchen.reward == "sparse" else Shaping(kitchen.reward)

    def remember(self, episode: Episode) -> None:
        """Derives features and rewards, for demonstrations and practice alike.

        Shaping aside, only the last step pays, and only for the episode's own goal.
        """
        goal, terminal = GOALS[episode.goal], episode.outcome != Outcome.TIMEOUT
        rewards = np.zeros(len(episode))
        failed = episode.outcome == Outcome.FAILURE
        rewards[-1] = episode.success - failed * self.config.chains.failure_penalty
        if self._shaping:
            gamma = self.config.replay.gamma
            rewards += self._shaping.rewards(episode.observations, goal, gamma, terminal=terminal)
        self.buffers[episode.goal].add(
            self._features(episode.observations, goal),
            episode.actions,
            rewards,
            terminal=terminal,
            demonstration=episode.demonstration,
        )

    def imitate(self, goal: str, updates: int, rng: np.random.Generator) -> dict[str, float]:
        """Behaviour cloning, while the critics learn what the demonstrations are worth.

        A controller that has practised also clones its own experience, so as to keep its skill.
        """
        controller = self.controllers[goal]
        share = 0.5 if controller.updates else 1.0
        return _run_updates(
            controller.imitate(
                self._batch(goal, rng, share),
                rng,
                critic=controller.imitation_updates % _IMITATION_STEPS_A_CRITIC_STEP == 0,
            )
            for _ in range(updates)
        )

    def offline_update(self, goal: str, updates: int, rng: np.random.Generator) -> dict[str, float]:
        """Behaviour-regularised updates, for data that the controller does not add to."""
        controller, weight = self.controllers[goal], self.config.offline_training.offline_imitation
        return _run_updates(
            controller.offline_update(self._batch(goal, rng, _OFFLINE_DEMO_SHARE), rng, weight)
            for _ in range(updates)
        )

    def learn(self, goal: str, updates: int, rng: np.random.Generator) -> dict[str, float]:
        """SAC updates. Returns the mean losses."""
        controller, shares = self.controllers[goal], self.config.replay.demo_share
        share = None
        if shares is not None:
            moments = np.linspace(0, self.config.sac.imitation_fade, len(shares))
            share = float(np.interp(controller.updates, moments, shares))
        return _run_updates(
            controller.update(self._batch(goal, rng, share), rng) for _ in range(updates)
        )

    def _batch(self, goal: str, rng: np.random.Generator, share: float | None) -> Batch:
        replay = self.config.replay
        return self.buffers[goal].sample(
            replay.batch_size,
            rng,
            gamma=replay.gamma,
            n_step=replay.n_step,
            demonstration_share=share,
        )


def _run_updates(metrics: Iterable[dict[str, float]]) -> dict[str, float]:
    """Runs the updates that give these metrics, and averages them."""
    values = defaultdict(list)
    for entry in metrics:
        for name, value in entry.items():
            values[name].append(value)
    return {name: sum(series) / len(series) for name, series in values.items()}
