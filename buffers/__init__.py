"""Experience as arrays: episodes, replay and augmentation."""

from buffers.augmentation import Augmentation
from buffers.episode import Episode, Outcome
from buffers.replay import Batch, ReplayBuffer

__all__ = ["Augmentation", "Batch", "Episode", "Outcome", "ReplayBuffer"]
