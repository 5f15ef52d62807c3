"""What a run has learned, as plain arrays: the part that both of its checkpoints hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from checkpoints.store import Arrays, Checkpoint


@dataclass(frozen=True)
class Repertoire:
    """All that a `Policy` needs, and that another run needs in order to start from this one."""

    controllers: dict[str, str]
    """Each goal's controller. Several goals may name the same one."""
    weights: Arrays
    """Each controller's averaged actor and critics."""
    counts: dict[str, list[int]]
    """Each controller's SAC updates and imitation updates."""
    costs: dict[str, np.ndarray]
    """`HandoverCosts.sums`."""
    observation: str
    carry_action: bool
    gravity: float

    def weights_for(self, goal: str) -> dict[str, np.ndarray]:
        return self.weights[self.controllers[goal]]

    def facts(self) -> dict[str, Any]:
        """Its entry among a checkpoint's facts."""
        names = "controllers", "counts", "observation", "carry_action", "gravity"
        return {"repertoire": {name: getattr(self, name) for name in names}}

    def arrays(self) -> Arrays:
        """Its groups among a checkpoint's arrays."""
        weights = {f"weights/{name}": arrays for name, arrays in self.weights.items()}
        return {**weights, "costs": self.costs}

    @classmethod
    def from_checkpoint(cls, saved: Checkpoint) -> "Repertoire":
        facts = saved.facts["repertoire"]
        weights = {name: saved.arrays[f"weights/{name}"] for name in facts["counts"]}
        return cls(weights=weights, costs=saved.arrays.get("costs", {}), **facts)
