"""Behaviour cloning from pictures, the robot's own joints and an instruction.

It learns from a folder of .npz files with cameras; docs/datasets.md has the command for them.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro
from rich.progress import track
from torch import Tensor, nn

from meta_agent.evaluation.protocol import evaluate

ROBOT, OBJECTS = slice(0, 18), slice(18, 39)
"""In the kitchen's observation: the robot's own numbers, and the objects' positions."""
WIDTH, BATCH = 384, 128


class Dataset:
    """Every step of every episode in the folder."""

    def __init__(self, folder: Path) -> None:
        if not (files := [np.load(path) for path in sorted(folder.glob("*.npz"))]):
            raise SystemExit(f"{folder} has no .npz files")
        if not all("goal" in file and "simulator_state" in file for file in files):
            raise SystemExit(f"{folder} is not a dataset from `brigade demos generate`")
        self.cameras = [key.removeprefix("pixels/") for key in files[0] if "pixels/" in key]
        self.instructions = {str(f["goal"]): np.unique(f["episode_instruction"]) for f in files}

        def joined(key: str, columns: slice = slice(None)) -> Tensor:
            return torch.from_numpy(np.concatenate([file[key][..., columns] for file in files]))

        self.pixels = [joined(f"pixels/{camera}") for camera in self.cameras]
        self.observations, self.actions = joined("state", slice(59)).float(), joined("action")
        said = np.concatenate([file["episode_instruction"] for file in files])
        self.vocabulary = sorted({word for text in said for word in text.split()})
        words = torch.stack([self.words(text) for text in said])
        self.said = words.repeat_interleave(joined("episode_steps"), dim=0)

    def words(self, instruction: str) -> Tensor:
        """A bag of words."""
        return torch.tensor([word in instruction.split() for word in self.vocabulary]).float()


class Network(nn.Module):
    """A small convolutional network for each camera, and an MLP over all that it is given."""

    def __init__(self, data: Dataset, blind: bool) -> None:
        super().__init__()
        self.blind, self.eyes = blind, nn.ModuleList(eye() for _ in data.cameras)
        self.mean, self.spread = data.observations.mean(0), data.observations.std(0) + 0.03
        self.brain = nn.Sequential(
            *(part for _ in range(3) for part in (nn.LazyLinear(WIDTH), nn.GELU())),
            nn.Linear(WIDTH, data.actions.shape[1]),
        )
        self.locate = nn.LazyLinear(OBJECTS.stop - OBJECTS.start)

    def forward(self, pixels: list[Tensor], robot: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """The actions, and a guess at the objects' positions, which only helps it learn to see."""
        if self.blind:  # blank pictures are all alike, so one stands for the batch
            pixels = [torch.zeros_like(batch[:1]) for batch in pixels]
        pictures = (batch.permute(0, 3, 1, 2).float().div_(64).sub_(2) for batch in pixels)
        seen = torch.hstack([eye(one) for eye, one in zip(self.eyes, pictures, strict=True)])
        seen = seen.expand(len(robot), -1)
        felt = (robot - self.mean[ROBOT]) / self.spread[ROBOT]
        return self.brain(torch.hstack((seen, felt, words))), self.locate(seen)


def eye() -> nn.Module:
    layers = nn.Conv2d(3, 16, 4, 4), nn.Conv2d(16, 32, 3, 2, 1), nn.Conv2d(32, 48, 3, 2, 1)
    convolutions = (part for layer in layers for part in (layer, nn.ReLU(inplace=True)))
    return nn.Sequential(*convolutions, nn.Flatten(), nn.LazyLinear(64), nn.LayerNorm(64))


def train(data: Dataset, blind: bool, updates: int) -> Network:
    network = Network(data, blind)

    def loss(rows: Tensor) -> Tensor:
        pixels = [camera.index_select(0, rows) for camera in data.pixels]
        seen = data.observations[rows]
        actions, positions = network(pixels, seen[:, ROBOT], data.said[rows])
        actual = ((seen - network.mean) / network.spread)[:, OBJECTS]
        cloning = nn.functional.smooth_l1_loss(actions, data.actions[rows], beta=0.2)
        return cloning + 0.2 * nn.functional.smooth_l1_loss(positions, actual, beta=0.2)

    loss(torch.arange(1))  # the first call gives the lazy layers their sizes
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, updates, pct_start=0.05)
    for _ in track(range(updates), "training"):
        optimiser.zero_grad()
        loss(torch.randint(len(data.actions), [BATCH])).backward()
        optimiser.step()
        schedule.step()
    return network


class PixelPolicy:
    """The network in the form that `evaluate` takes. It is asked for one goal, in words."""

    def __init__(self, network: Network, data: Dataset) -> None:
        self.network, self.data, self.rng = network, data, np.random.default_rng(0)

    def reset(self, goals: list[str], order: str = "given") -> None:
        self.words = self.data.words(self.rng.choice(self.data.instructions[goals[0]]))

    @torch.no_grad()
    def act(self, observation: dict[str, Any]) -> np.ndarray:
        pixels = [torch.tensor(observation["pixels"][name][None]) for name in self.data.cameras]
        robot = torch.tensor(observation["agent_pos"][None])
        return self.network(pixels, robot, self.words[None])[0][0].clip(-1, 1).numpy()


def main(folder: Path, /, blind: bool = False, updates: int = 20_000, episodes: int = 250) -> None:
    """Trains on the dataset, and prints each goal's success from random starts.

    Args:
        folder: The dataset.
        blind: Blank the pictures, in training and in the test.
        updates: Gradient steps.
        episodes: Test episodes, each with one of the goals.
    """
    torch.manual_seed(0)
    data = Dataset(folder)
    policy = PixelPolicy(train(data, blind, updates), data)
    height, width = data.pixels[0].shape[1:3]
    test: Any = {"order": "random", "subset": 1, "cameras": data.cameras, "size": (width, height)}
    tallies = evaluate(policy, data.instructions, episodes=episodes, **test).figures()["goals"]
    success = {goal: tally["success"] for goal, tally in tallies.items()}
    print(success | {"mean": round(sum(success.values()) / len(success), 3)})


if __name__ == "__main__":
    tyro.cli(main)
