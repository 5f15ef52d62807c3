"""What a run has learned, as plain arrays: how checkpoints store them, and the actor of
sac/networks.py in numpy, so that a trained policy runs without torch."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from checkpoints.files import CheckpointError
from checkpoints.migrations import Arrays
from checkpoints.run import Run, StudentError, is_student
from checkpoints.store import Checkpoint, CheckpointStore
from meta_agent.control.planner import HandoverCosts
from wrappers.goals import GoalSet
from wrappers.goals.features import Features
from wrappers.scene import Scene

_PLAIN = ("observation", "hidden", "layer_norm", "carry_action", "edited_actor")
"""The fields that a checkpoint stores as they are."""


@dataclass(frozen=True)
class Network:
    """One controller's averaged actor and critics, and how much it has been trained."""

    weights: dict[str, np.ndarray]
    updates: int
    imitation_updates: int
    inputs: tuple[str, ...]
    """The names of the features that it reads."""

    @property
    def actor(self) -> dict[str, np.ndarray]:
        return {name: part for name, part in self.weights.items() if name.startswith("actor.")}


@dataclass(frozen=True)
class PolicyWeights:
    """All that a `Policy` needs, and that another run needs in order to start from this one."""

    goal_set: GoalSet
    controllers: dict[str, Network]
    """Each trained goal's networks."""
    costs: HandoverCosts
    observation: str
    hidden: tuple[int, ...]
    layer_norm: bool
    carry_action: bool
    edited_actor: str | None = None
    """If the actor in sac/networks.py had been edited when these were trained, its digest."""
    save: str | None = None
    """The folder that they were loaded from."""
    fallback: str | None = None
    """What was wrong with a later save, if these were loaded in its place."""

    @property
    def shape(self) -> dict[str, Any]:
        """The settings that a run must share in order to use these networks."""
        return {name: getattr(self, name) for name in ("hidden", "layer_norm", "observation")}

    @functools.cached_property
    def digest(self) -> str:
        """A name for the actors' weights, which is the same in every checkpoint that holds them."""
        digest = hashlib.sha256()
        for goal in sorted(self.controllers):
            digest.update(goal.encode())
            for _, part in sorted(self.controllers[goal].actor.items()):
                digest.update(part.tobytes())
        return digest.hexdigest()[:12]

    def provenance(self) -> dict[str, str | None]:
        """What a figure says of the weights that it came from."""
        return {"digest": self.digest, "save": self.save, "fallback": self.fallback}

    @property
    def trained_goals(self) -> GoalSet:
        """Its goals, less the built-in ones that it has no controller for. Another run takes those
        as they are today."""
        unused = set(filter(self.scene.is_built_in, self.goal_set)) - self.controllers.keys()
        return self.goal_set.only(name for name in self.goal_set if name not in unused)

    @property
    def scene(self) -> Scene:
        """The scene that they were trained in."""
        return self.goal_set.scene

    def actor(self, goal: str) -> Callable[[np.ndarray], np.ndarray]:
        """The function from features to the likeliest action of this goal's actor."""
        weights = self.controllers[goal].actor
        if self.edited_actor is None:
            return functools.partial(likeliest_action, actor_layers(weights))
        from sac import edits  # only the user's own torch code can run an edited actor

        fault = "these weights were trained with another edit of the actor in sac/networks.py"
        if self.edited_actor != edits.actor_edit():
            if edits.actor_edit() is None:
                raise CheckpointError(f"{fault}; put that edit back in order to use them")
            warnings.warn(f"{fault}; they run in the actor as it is now", stacklevel=1)
        sizes = len(self.controllers[goal].inputs), self.scene.robot.action_size
        try:
            return edits.torch_actor(weights, *sizes, self.hidden)
        except RuntimeError:
            raise CheckpointError(f"{fault}, and don't fit the actor as it is now") from None

    def with_simulator_of(self, goal_set: GoalSet) -> "PolicyWeights":
        """These weights, in any environment of the user's that those goals are played in. A run
        does not store that."""
        scene = replace(self.scene, simulator=goal_set.scene.simulator)
        return replace(self, goal_set=self.goal_set.in_scene(scene))

    def laid_over(self, older: "PolicyWeights") -> "PolicyWeights":
        """These, with the goals that only `older` has."""
        kept = [goal for goal in older.controllers if goal not in self.controllers]
        theirs, ours = (
            (one.hidden, one.observation, one.scene.physical, one.edited_actor)
            for one in (older, self)
        )
        if kept and theirs != ours:
            raise CheckpointError(
                f"the controllers saved for {', '.join(kept)} have other networks, inputs or "
                f"scene: {theirs}, not {ours}; move them elsewhere first"
            )
        goal_set = (self.goal_set | older.goal_set).replacing(older.goal_set[goal] for goal in kept)
        costs = HandoverCosts(goal_set)
        for source in (older.costs, self.costs):
            costs.adopt(source)
        controllers = {goal: older.controllers[goal] for goal in kept} | self.controllers
        return replace(self, goal_set=goal_set, controllers=controllers, costs=costs)

    def actors_only(self) -> "PolicyWeights":
        """Leaves out the critics, which are two thirds of the size and are not needed to act."""
        networks = {name: replace(one, weights=one.actor) for name, one in self.controllers.items()}
        return replace(self, controllers=networks)

    def to_stored(self) -> tuple[dict[str, Any], Arrays]:
        """Its facts and arrays in a checkpoint. docs/runs.md describes them."""
        policy = {
            **self.goal_set.to_table(),
            "networks": {
                name: {
                    "updates": network.updates,
                    "imitation_updates": network.imitation_updates,
                    "inputs": network.inputs,
                    "outputs": self.scene.robot.action_names,
                }
                for name, network in self.controllers.items()
            },
            **{name: getattr(self, name) for name in _PLAIN},
            "cost_terms": self.costs.terms,
        }
        arrays = {f"weights/{name}": network.weights for name, network in self.controllers.items()}
        return {"policy": policy}, arrays | {"costs": self.costs.sums}

    @classmethod
    def from_stored(cls, saved: Checkpoint) -> "PolicyWeights":
        """The inverse of `to_stored`. It refuses networks whose inputs can't be given."""
        if is_student(saved):
            raise StudentError(saved.run)
        policy = saved.facts["policy"]
        goal_set, networks = GoalSet.from_table(policy, saved.run), {}
        features = Features(goal_set.scene, policy["observation"])
        for name, row in policy["networks"].items():
            outputs = list(goal_set.scene.robot.action_names)
            if not features.has(goal_set[name], row["inputs"]) or row["outputs"] != outputs:
                raise CheckpointError(
                    f"the {name} controller in {saved.folder} was trained on other inputs or "
                    "outputs than wrappers/goals/features.py and its scene have now"
                )
            counts = row["updates"], row["imitation_updates"]
            networks[name] = Network(saved.arrays[f"weights/{name}"], *counts, tuple(row["inputs"]))
        costs = HandoverCosts(goal_set)
        costs.terms, costs.sums = policy["cost_terms"], saved.arrays.get("costs", {})
        plain = {name: policy[name] for name in _PLAIN}
        plain |= {"hidden": tuple(policy["hidden"]), "save": str(saved.folder)}
        return cls(goal_set, networks, costs, **plain, fallback=saved.damage)

    def write(
        self,
        store: CheckpointStore,
        merit: Sequence[float] = (),
        step: int = 0,
        test: Sequence[str] = (),
    ) -> None:
        """Saves them as `best` or as an epoch, with the merit that a later `best` has to match.

        `test` says what was unusual in the evaluation that found that merit.
        """
        facts, arrays = self.to_stored()
        selection = {"merit": list(merit), "step": step, "test": list(test)}
        store.save(facts | {"selection": selection}, arrays)

    @classmethod
    def load(cls, run: str | Path, checkpoint: str | int = "best") -> "PolicyWeights":
        """Those in a run's folder, or in a shipped run. An epoch's have no critics."""
        return cls.from_stored(Run.open(run).load(checkpoint))


Layers = Sequence[tuple[np.ndarray, np.ndarray]]


def actor_layers(weights: Mapping[str, np.ndarray]) -> Layers:
    """The actor's weights and biases, in order."""
    numbers = sorted({int(name.split(".")[2]) for name in weights if name.startswith("actor.")})
    layers = (f"actor.layers.{number}" for number in numbers)
    return [(weights[f"{layer}.weight"], weights[f"{layer}.bias"]) for layer in layers]


def likeliest_action(layers: Layers, x: np.ndarray) -> np.ndarray:
    """What an actor does when tested, from one row of features or many."""
    *hidden, (last_weight, last_bias) = layers
    for weight, bias in hidden:
        x = np.maximum(x @ weight.T + bias, 0.0)
    return np.tanh(x @ last_weight.T + last_bias)[..., : len(last_bias) // 2].astype(np.float64)


def hidden_widths(weights: Mapping[str, np.ndarray]) -> tuple[int, ...]:
    """The widths of the actor's hidden layers."""
    return tuple(len(bias) for _, bias in actor_layers(weights)[:-1])
