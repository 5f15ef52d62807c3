"""Stable-Baselines3's SAC with its defaults, on `make_env`, with demonstrations in its buffer."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import stable_baselines3 as sb3
import tyro

from meta_agent import evaluate
from meta_agent.data.recordings import read_recordings
from meta_agent.evaluation.protocol import VALIDATION_SEED
from wrappers import GOALS, make_env
from wrappers.features import Features

GOAL = GOALS["microwave"]
STEPS_AN_EVALUATION = 4000


@dataclass
class Peer:
    """A Stable-Baselines3 model in the form that `evaluate` takes."""

    model: sb3.SAC
    features: Features

    def reset(self, goals: list[str], order: str = "given") -> None:
        """It has one goal, and no memory."""

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self.model.predict(self.features(observation, GOAL), deterministic=True)[0]


def main(demos: Path, observation: str, run_dir: Path) -> None:
    """Trains until it is stopped, adding each evaluation to progress.csv."""
    env = make_env(GOAL.name, observation=observation)
    model = sb3.SAC("MlpPolicy", env, seed=0, device="cpu")
    assert model.replay_buffer is not None
    for episode in read_recordings([demos], GOALS)[0].episodes:
        states = env.features(episode.observations, GOAL)
        for before, action, after, seen in zip(
            states, episode.actions, states[1:], episode.observations[1:], strict=False
        ):
            done = np.array([GOAL.reached(seen)])  # where this environment would have ended it
            model.replay_buffer.add(before, after, action, done.astype(float), done, [{}])
            if done[0]:
                break
    run_dir.mkdir()
    with (run_dir / "progress.csv").open("w", buffering=1) as progress:
        progress.write("step,held\n")
        for step in itertools.count(STEPS_AN_EVALUATION, STEPS_AN_EVALUATION):
            model.learn(STEPS_AN_EVALUATION, reset_num_timesteps=False)
            result = evaluate(
                Peer(model, env.features), [GOAL.name], episodes=20, seed=VALIDATION_SEED
            )
            progress.write(f"{step},{result.held}\n")


if __name__ == "__main__":
    tyro.cli(main)
