"""A student: a policy that acts from pictures, the robot's own joints and a sentence.

Its network is that of `meta_agent.distilling.network`, here in numpy so that it runs without torch.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # its slow submodules load at first use, so other policies don't wait for them
from numpy.lib.stride_tricks import sliding_window_view

from brigade_errors import InputError
from checkpoints.migrations import Arrays
from checkpoints.store import Checkpoint
from meta_agent.language.reader import Reader
from wrappers.goals import Goal, GoalError, GoalSet

CONVOLUTIONS = ((32, 4, 4, 0), (64, 3, 2, 1), (64, 3, 2, 1))
"""Each camera's layers: their channels, kernel size, stride and padding."""
BLOCKS = 3
"""The residual blocks that follow."""
GREY, CONTRAST = 128.0, 64.0
"""The network is given (picture - GREY) / CONTRAST."""


@dataclass(frozen=True)
class StudentWeights:
    """All that a `Student` needs."""

    goal_set: GoalSet
    reader: Reader
    cameras: tuple[str, ...]
    size: tuple[int, int]
    """The pictures' width and height."""
    blind: bool
    """Whether it learned from blank pictures."""
    network: Mapping[str, np.ndarray]
    save: str | None = None
    fallback: str | None = None
    """These two are as in `PolicyWeights`."""

    def provenance(self) -> dict[str, str | None]:
        """What a figure says of the weights that it came from."""
        content = b"".join(part.tobytes() for _, part in sorted(self.network.items()))
        digest = hashlib.sha256(content).hexdigest()[:12]
        return {"digest": digest, "save": self.save, "fallback": self.fallback}

    def to_stored(self) -> tuple[dict[str, Any], Arrays]:
        """Its facts and arrays in a checkpoint. docs/runs.md describes them."""
        reader = self.reader
        student = {"cameras": self.cameras, "size": self.size, "blind": self.blind}
        student |= {"goals": reader.goals, "senses": reader.senses, "terms": reader.terms}
        arrays = {"network": dict(self.network), "reader": {"weights": reader.weights}}
        return {"policy": self.goal_set.to_table() | {"student": student}}, arrays

    @classmethod
    def from_stored(cls, saved: Checkpoint) -> "StudentWeights":
        """The inverse of `to_stored`."""
        policy, arrays = saved.facts["policy"], saved.arrays
        facts = policy["student"]
        return cls(
            GoalSet.from_table(policy, saved.run),
            Reader(facts["goals"], facts["senses"], facts["terms"], arrays["reader"]["weights"]),
            tuple(facts["cameras"]),
            tuple(facts["size"]),
            facts["blind"],
            arrays["network"],
            str(saved.folder),
            saved.damage,
        )


class Student:
    """Does what each observation's sentence asks. `load_policy` makes one.

    All that it remembers is the goal that it is working on. When the sentence changes, it keeps to
    that goal until it has let go and left the part, as the controllers that taught it do.
    """

    def __init__(self, weights: StudentWeights) -> None:
        self.cameras, self.size, self.blind = weights.cameras, weights.size, weights.blind
        """What it learned to see: by which cameras, at what width and height, and whether blank."""
        self.goals = tuple(weights.reader.goals)
        self.goal_set, self.scene = weights.goal_set, weights.goal_set.scene
        self.gravity, self.provenance = self.scene.gravity, weights.provenance()
        self._network, self._reader = weights.network, weights.reader
        self._active: int | None = None

    @property
    def active_goal(self) -> str | None:
        """The goal that it is working on, or is still letting go of."""
        return None if self._active is None else self.goals[self._active]

    def names(self, goals: Iterable[str | Goal]) -> tuple[str, ...]:
        """The proper names of these goals and groups. It refuses any that it has not learned."""
        names = self.goal_set.names(goals, repeats=True)
        if missing := [name for name in dict.fromkeys(names) if name not in self.goals]:
            known = ", ".join(self.goals)
            raise GoalError(f"this student has not learned {missing[0]}; its goals are {known}")
        return names

    def reset(self) -> None:
        """Starts an episode."""
        self._active = None

    def act(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The next action, from the `pixels`, `agent_pos` and `task` of the instruction test."""
        pictures, joints, sentence = self._checked(observation)
        asked = self._reader.read(sentence)
        active = asked if self._active is None else self._active
        action, hands_over = forward(
            self._network, pictures, joints, cue(len(self.goals), active, asked)
        )
        self._active = asked if hands_over else active
        return action

    def _checked(self, observation: Any) -> tuple[np.ndarray, np.ndarray, str]:
        (width, height), count = self.size, len(self.scene.robot.observed)
        try:
            pictures = np.stack([observation["pixels"][camera] for camera in self.cameras])
            joints, sentence = np.asarray(observation["agent_pos"], np.float32), observation["task"]
            fits = pictures.shape[1:] == (height, width, 3) and pictures.dtype == np.uint8
            fits = fits and joints.shape == (count,) and bool(np.isfinite(joints).all())
        except (LookupError, TypeError, ValueError):
            fits = False
        if not (fits and isinstance(sentence, str)):
            raise InputError(
                f"this student's act() takes a dictionary: `pixels` with bytes of shape ({height}, "
                f"{width}, 3) for {' and '.join(self.cameras)}; `agent_pos` with {count} finite "
                "numbers; and `task` with a sentence"
            )
        return np.zeros_like(pictures) if self.blind else pictures, joints, sentence


def cue(goals: int, active: int, asked: int) -> np.ndarray:
    """What the network is told: a 1 for the active goal, and at the end whether it is still asked
    for. If it is not, it is done, and the hand should let go."""
    return np.append(np.arange(goals) == active, active == asked).astype(np.float32)


def forward(
    network: Mapping[str, np.ndarray], pictures: np.ndarray, joints: np.ndarray, cue: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The action for one observation, and whether to hand over to the goal that is asked for."""

    def linear(name: str, x: np.ndarray) -> np.ndarray:
        weight = network[f"{name}.weight"]
        return np.asarray(x @ weight.reshape(len(weight), -1).T + network[f"{name}.bias"])

    def see(eye: str, picture: np.ndarray) -> np.ndarray:
        x = (picture.astype(np.float32) - GREY) / CONTRAST
        for layer, (_, kernel, stride, padding) in enumerate(CONVOLUTIONS):
            x = np.pad(x, [(padding, padding), (padding, padding), (0, 0)])
            patches = sliding_window_view(x, (kernel, kernel), (0, 1))[::stride, ::stride]
            rows = patches.reshape(-1, patches[0, 0].size)
            x = linear(f"{eye}.convolutions.{layer}", rows).clip(0).reshape(*patches.shape[:2], -1)
        return linear(f"{eye}.summary", x.transpose(2, 0, 1).ravel())

    seen = [see(f"eyes.{number}", picture) for number, picture in enumerate(pictures)]
    felt = (joints - network["centre"]) * network["scale"]
    x = linear("join", np.concatenate((*seen, felt, cue)))
    for block in range(BLOCKS):
        normalised = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
        hidden = linear(f"blocks.{block}.first", np.concatenate((normalised, cue)))
        x = x + linear(f"blocks.{block}.second", hidden * scipy.special.expit(hidden))
    return np.tanh(linear("action", x)).astype(np.float64), bool(linear("hand_over", x) > 0)
