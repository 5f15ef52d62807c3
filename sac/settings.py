"""SAC's hyperparameters. This module loads no torch, so that `--help` can show them quickly."""

import math
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval, MinLen

Count = Annotated[int, Interval(ge=0)]
PositiveCount = Annotated[int, Interval(ge=1)]
Size = Annotated[int, Interval(ge=1, le=16384)]
Positive = Annotated[float, Interval(gt=0)]
NonNegative = Annotated[float, Interval(ge=0)]
Share = Annotated[float, Interval(ge=0, le=1)]
Rate = Annotated[float, Interval(gt=0, le=1)]

FIRST_SPREAD = 0.2
"""The bias that starts an imitating actor's standard deviation at about 0.18, so that it explores
near what it was shown."""
LEAST_ADVANTAGE, ADVANTAGE_RAMP = 0.01, 0.05
"""Filtered imitation ignores an action whose advantage is below the first, as that may be noise in
the critics. It counts an action in full once its advantage is higher still by the second."""
_LR_UPDATES = 1500
"""The learning rate is halved after three times so many updates."""


@dataclass(frozen=True)
class SACSettings:
    """How a controller learns."""

    hidden: Annotated[tuple[Size, ...], MinLen(1)] = (128, 128)
    """Widths of the hidden layers, in the actor and in each critic."""
    layer_norm: bool = True
    """Normalise the critics' hidden layers, which curbs their optimism about unseen actions."""
    lr: Rate = 8e-4
    """Adam's learning rate, as a run's practice begins."""
    lr_floor: Rate = 0.2
    """The share of --lr to which it falls with practice; 1 keeps it constant."""
    tau: Rate = 0.03
    """How far the target critics move towards the critics at each of their updates."""
    target_update_interval: PositiveCount = 1
    """Critic updates for each move of the target critics."""
    actor_update_interval: PositiveCount = 1
    """Critic updates for each actor update."""
    alpha: Positive = 0.001
    """The temperature: what entropy is worth. With --learn-alpha, its first value."""
    learn_alpha: bool = False
    """Adjust the temperature so as to hold the actor's entropy at --target-entropy."""
    target_entropy: float = -9.0
    """The entropy for --learn-alpha, in nats, summed over the action's dimensions."""
    entropy_backup: bool = False
    """Count entropy in the critics' targets too, as textbook SAC does."""
    imitation_weight: NonNegative = 1.0
    """The starting weight of the actor's squared error on demonstrations; 0 turns it off."""
    imitation_floor: Share = 0.05
    """The share of --imitation-weight that is left once it has faded."""
    imitation_fade: PositiveCount = 3000
    """Critic updates over which --imitation-weight fades."""
    averaging: Rate = 0.0005
    """The least that the tested actor moves towards the trained one at each update; 1 is no
    averaging."""
    averaging_span: Share = 0.2
    """Early on it moves further, so that its average spans this share of the updates so far."""
    filtered_imitation: NonNegative = 4.0
    """The weight, times --imitation-weight, of the squared error on demonstrated actions that
    turned out better than the critics expect of the actor. It does not fade."""
    self_imitation: NonNegative = 1.2
    """As --filtered-imitation, for the controller's own past actions."""

    def imitation_at(self, updates: int) -> float:
        """The imitation term's weight after this many updates: an exponential fade."""
        progress = min(1.0, updates / self.imitation_fade)
        return self.imitation_weight * self.imitation_floor**progress

    def lr_at(self, updates: int) -> float:
        """The learning rate after this many updates. It falls with their square root."""
        return self.lr * max(self.lr_floor, 1 / math.sqrt(1 + updates / _LR_UPDATES))

    def averaging_at(self, updates: int) -> float:
        """How far the tested actor moves after this many updates."""
        return max(self.averaging, 1 / (1 + self.averaging_span * updates))

    @property
    def filtered_weights(self) -> tuple[float, float]:
        """The weights of demonstrated actions with an advantage, and of its own with one."""
        weight = float(self.imitation_weight)
        return weight * self.filtered_imitation, weight * self.self_imitation
