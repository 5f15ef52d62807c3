"""SAC's hyperparameters. This module loads no torch, so that `--help` can show them quickly."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SACSettings:
    """How a controller learns."""

    hidden: tuple[int, ...] = (128, 128)
    """Widths of the hidden layers, in the actor and in each critic."""
    layer_norm: bool = True
    """Normalise the critics' hidden layers, which curbs their optimism about unseen actions."""
    lr: float = 4e-4
    """Adam's learning rate."""
    tau: float = 0.01
    """How far the target critics move towards the critics at each of their updates."""
    target_update_interval: int = 1
    """Critic updates for each move of the target critics."""
    actor_update_interval: int = 2
    """Critic updates for each actor update."""
    alpha: float = 0.002
    """The temperature: what entropy is worth. With --learn-alpha, its first value."""
    learn_alpha: bool = False
    """Adjust the temperature so as to hold the actor's entropy at --target-entropy."""
    target_entropy: float = -9.0
    """In nats, summed over the action's dimensions."""
    entropy_backup: bool = False
    """Count entropy in the critics' targets too, as textbook SAC does."""
    imitation_weight: float = 1.0
    """The first weight of the actor's squared error on demonstrations; 0 turns it off."""
    imitation_floor: float = 0.01
    """The fraction of that weight to which it fades."""
    imitation_fade: int = 6000
    """Critic updates over which it fades."""
    averaging: float = 0.002
    """How far the tested actor moves towards the trained one at each update (further early on);
    1 is no averaging."""

    def imitation_at(self, updates: int) -> float:
        """The imitation term's weight after this many updates: an exponential fade."""
        progress = min(1.0, updates / self.imitation_fade)
        return self.imitation_weight * self.imitation_floor**progress
