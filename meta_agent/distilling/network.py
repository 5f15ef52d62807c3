"""The student's network. `meta_agent.control.student` has the same in numpy, and
`meta_agent.export.student` in ONNX; a test keeps the three equal."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from meta_agent.config.distillation import Distillation
from meta_agent.control.student import BLOCKS, CONTRAST, CONVOLUTIONS, GREY
from wrappers.goals.features import DERIVED, Features
from wrappers.rendering.screen import checked_size
from wrappers.scene import Scene

_SUMMARY = 128
"""How many numbers a picture is reduced to."""


class Outputs(NamedTuple):
    """For a batch of N steps."""

    action: Tensor
    """(N, servos), from -1 to 1."""
    hand_over: Tensor
    """(N,): the log-odds that it is time to go on to the goal that is asked for."""
    features: Tensor
    """A guess at the `DERIVED` features that the expert saw, such as the way to the handle. It is
    never acted on, and only helps the network learn to see."""


class Eye(nn.Module):
    """Reduces one camera's pictures to a few numbers."""

    def __init__(self, width: int, height: int) -> None:
        super().__init__()
        self.convolutions, channels = nn.ModuleList(), 3
        for outputs, kernel, stride, padding in CONVOLUTIONS:
            self.convolutions.append(layer := nn.Conv2d(channels, outputs, kernel, stride, padding))
            nn.init.kaiming_normal_(layer.weight)
            width, height = ((n + 2 * padding - kernel) // stride + 1 for n in (width, height))
            channels = outputs
        self.summary = nn.Linear(channels * width * height, _SUMMARY)

    def forward(self, pictures: Tensor) -> Tensor:
        x = pictures.permute(0, 3, 1, 2).float().sub_(GREY).div_(CONTRAST)
        for convolution in self.convolutions:
            x = convolution(x).relu_()
        return self.summary(x.flatten(1))


class Block(nn.Module):
    """A residual block. Each is given the cue again, since the goal decides what matters."""

    def __init__(self, width: int, cue_size: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(width + cue_size, width), nn.Linear(width, width)
        nn.init.normal_(self.first.weight[:, width:], std=0.3)

    def forward(self, x: Tensor, cue: Tensor) -> Tensor:
        hidden = self.first(torch.hstack((functional.layer_norm(x, x.shape[1:]), cue)))
        return x + self.second(functional.silu(hidden))


class Network(nn.Module):
    """An `Eye` for each camera, and then blocks over what they see, the joints and the cue."""

    centre: Tensor
    scale: Tensor

    def __init__(self, scene: Scene, settings: Distillation) -> None:
        super().__init__()
        goals, cameras, width = len(settings.goals), len(settings.cameras), settings.width
        features, own = Features(scene), scene.robot.observed
        self.register_buffer("centre", torch.tensor(features.centre[own]).float())
        self.register_buffer("scale", torch.tensor(features.scale[own]).float())
        self.eyes = nn.ModuleList(Eye(*checked_size(settings.size)) for _ in range(cameras))
        self.join = nn.Linear(cameras * _SUMMARY + len(own) + goals + 1, width)
        nn.init.normal_(self.join.weight[:, cameras * _SUMMARY :], std=0.15)
        self.blocks = nn.ModuleList(Block(width, goals + 1) for _ in range(BLOCKS))
        self.action = nn.Linear(width, scene.robot.action_size)
        self.hand_over = nn.Linear(width, 1)
        self.features = nn.Linear(width, len(DERIVED))

    def hidden_weights(self) -> list[nn.Parameter]:
        """The matrices and kernels of all but the last layers."""
        hidden = self.eyes, self.join, self.blocks
        return [one for module in hidden for one in module.parameters() if one.ndim > 1]

    def forward(self, pictures: Tensor, joints: Tensor, cue: Tensor) -> Outputs:
        """`pictures` are bytes of shape (N, cameras, height, width, 3)."""
        seen = [eye(pictures[:, camera]) for camera, eye in enumerate(self.eyes)]
        felt = (joints - self.centre) * self.scale
        with _in_float32(joints):
            x = self.join(torch.hstack((*seen, felt, cue)))
        for block in self.blocks:
            x = block(x, cue)
        with _in_float32(joints):
            return Outputs(self.action(x).tanh(), self.hand_over(x)[:, 0], self.features(x))


def _in_float32(like: Tensor) -> torch.autocast:
    """Training may use bfloat16, which is too coarse for a joint's angle or for an action."""
    return torch.autocast(like.device.type, enabled=False)
