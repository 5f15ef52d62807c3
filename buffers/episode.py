"""The one form in which experience is passed around and stored."""

import enum
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brigade_errors import InputError


class Outcome(enum.IntEnum):
    """How an attempt at a goal ended. Only after a time-out could it have gone on."""

    TIMEOUT = 0
    SUCCESS = 1
    FAILURE = 2


@dataclass(frozen=True)
class Episode:
    """One attempt at one goal, as raw numbers from which features and rewards are derived."""

    goal: str
    observations: np.ndarray
    """(T + 1, numbers) float32: the scene's observation before each action, and after the last."""
    actions: np.ndarray
    """(T, servos) float32."""
    outcome: Outcome
    demonstration: bool = False
    log_probs: np.ndarray | None = None
    """(T,): the log-density with which each action was chosen, if its file says."""

    def __post_init__(self) -> None:
        for name in ("observations", "actions"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), np.float32))
        if not 0 < len(self.actions) == len(self.observations) - 1:
            raise InputError(
                "an episode needs at least one action, and one observation more than actions; "
                f"this has {len(self.actions)} and {len(self.observations)}"
            )

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def success(self) -> bool:
        return self.outcome == Outcome.SUCCESS

    @property
    def failure(self) -> bool:
        return self.outcome == Outcome.FAILURE

    def padded(self, width: int) -> "Episode":
        """With zeros at the end of each observation, up to this width."""
        more = width - self.observations.shape[1]
        return replace(self, observations=np.pad(self.observations, ((0, 0), (0, more))))

    def part(self, moments: np.ndarray) -> "Episode":
        """Only the observations at these rising indices, each but the last with its action."""
        steps = moments[:-1]
        return replace(
            self,
            observations=self.observations[moments],
            actions=self.actions[steps],
            log_probs=None if self.log_probs is None else self.log_probs[steps],
        )


def checksum(episode: Episode) -> str:
    """Knows an episode by its contents, whichever file it came from."""
    content = episode.goal.encode() + episode.observations.tobytes() + episode.actions.tobytes()
    return hashlib.sha256(content).hexdigest()[:16]


def pack(episodes: Sequence[Episode]) -> dict[str, np.ndarray]:
    """One goal's episodes as a few flat arrays."""
    arrays = {
        "observations": np.concatenate([episode.observations for episode in episodes]),
        "actions": np.concatenate([episode.actions for episode in episodes]),
        "lengths": np.array([len(episode) for episode in episodes], np.int64),
        "outcomes": np.array([episode.outcome for episode in episodes], np.int8),
        "demonstrations": np.array([episode.demonstration for episode in episodes]),
    }
    if known := [episode.log_probs for episode in episodes if episode.log_probs is not None]:
        arrays["log_probs"] = np.concatenate(known)
        arrays["has_log_probs"] = np.array([episode.log_probs is not None for episode in episodes])
    return arrays


def unpack(goal: str, arrays: Mapping[str, np.ndarray]) -> list[Episode]:
    """The inverse of `pack`."""
    lengths = arrays["lengths"]
    counts = lengths * arrays.get("has_log_probs", 0)
    log_probs = np.split(arrays.get("log_probs", np.empty(0)), np.cumsum(counts)[:-1])
    parts = zip(
        np.split(arrays["observations"], np.cumsum(lengths + 1)[:-1]),
        np.split(arrays["actions"], np.cumsum(lengths)[:-1]),
        map(Outcome, arrays["outcomes"].tolist()),
        arrays["demonstrations"].tolist(),
        (part if len(part) else None for part in log_probs),
        strict=True,
    )
    return [Episode(goal, *part) for part in parts]
