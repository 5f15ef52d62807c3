"""The cores and the memory that a run may use, inside a container too."""

import itertools

import joblib

from brigade_errors import SettingError, argument
from buffers.memory import free_memory
from meta_agent.config.settings import Config

PROCESS_BYTES = 350_000_000
"""About what a worker, or a sweep's trial, takes with the default settings."""
_COPIES_OF_A_WEIGHT = 15
"""A weight has a gradient, Adam's two moments and an average or target. A save copies them."""
_COPIES_OF_AN_ACTIVATION = 6


def process_count() -> int:
    """How many processes to run: one for each core of the CPU quota, as far as memory allows."""
    return max(1, min(joblib.cpu_count(), free_memory() // PROCESS_BYTES))


def worker_count(config: Config) -> int:
    """As many workers as were asked for, or as fit; never more than there are goals."""
    default = 1 if config.device == "cuda" else process_count()
    return min(config.workers or default, len(config.goals))


def overlaps(config: Config) -> bool:
    """Whether there are two cores for each goal, so that its worker can learn while it plays."""
    cores = config.workers or joblib.cpu_count()
    return config.update == "fast" and cores >= 2 * len(config.goals)


def check_memory(config: Config) -> None:
    """Refuses networks and batches whose hidden layers alone can't fit into memory."""
    hidden = config.sac.hidden
    weights = 3 * sum(a * b for a, b in itertools.pairwise(hidden))  # an actor and two critics
    activations = config.replay.batch_size * sum(hidden)
    floats = _COPIES_OF_A_WEIGHT * weights + _COPIES_OF_AN_ACTIVATION * activations
    needed, free = 4 * floats * len(config.goals), free_memory()
    if needed > free:
        raise SettingError(
            f"these networks need at least {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free; lower {argument('hidden')} or {argument('batch_size')}"
        )
