"""The instruction test: the test of commands, with each command given in words as its turn comes.

The policy is shown pictures, the robot's own joints and that sentence, and nothing else.
"""

import contextlib
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol

import gymnasium as gym
import numpy as np

from brigade_errors import InputError, checked
from meta_agent.control.policy import Policy
from meta_agent.control.student import Student
from meta_agent.evaluation.commands import CommandEpisode
from meta_agent.evaluation.playing import Acting
from meta_agent.language.understanding import SentenceError
from wrappers.goals import Goal
from wrappers.goals.starts import pick
from wrappers.phrasings import seen_phrasings, unseen_phrasings
from wrappers.rendering.screen import Screen, Size
from wrappers.scene import Scene

Phrasings = Literal["seen", "unseen"]


class Follower(Protocol):
    """What the instruction test needs of a policy. `act` may answer with several actions."""

    def reset(self) -> None: ...

    def act(self, observation: dict[str, Any]) -> np.ndarray: ...


def screen_for(
    policy: object, scene: Scene, cameras: Iterable[str], size: Size | None, blind: bool
) -> Screen:
    """The cameras that a policy is tested through. A student can only have its own."""
    screen = Screen(scene, None, cameras, size)
    if isinstance(policy, Policy) and (screen.cameras or blind):
        raise InputError(
            "a run's controllers read the state, so test them without cameras; `brigade distil` "
            "makes a student of them that sees"
        )
    if not isinstance(policy, Student):
        return screen
    other_cameras = screen.cameras and set(screen.cameras) != set(policy.cameras)
    if other_cameras or (size is not None and screen.size != policy.size):
        own, (width, height) = " and ".join(policy.cameras), policy.size
        raise InputError(
            f"this student learned from {own}, at {width} by {height}, and can't act from other "
            "cameras or sizes; leave those out, or distil another"
        )
    return Screen(scene, None, policy.cameras, policy.size)


class Instructor:
    """Puts commands into words, and makes the observations of the instruction test."""

    def __init__(
        self, goals: Sequence[Goal], screen: Screen, phrasings: Phrasings, blind: bool
    ) -> None:
        is_seen = checked("phrasings", Phrasings, phrasings) == "seen"
        self._sentences = {g: (seen_phrasings if is_seen else unseen_phrasings)(g) for g in goals}
        self.goals = sorted(self._sentences, key=lambda goal: goal.name)
        """In this order, an episode depends on its seed and on nothing else."""
        self._screen, self._blind = screen, checked("blind", bool, blind)
        self.label = f"{phrasings} phrasings{', blank pictures' if blind else ''}"

    def space(self) -> gym.spaces.Dict:
        texts = [text for sentences in self._sentences.values() for text in sentences]
        task = gym.spaces.Text(max(map(len, texts)), charset=frozenset("".join(texts)))
        return gym.spaces.Dict({**self._screen.space(), "task": task})

    def sentence(self, episode: CommandEpisode) -> str:
        """The current command's. It depends on the episode's seed, and not on the policy."""
        rng = np.random.default_rng([episode.seed, episode.number + 1])
        return pick(self._sentences[episode.commands[episode.number]], rng)

    def instruct(self, policy: Follower | Policy, episode: CommandEpisode) -> Acting:
        """Resets a policy, and gives what plays this episode with it."""
        if isinstance(policy, Policy):
            return _FromState(policy, self, episode)
        return _Instructed(policy, self, episode)

    def observe(self, episode: CommandEpisode, observation: np.ndarray) -> dict[str, Any]:
        return self._screen.observe(observation, self._blind) | {"task": self.sentence(episode)}


class _Instructed:
    """Plays one episode with a `Follower`. What is left of a chunk of its actions is dropped once
    the sentence changes."""

    def __init__(self, follower: Follower, instructor: Instructor, episode: CommandEpisode) -> None:
        self._follower, self._instructor, self._episode = follower, instructor, episode
        self._chunk, self._chunk_for = deque[np.ndarray](), 0
        follower.reset()

    def act(self, observation: np.ndarray) -> np.ndarray:
        if not self._chunk or self._chunk_for != self._episode.number:
            try:
                answer = self._follower.act(self._instructor.observe(self._episode, observation))
            except SentenceError:  # a student that can't read the sentence fails that command
                answer = np.zeros(self._episode.scene.robot.action_size)
            self._chunk, self._chunk_for = deque(_actions_in(answer)), self._episode.number
        return self._chunk.popleft()


def _actions_in(answer: Any) -> list[Any]:
    """The rows of a chunk. Anything else is taken for one action, and is checked as one."""
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if (chunk := np.array(answer)).ndim == 2 and len(chunk):
            return list(chunk)
    return [answer]


class _FromState:
    """Plays one episode with one of Brigade's own policies, which is given the true state and has
    to understand each sentence. It shows what the test's rules allow at best."""

    def __init__(self, policy: Policy, instructor: Instructor, episode: CommandEpisode) -> None:
        self._policy, self._instructor, self._episode = policy, instructor, episode
        self._told = -1
        policy.reset()

    def act(self, observation: np.ndarray) -> np.ndarray:
        if self._told != self._episode.number:
            self._told = self._episode.number
            with contextlib.suppress(SentenceError):  # it then fails that command
                self._policy.add(self._policy.understand(self._instructor.sentence(self._episode)))
        return self._policy.act(observation)
