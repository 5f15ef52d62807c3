"""The table from goals to controllers: making it, and moving weights into and out of it."""

import copy
import dataclasses
import itertools
import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from brigade_errors import SettingError, argument
from meta_agent.config.settings import Config
from meta_agent.control.costs import HandoverCosts
from meta_agent.control.weights import Network, PolicyWeights
from meta_agent.training.resources import check_memory
from meta_agent.viewing.console import Say
from sac import edits
from sac.agent import SAC
from sac.agreement import fast_matches_reference
from wrappers.features import Features
from wrappers.goals import GoalSet
from wrappers.scene import ACTION_SIZE

_LARGE_PRODUCT = 512 * 512 * 128
"""From this many hidden weights times batch rows on, `auto` takes a GPU. An update then takes a
core over 10 ms, which is several times what torch spends on launching one."""


def resolve_backend(config: Config, say: Say) -> Config:
    """The settings with the device and the update that will really be used.

    It refuses what this machine can't run: a missing GPU, or networks too large for its memory.
    """
    check_memory(config)
    device, update = config.device, config.update
    if device == "auto":
        weights = sum(a * b for a, b in itertools.pairwise(config.sac.hidden))
        large = weights * config.replay.batch_size >= _LARGE_PRODUCT
        device = "cuda" if large and _has_cuda() else "cpu"
    if device == "cuda":
        if not _has_cuda():
            raise SettingError(
                f"{argument('device', 'cuda')}: PyTorch finds no CUDA device; use cpu or auto"
            )
        update = "reference"
    elif update == "fast" and not fast_matches_reference(config.sac):
        say("sac/losses.py or sac/networks.py has changed; using the reference update in them.")
        update = "reference"
    return dataclasses.replace(config, device=device, update=update)


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def make_controllers(
    config: Config, goal_set: GoalSet, table: Mapping[str, str] | None = None, *, focus: bool = True
) -> dict[str, SAC]:
    """An untrained controller for each goal. Goals to which a `table` gives one name share one.

    With `focus`, a controller ignores the features that are distractors to all its goals.
    """
    table = table or {goal: goal for goal in config.goals}
    features, named = Features(config.kitchen.observation), {}
    for goal, name in table.items():
        if name not in named:
            seed = np.random.SeedSequence([config.seed, zlib.crc32(name.encode())])
            distractors = [features.distractors(goal_set[g]) for g in table if table[g] == name]
            named[name] = SAC(
                features.size(goal_set[goal]),
                ACTION_SIZE,
                config.sac,
                seed=int(seed.generate_state(1)[0]),
                device=config.device,
                fast=config.update == "fast",
                ignored=set.intersection(*distractors) if focus else (),
            )
    return {goal: named[name] for goal, name in table.items()}


def name_controllers(controllers: Mapping[str, SAC]) -> dict[str, str]:
    """The table for `make_controllers`: a controller is named after the first goal it serves."""
    names: dict[int, str] = {}
    return {goal: names.setdefault(id(agent), goal) for goal, agent in controllers.items()}


def is_trained(controller: SAC) -> bool:
    return bool(controller.updates or controller.imitation_updates)


def policy_weights(
    config: Config,
    goal_set: GoalSet,
    controllers: Mapping[str, SAC],
    costs: HandoverCosts | None = None,
) -> PolicyWeights:
    """A copy of what the controllers have learned."""
    table = name_controllers(controllers)
    named = {name: controllers[name] for name in table.values()}
    return PolicyWeights(
        goal_set=goal_set,
        controllers=table,
        networks={
            name: Network(
                agent.weights(),
                agent.updates,
                agent.imitation_updates,
                config.chains.let_go and goal_set[name].precise,
            )
            for name, agent in named.items()
        },
        costs=copy.deepcopy(costs) or HandoverCosts(goal_set),
        observation=config.kitchen.observation,
        hidden=config.sac.hidden,
        layer_norm=config.sac.layer_norm,
        carry_action=config.chains.carry_action,
        gravity=config.kitchen.gravity,
        edited_actor=edits.actor_edit(),
    )


def adopt(
    source: PolicyWeights, goals: Iterable[str], controllers: Mapping[str, SAC], name: str
) -> None:
    """Loads these goals' weights and update counts into their controllers."""
    for goal in goals:
        network, controller = source.network(goal), controllers[goal]
        check_fit(controller, network.weights, f"the {goal} controller in {name}")
        controller.load_weights(network.weights)
        controller.updates = network.updates
        controller.imitation_updates = network.imitation_updates


def check_fit(controller: SAC, weights: Mapping[str, np.ndarray], source: str) -> None:
    """Refuses weights that are not the whole of the controller's actor, or critics, or both."""
    networks = {name.split(".")[0] for name in weights}
    own = {n: part.shape for n, part in controller.weights().items() if n.split(".")[0] in networks}
    if own != {name: part.shape for name, part in weights.items()}:
        raise SettingError(
            f"{source} has other network sizes or inputs; its hidden widths, layer norm and "
            f"observation set must be this run's, whose widths are {controller.settings.hidden}"
        )
