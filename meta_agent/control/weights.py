"""What a run has learned, as plain arrays: the part that both of its checkpoints hold."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from checkpoints.files import CheckpointError
from checkpoints.run import Run
from checkpoints.store import Arrays, Checkpoint, CheckpointStore


@dataclass(frozen=True)
class PolicyWeights:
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

    def laid_over(self, older: "PolicyWeights") -> "PolicyWeights":
        """This one, with the goals that only `older` has."""
        kept = [goal for goal in older.controllers if goal not in self.controllers]
        if kept and older._kind() != self._kind():
            raise CheckpointError(
                f"the controllers saved for {', '.join(kept)} have other layer widths, inputs or "
                f"gravity: {older._kind()}, not {self._kind()}; move them elsewhere first"
            )
        return replace(
            self,
            controllers={goal: goal for goal in kept} | self.controllers,
            weights={goal: older.weights_for(goal) for goal in kept} | self.weights,
            counts={goal: older.counts[older.controllers[goal]] for goal in kept} | self.counts,
            costs=older.costs | self.costs,
        )

    def actors_only(self) -> "PolicyWeights":
        """Enough to act, at a third of the size."""
        weights = {
            controller: {name: part for name, part in parts.items() if name.startswith("actor.")}
            for controller, parts in self.weights.items()
        }
        return replace(self, weights=weights)

    def _kind(self) -> tuple[tuple[int, ...], str, float]:
        return hidden_widths(next(iter(self.weights.values()))), self.observation, self.gravity

    def facts(self) -> dict[str, Any]:
        """Its entry among a checkpoint's facts."""
        names = "controllers", "counts", "observation", "carry_action", "gravity"
        return {"repertoire": {name: getattr(self, name) for name in names}}

    def arrays(self) -> Arrays:
        """Its groups among a checkpoint's arrays."""
        weights = {f"weights/{name}": arrays for name, arrays in self.weights.items()}
        return {**weights, "costs": self.costs}

    def save(self, store: CheckpointStore, merit: Sequence[float] = (), step: int = 0) -> None:
        """Writes it as a `best` checkpoint, with the score that a later one has to match."""
        store.save(self.facts() | {"merit": list(merit), "step": step}, self.arrays())

    @classmethod
    def load(cls, run: str | Path, checkpoint: str | int = "best") -> "PolicyWeights":
        """That of a run's folder, or of `pretrained`. An epoch's has no critics."""
        saved = Run.open(run).checkpoint(checkpoint).load()
        if saved.damage:
            warnings.warn(f"{saved.damage}; using the save before it", stacklevel=2)
        return cls.from_checkpoint(saved)

    @classmethod
    def from_checkpoint(cls, saved: Checkpoint) -> "PolicyWeights":
        facts = saved.facts["repertoire"]
        weights = {name: saved.arrays[f"weights/{name}"] for name in facts["counts"]}
        return cls(weights=weights, costs=saved.arrays.get("costs", {}), **facts)


def actor_layers(weights: Mapping[str, np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weights and biases of `sac.networks.Actor`, in order."""
    numbers = sorted({int(name.split(".")[2]) for name in weights if name.startswith("actor.")})
    return [
        (weights[f"actor.layers.{number}.weight"], weights[f"actor.layers.{number}.bias"])
        for number in numbers
    ]


def likeliest_action(layers: Sequence[tuple[np.ndarray, np.ndarray]], x: np.ndarray) -> np.ndarray:
    """What an actor does when tested, from one row of features or many."""
    *hidden, (last_weight, last_bias) = layers
    for weight, bias in hidden:
        x = np.maximum(x @ weight.T + bias, 0.0)
    return np.tanh(x @ last_weight.T + last_bias)[..., : len(last_bias) // 2].astype(np.float64)


def hidden_widths(weights: Mapping[str, np.ndarray]) -> tuple[int, ...]:
    return tuple(len(bias) for _, bias in actor_layers(weights)[:-1])
