"""The table from goals to controllers: making it, and moving weights into and out of it."""

import dataclasses
import zlib
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch

from meta_agent.config.settings import Config
from meta_agent.config.values import SettingError
from meta_agent.control.planner import HandoverCosts
from meta_agent.control.weights import PolicyWeights
from sac.agent import SAC
from sac.agreement import fast_matches_reference
from wrappers.features import Features
from wrappers.goals import ACTION_SIZE, GOALS


def resolve_backend(config: Config, say: Callable[[str], None]) -> Config:
    """The settings with the device and the update that will really be used."""
    device, update = config.device, config.update
    if device != "cpu":
        if device == "cuda" and not torch.cuda.is_available():
            raise SettingError("--device cuda: PyTorch finds no CUDA device; use cpu or auto")
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        update = "reference"
    elif update == "fast" and not fast_matches_reference(config.sac):
        say("The fast update differs from the reference in sac/losses.py; using the reference.")
        update = "reference"
    return dataclasses.replace(config, device=device, update=update)


def make_controllers(config: Config, table: Mapping[str, str]) -> dict[str, SAC]:
    """Fresh controllers by goal. Goals to which `table` gives the same name share one."""
    features, named = Features(config.kitchen.observation), {}
    for goal, name in table.items():
        if name not in named:
            seed = np.random.SeedSequence([config.seed, zlib.crc32(name.encode())])
            named[name] = SAC(
                features.size(GOALS[goal]),
                ACTION_SIZE,
                config.sac,
                seed=int(seed.generate_state(1)[0]),
                device=config.device,
                fast=config.update == "fast",
            )
    return {goal: named[name] for goal, name in table.items()}


def name_controllers(controllers: Mapping[str, SAC]) -> dict[str, str]:
    """The table for `make_controllers`: a controller is named after the first goal it serves."""
    names: dict[int, str] = {}
    return {goal: names.setdefault(id(agent), goal) for goal, agent in controllers.items()}


def is_trained(controller: SAC) -> bool:
    return bool(controller.updates or controller.imitation_updates)


def policy_weights(
    config: Config, controllers: Mapping[str, SAC], costs: HandoverCosts
) -> PolicyWeights:
    """A copy of what the controllers have learned."""
    table = name_controllers(controllers)
    named = {name: controllers[name] for name in table.values()}
    return PolicyWeights(
        controllers=table,
        weights={name: agent.weights() for name, agent in named.items()},
        counts={name: [agent.updates, agent.imitation_updates] for name, agent in named.items()},
        costs=dict(costs.sums),
        observation=config.kitchen.observation,
        carry_action=config.chains.carry_action,
        gravity=config.kitchen.gravity,
    )


def adopt(
    repertoire: PolicyWeights, goals: Iterable[str], controllers: Mapping[str, SAC], source: str
) -> None:
    """Loads these goals' weights and update counts into their controllers."""
    for goal in goals:
        weights, controller = repertoire.weights_for(goal), controllers[goal]
        check_fit(controller, weights, f"the {goal} controller in {source}")
        controller.load_weights(weights)
        counts = repertoire.counts[repertoire.controllers[goal]]
        controller.updates, controller.imitation_updates = counts


def check_fit(controller: SAC, weights: Mapping[str, np.ndarray], source: str) -> None:
    """Refuses weights that are not the whole of the controller's actor, or critics, or both."""
    networks = {name.split(".")[0] for name in weights}
    own = {n: part.shape for n, part in controller.weights().items() if n.split(".")[0] in networks}
    if own != {name: part.shape for name, part in weights.items()}:
        raise SettingError(
            f"{source} has other network sizes or inputs; its hidden widths, layer norm and "
            f"observation set must be this run's, whose widths are {controller.settings.hidden}"
        )
