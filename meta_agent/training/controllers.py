"""A run's controllers: making them for this machine, and copying what they have learned."""

import copy
import dataclasses
import itertools
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from brigade_errors import SettingError, argument
from meta_agent.config.extras import checked_device
from meta_agent.config.settings import Config
from meta_agent.console import Say
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.weights import Network, PolicyWeights
from meta_agent.processes import free_memory
from sac import edits
from sac.agent import SAC
from sac.agreement import fast_matches_reference
from wrappers.goals import Goal, GoalSet
from wrappers.goals.features import Features
from wrappers.scene import Scene

_COPIES_OF_A_WEIGHT = 15
"""A weight has a gradient, Adam's two moments and an average or target. A save copies them."""
_COPIES_OF_AN_ACTIVATION = 6
_LARGE_PRODUCT = 512 * 512 * 128
"""From this many hidden weights times batch rows on, `auto` takes a GPU. An update then takes a
core over 10 ms. On a GPU it takes about 7 ms, which torch spends on launching its operations."""


def resolve_backend(config: Config, say: Say) -> Config:
    """The settings with the device and the update that will really be used.

    It refuses what this machine can't run: a missing GPU, or networks too large for its memory.
    """
    check_memory(config)
    device, update = config.device, config.update
    if device == "auto":
        weights = sum(a * b for a, b in itertools.pairwise(config.sac.hidden))
        large = weights * config.replay.batch_size >= _LARGE_PRODUCT
        device = device if large else "cpu"
    if (device := checked_device(device)) == "cuda":
        update = "reference"
    elif update == "fast" and not fast_matches_reference(config.sac):
        say("sac/losses.py or sac/networks.py has changed; using the reference update in them.")
        update = "reference"
    return dataclasses.replace(config, device=device, update=update)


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


def make_controller(
    config: Config, scene: Scene, goal: Goal, inputs: Sequence[str] = (), *, focus: bool = True
) -> SAC:
    """An untrained controller, which reads these features or else the usual ones.

    With `focus` it ignores those that are distractors to its goal.
    """
    features = Features(scene, config.world.observation)
    inputs, distractors = inputs or features.names(goal), features.distractors(goal)
    seed = np.random.SeedSequence([config.seed, zlib.crc32(goal.name.encode())])
    return SAC(
        len(inputs),
        scene.robot.action_size,
        config.sac,
        seed=int(seed.generate_state(1)[0]),
        device=config.device,
        fast=config.update == "fast",
        ignored=[place for place, name in enumerate(inputs) if focus and name in distractors],
        inputs=inputs,
    )


def is_trained(controller: SAC) -> bool:
    return bool(controller.updates or controller.imitation_updates)


def policy_weights(
    config: Config,
    goal_set: GoalSet,
    controllers: Mapping[str, SAC],
    costs: HandoverCosts | None = None,
) -> PolicyWeights:
    """A copy of what the controllers have learned."""
    return PolicyWeights(
        goal_set=goal_set,
        controllers={
            name: Network(agent.weights(), agent.updates, agent.imitation_updates, agent.inputs)
            for name, agent in controllers.items()
        },
        costs=copy.deepcopy(costs) or HandoverCosts(goal_set),
        observation=config.world.observation,
        hidden=config.sac.hidden,
        layer_norm=config.sac.layer_norm,
        carry_action=config.chains.carry_action,
        edited_actor=edits.actor_edit(),
    )


def check_fit(controller: SAC, weights: Mapping[str, np.ndarray], source: str) -> None:
    """Refuses weights that are not the whole of the controller's actor, or critics, or both."""
    networks = {name.split(".")[0] for name in weights}
    own = {n: part.shape for n, part in controller.weights().items() if n.split(".")[0] in networks}
    if own != {name: part.shape for name, part in weights.items()}:
        raise SettingError(
            f"{source} has other network sizes or inputs; its hidden widths, layer norm and "
            f"observation set must be this run's, whose widths are {controller.settings.hidden}"
        )
