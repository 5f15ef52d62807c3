"""What a run has learned, as plain arrays, and the form in which every checkpoint stores that."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from checkpoints.files import CheckpointError, DamagedError
from checkpoints.run import Run
from checkpoints.store import Arrays, Checkpoint, CheckpointStore
from meta_agent.control.actors import actor_layers, likeliest_action
from meta_agent.control.costs import HandoverCosts
from wrappers.features import Features
from wrappers.goals import GoalSet
from wrappers.scene import ACTION_SIZE, SCENE


@dataclass(frozen=True)
class Network:
    """One controller's averaged actor and critics, and how much it has been trained."""

    weights: dict[str, np.ndarray]
    updates: int
    imitation_updates: int
    lets_go: bool = False
    """Whether it was trained to go on until the gripper is clear of the handle."""

    @property
    def actor(self) -> dict[str, np.ndarray]:
        return {name: part for name, part in self.weights.items() if name.startswith("actor.")}


@dataclass(frozen=True)
class PolicyWeights:
    """All that a `Policy` needs, and that another run needs in order to start from this one."""

    goal_set: GoalSet
    controllers: dict[str, str]
    """The name of each goal's network: that of the first goal it serves. Goals may share one."""
    networks: dict[str, Network]
    costs: HandoverCosts
    observation: str
    hidden: tuple[int, ...]
    layer_norm: bool
    carry_action: bool
    gravity: float
    edited_actor: str | None = None
    """If the actor in sac/networks.py had been edited when these were trained, its digest."""
    save: str | None = None
    """The folder that they were loaded from."""
    fallback: str | None = None
    """What was wrong with a later save, if these were loaded in its place."""

    @property
    def shape(self) -> dict[str, Any]:
        """The settings that a run must share in order to use these networks."""
        shape: dict[str, Any] = {
            "hidden": self.hidden,
            "layer_norm": self.layer_norm,
            "observation": self.observation,
        }
        if self.goal_set.any_precise(self.controllers):
            shape["let_go"] = bool(self.letting_go)
        return shape

    @functools.cached_property
    def digest(self) -> str:
        """A name for the actors' weights, which is the same in every checkpoint that holds them."""
        digest = hashlib.sha256()
        for goal in sorted(self.controllers):
            digest.update(goal.encode())
            for _, part in sorted(self.network(goal).actor.items()):
                digest.update(part.tobytes())
        return digest.hexdigest()[:12]

    def provenance(self) -> dict[str, str | None]:
        """What a figure says of the weights that it came from."""
        return {"digest": self.digest, "save": self.save, "fallback": self.fallback}

    def network(self, goal: str) -> Network:
        return self.networks[self.controllers[goal]]

    @property
    def letting_go(self) -> frozenset[str]:
        """The goals whose controllers let go."""
        return frozenset(goal for goal in self.controllers if self.network(goal).lets_go)

    def actor(self, goal: str) -> Callable[[np.ndarray], np.ndarray]:
        """The function from features to the likeliest action of this goal's actor."""
        weights = self.network(goal).actor
        if self.edited_actor is None:
            return functools.partial(likeliest_action, actor_layers(weights))
        from sac import edits  # only the user's own torch code can run an edited actor

        fault = "these weights were trained with another edit of the actor in sac/networks.py"
        if self.edited_actor != edits.actor_edit():
            if edits.actor_edit() is None:
                raise CheckpointError(f"{fault}; put that edit back in order to use them")
            warnings.warn(f"{fault}; they run in the actor as it is now", stacklevel=1)
        inputs = Features(self.observation).size(self.goal_set[goal])
        try:
            return edits.torch_actor(weights, inputs, ACTION_SIZE, self.hidden)
        except RuntimeError:
            raise CheckpointError(f"{fault}, and don't fit the actor as it is now") from None

    def laid_over(self, older: "PolicyWeights") -> "PolicyWeights":
        """These, with the goals that only `older` has."""
        kept = [goal for goal in older.controllers if goal not in self.controllers]
        theirs, ours = ((w.hidden, w.observation, w.gravity, w.edited_actor) for w in (older, self))
        if kept and theirs != ours:
            raise CheckpointError(
                f"the controllers saved for {', '.join(kept)} have other networks, inputs or "
                f"gravity: {theirs}, not {ours}; move them elsewhere first"
            )
        goal_set = self.goal_set | older.goal_set
        costs = HandoverCosts(goal_set)
        for source in (older.costs, self.costs):
            costs.adopt(source.terms, source.sums)
        return replace(
            self,
            goal_set=goal_set,
            controllers={goal: goal for goal in kept} | self.controllers,
            networks={goal: older.network(goal) for goal in kept} | self.networks,
            costs=costs,
        )

    def actors_only(self) -> "PolicyWeights":
        """Leaves out the critics, which are two thirds of the size and are not needed to act."""
        networks = {name: replace(one, weights=one.actor) for name, one in self.networks.items()}
        return replace(self, networks=networks)

    def to_stored(self) -> tuple[dict[str, Any], Arrays]:
        """Its facts and arrays in a checkpoint. docs/runs.md describes them."""
        features = Features(self.observation)
        policy = {
            "goal_set": self.goal_set.to_table(),
            "controllers": self.controllers,
            "networks": {
                name: {
                    "updates": network.updates,
                    "imitation_updates": network.imitation_updates,
                    "lets_go": network.lets_go,
                    "inputs": features.names(self.goal_set[name]),
                    "outputs": SCENE.action_names,
                }
                for name, network in self.networks.items()
            },
            "observation": self.observation,
            "hidden": self.hidden,
            "layer_norm": self.layer_norm,
            "carry_action": self.carry_action,
            "gravity": self.gravity,
            "edited_actor": self.edited_actor,
            "cost_terms": self.costs.terms,
        }
        arrays = {f"weights/{name}": network.weights for name, network in self.networks.items()}
        return {"policy": policy}, arrays | {"costs": self.costs.sums}

    @classmethod
    def from_stored(cls, saved: Checkpoint) -> "PolicyWeights":
        """The inverse of `to_stored`. It refuses networks whose inputs are not today's."""
        policy = saved.facts["policy"]
        goal_set, features = GoalSet.from_table(policy["goal_set"]), Features(policy["observation"])
        networks = {}
        for name, row in policy["networks"].items():
            expected = features.names(goal_set[name]), list(SCENE.action_names)
            if (row["inputs"], row["outputs"]) != expected:
                raise CheckpointError(
                    f"the {name} controller in {saved.folder} was trained on other inputs or "
                    "outputs than wrappers/features.py and the kitchen have now"
                )
            weights = saved.arrays[f"weights/{name}"]
            networks[name] = Network(
                weights, row["updates"], row["imitation_updates"], row.get("lets_go", False)
            )
        costs = HandoverCosts(goal_set)
        costs.adopt(policy["cost_terms"], saved.arrays.get("costs", {}))
        return cls(
            goal_set=goal_set,
            controllers=policy["controllers"],
            networks=networks,
            costs=costs,
            observation=policy["observation"],
            hidden=tuple(policy["hidden"]),
            layer_norm=policy["layer_norm"],
            carry_action=policy["carry_action"],
            gravity=policy["gravity"],
            edited_actor=policy["edited_actor"],
            save=str(saved.folder),
            fallback=saved.damage,
        )

    def write(self, store: CheckpointStore, merit: Sequence[float] = (), step: int = 0) -> None:
        """Saves them as `best` or as an epoch, with the merit that a later `best` has to match."""
        facts, arrays = self.to_stored()
        store.save(facts | {"selection": {"merit": list(merit), "step": step}}, arrays)

    @classmethod
    def load(cls, run: str | Path, checkpoint: str | int = "best") -> "PolicyWeights":
        """Those in a run's folder, or in a shipped run. An epoch's have no critics."""
        found = Run.open(run)
        try:
            saved = found.checkpoint(checkpoint).load(chunks=False)
        except DamagedError as error:
            way_out = "; its `latest` checkpoint is whole" if found.latest.is_whole() else ""
            raise DamagedError(f"{error}{way_out}") from None
        if saved.damage:
            warnings.warn(f"{saved.damage}; using the save before it", stacklevel=2)
        return cls.from_stored(saved)
