"""Experience as arrays: episodes, replay and augmentation."""

from buffers.episode import Episode, Outcome
from buffers.replay import Augmentation, Batch, ReplayBuffer

__all__ = ["Augmentation", "Batch", "Episode", "Outcome", "ReplayBuffer"]
