"""The interface of a continual-learning method, and the four that come with Brigade."""

import importlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brigade_errors import SettingError, argument
from sac.agent import SAC
from sac.consolidation import Consolidation


@dataclass(frozen=True)
class Stage:
    """What a method is told as a stage begins."""

    goal: str
    fresh: SAC
    """An untrained controller."""
    earlier: dict[str, SAC]
    """The controller of each goal so far, in order."""
    try_out: Callable[[SAC], float]
    """How near a controller comes to this goal. The steps are taken from the stage's budget."""


class Method:
    """Subclass it, and override what differs from giving each goal a fresh controller."""

    extra_parameters = 0
    """How many numbers it keeps besides the controllers."""

    def begin(self, stage: Stage) -> SAC:
        """The controller to train, which plays the stage's goal from then on."""
        return stage.fresh

    def end(self, controller: SAC, states: np.ndarray) -> None:
        """Is told of the trained controller, and of a sample of the states that it learned from."""


class Separate(Method):
    """A fresh controller for each goal."""


class Clone(Method):
    """A copy of the earlier controller that comes nearest to the new goal."""

    def begin(self, stage: Stage) -> SAC:
        earlier = list(stage.earlier.values())
        if earlier:
            source = max(earlier, key=stage.try_out) if len(earlier) > 1 else earlier[0]
            stage.fresh.load_weights(source.weights())
        return stage.fresh


class Finetune(Method):
    """One controller for all the goals."""

    def begin(self, stage: Stage) -> SAC:
        return next(iter(stage.earlier.values()), stage.fresh)


class Ewc(Finetune):
    """One controller, whose actor is held near the weights that mattered to earlier goals."""

    strength = 10.0

    def __init__(self) -> None:
        self._consolidation = Consolidation(self.strength)

    def end(self, controller: SAC, states: np.ndarray) -> None:
        self._consolidation.add(controller.average_actor, states)
        controller.actor_penalty = self._consolidation.gradient
        self.extra_parameters = self._consolidation.size


METHODS = {"separate": Separate, "clone": Clone, "finetune": Finetune, "ewc": Ewc}


def find_method(name: str) -> Method:
    """One of `METHODS`, or a user's `module:Class`, which may be in the working directory."""
    if name in METHODS:
        return METHODS[name]()
    module, _, attribute = name.partition(":")
    if not (attribute and all(part.isidentifier() for part in module.split("."))):
        raise SettingError(
            f"unknown method {name!r}; choose {', '.join(METHODS)}, or your own as module:Class"
        )
    sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        raise SettingError(f"{argument('method', name)}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise SettingError(
            f"{argument('method', name)}: {module} has no subclass of Method by that name"
        )
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        raise SettingError(
            f"{argument('method', name)} is made without arguments, but is {error}"
        ) from None
    return found()
