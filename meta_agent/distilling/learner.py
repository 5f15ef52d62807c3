"""The student's learning: a memory of labelled steps, and supervised updates from it."""

import math

import numpy as np
import torch
from llvmlite import binding
from torch import Tensor
from torch.nn import functional

from brigade_errors import DivergedError
from checkpoints.migrations import Arrays
from meta_agent.distilling.collecting import Steps
from meta_agent.distilling.muon import Muon
from meta_agent.distilling.network import Network

BATCH = 256
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_WARM_UP, _SLOWING = 30, 2000
"""The learning rate rises for so many updates, and after about so many falls as a square root.
Nothing depends on the run's length, so it can be stopped and resumed at any moment."""
_AVERAGING = 10
"""The student that plays is an average of the weights, mostly over the last tenth of updates."""
_HAND_OVER_WEIGHT, _FEATURES_WEIGHT = 0.2, 1.0


class Memory:
    """The latest steps, as many as fit into so many bytes."""

    def __init__(self, room: int) -> None:
        self._room, self._added, self.capacity = room, 0, 1
        self._columns: list[np.ndarray] = []

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def add(self, steps: Steps) -> None:
        if not self._columns:
            self.capacity = max(1, self._room // sum(column[0].nbytes for column in steps))
            self._columns = [np.empty((self.capacity, *one.shape[1:]), one.dtype) for one in steps]
        places = (self._added + np.arange(len(steps.action))) % self.capacity
        for column, new in zip(self._columns, steps, strict=True):
            column[places] = new
        self._added += len(places)

    def sample(self, count: int, rng: np.random.Generator) -> Steps:
        places = rng.integers(len(self), size=count)
        return Steps(*(column[places] for column in self._columns))


class Learner:
    """Trains a network, and keeps the average of its weights."""

    def __init__(self, network: Network, device: str) -> None:
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._average = {name: one.clone() for name, one in network.state_dict().items()}
        self._device, self._halves, self.updates = device, _has_bfloat16(device), 0
        hidden = network.hidden_weights()
        others = [one for one in network.parameters() if id(one) not in map(id, hidden)]
        self._optimisers = {
            "muon": Muon(hidden, _WEIGHT_DECAY, torch.bfloat16 if self._halves else torch.float32),
            "adam": torch.optim.Adam(others, betas=(0.9, 0.99)),
        }

    def update(self, batch: Steps) -> dict[str, float]:
        """Takes one gradient step, and gives the losses."""
        losses = self._losses(*(torch.from_numpy(column).to(self._device) for column in batch))
        total = losses["action"] + _HAND_OVER_WEIGHT * losses["hand_over"]
        total = total + _FEATURES_WEIGHT * losses["features"]
        if not total.isfinite():
            raise DivergedError("the student's loss is not finite")
        self._network.zero_grad()
        total.backward()
        self.updates += 1
        factor = min(1.0, self.updates / _WARM_UP) / math.sqrt(1 + self.updates / _SLOWING)
        for optimiser in self._optimisers.values():
            optimiser.param_groups[0]["lr"] = factor * _LEARNING_RATE
            optimiser.step()
        for name, weight in self._network.state_dict().items():
            self._average[name].lerp_(weight, _AVERAGING / (self.updates - 1 + _AVERAGING))
        return {name: loss.item() for name, loss in losses.items()}

    def averaged(self) -> dict[str, np.ndarray]:
        """A copy of the weights that the student plays with."""
        return _arrays(self._average)

    def to_stored(self) -> Arrays:
        """What resuming needs besides the average."""
        arrays = {"learner/network": _arrays(self._network.state_dict())}
        for name, optimiser in self._optimisers.items():
            for number, state in optimiser.state_dict()["state"].items():
                arrays[f"learner/{name}/{number}"] = _arrays(state)
        return arrays

    def restore(self, arrays: Arrays, updates: int) -> None:
        """Takes up a checkpoint's arrays."""
        tensors = {
            group: {name: torch.tensor(one) for name, one in members.items()}
            for group, members in arrays.items()
        }
        self._network.load_state_dict(tensors["learner/network"])
        for name, weight in tensors["network"].items():
            self._average[name].copy_(weight)
        for name, optimiser in self._optimisers.items():
            own = (group for group in tensors if group.startswith(f"learner/{name}/"))
            state = {int(group.rpartition("/")[2]): tensors[group] for group in own}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        self.updates = updates

    def _losses(
        self,
        pictures: Tensor,
        joints: Tensor,
        cue: Tensor,
        action: Tensor,
        hand_over: Tensor,
        features: Tensor,
    ) -> dict[str, Tensor]:
        with torch.autocast(self._device, torch.bfloat16, enabled=self._halves):
            answer = self._network(pictures, joints, cue)
        return {
            "action": functional.smooth_l1_loss(answer.action, action, beta=0.1),
            "hand_over": functional.binary_cross_entropy_with_logits(answer.hand_over, hand_over),
            "features": functional.smooth_l1_loss(answer.features, features, beta=0.1),
        }


def _has_bfloat16(device: str) -> bool:
    """Whether it is built in, and so nearly twice as quick. Emulated, it is far slower."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(binding.get_host_cpu_features().get("avx512bf16"))


def _arrays(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: one.cpu().numpy().copy() for name, one in tensors.items()}
