"""Gives a LeRobot policy the instruction test, in LeRobot's own evaluation loop.

It needs LeRobot and Brigade in one environment. docs/instructions.md has the commands before it.
"""

import functools
from pathlib import Path
from typing import Literal

import gymnasium as gym
import numpy as np
import tyro
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor import PolicyProcessorPipeline
from lerobot.scripts.lerobot_eval import rollout

from meta_agent.config.settings import TEST_SEED
from meta_agent.evaluation.commands import USUAL_COMMANDS
from meta_agent.evaluation.results import interval


def main(
    checkpoint: Path,
    /,
    goals: tuple[str, ...] = (),
    scene: Path | None = None,
    phrasings: Literal["seen", "unseen"] = "seen",
    episodes: int = 200,
) -> None:
    """Prints the mean number of commands done, and the shares with one to five done.

    Args:
        checkpoint: A `pretrained_model` folder that `lerobot-train` has written.
        goals: By default the kitchen's twenty, or those of the scene.
        scene: A scene file of your own.
        phrasings: The sentences that datasets have, or others that are held out.
        episodes: How many to play.
    """
    config = PreTrainedConfig.from_pretrained(checkpoint)
    policy = get_policy_class(config.type).from_pretrained(checkpoint)
    before, after = make_pre_post_processors(config, str(checkpoint))
    _, height, width = next(iter(config.image_features.values())).shape
    make = functools.partial(
        gym.make,
        "meta_agent.envs:Brigade/Instructions-v0",
        goals=goals or None,
        scene=scene,
        phrasings=phrasings,
        cameras=[key.removeprefix("observation.images.") for key in config.image_features],
        size=(width, height),
    )
    env, unchanged = gym.vector.SyncVectorEnv([make]), PolicyProcessorPipeline(steps=[])
    # Each command that is done pays 1.
    lengths = [
        rollout(env, policy, unchanged, unchanged, before, after, [seed])["reward"].sum().item()
        for seed in range(TEST_SEED, TEST_SEED + episodes)
    ]
    env.close()
    print(f"A mean of {np.mean(lengths):.2f} commands of {USUAL_COMMANDS}.")
    for count in range(1, USUAL_COMMANDS + 1):
        reached = sum(length >= count for length in lengths)
        low, high = interval(reached, episodes)
        print(f"{count} in a row: {reached / episodes:.0%} (from {low:.0%} to {high:.0%})")


if __name__ == "__main__":
    tyro.cli(main)
