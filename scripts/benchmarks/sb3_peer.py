"""Stable-Baselines3's SAC with Brigade's kitchen, features, demonstrations and settings."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
import tyro
from stable_baselines3.common.logger import Logger

from meta_agent.config.settings import VALIDATION_SEED, Config
from meta_agent.data.recordings import read_recordings
from meta_agent.evaluation.protocol import evaluate
from wrappers import GOALS, make_env
from wrappers.goals.features import Features

GOAL, OURS = GOALS["microwave"], Config()
_FIRST_STD = 0.18


@dataclass
class Peer:
    """A Stable-Baselines3 model in the form that `evaluate` takes."""

    model: sb3.SAC
    features: Features

    def reset(self, goals: list[str], order: str = "given") -> None:
        """It has one goal, and no memory."""

    def act(self, observation: np.ndarray) -> np.ndarray:
        return self.model.predict(self.features(observation, GOAL), deterministic=True)[0]


def main(demos: Path, seed: int, eval_every: int, run_dir: Path, cloning: bool = True) -> None:
    """Trains until it is stopped, adding each evaluation to progress.csv."""
    env = make_env(GOAL.name, physics="fast", max_steps=OURS.chains.goal_steps)
    model = sb3.SAC(
        "MlpPolicy",
        env,
        learning_rate=OURS.sac.lr,
        buffer_size=OURS.replay.buffer_size,
        learning_starts=0,
        batch_size=OURS.replay.batch_size,
        tau=OURS.sac.tau,
        gamma=OURS.replay.gamma,
        train_freq=round(1 / OURS.replay.updates_per_step),
        n_steps=OURS.replay.n_step,
        ent_coef=OURS.sac.alpha,
        policy_kwargs={"net_arch": list(OURS.sac.hidden)},
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    assert model.replay_buffer is not None
    for episode in read_recordings([demos], GOALS)[0].episodes:
        states = env.features(episode.observations, GOAL)
        for step, action in enumerate(episode.actions, start=1):
            done = np.array([step == len(episode)])
            model.replay_buffer.add(states[step - 1], states[step], action, 1.0 * done, done, [{}])
    if cloning:
        clone(model)
    run_dir.mkdir()
    with (run_dir / "progress.csv").open("w", buffering=1) as progress:
        progress.write("step,held,steps\n")
        for step in itertools.count(0, eval_every):
            peer = Peer(model, env.features)
            result = evaluate(peer, [GOAL.name], episodes=20, seed=VALIDATION_SEED)
            progress.write(f"{step},{result.held},{result.steps or ''}\n")
            model.learn(eval_every, reset_num_timesteps=False)


def clone(model: Any) -> None:
    """Imitates the buffer's episodes as Brigade does without its filtered terms: at first alone,
    while the critics learn from them too, and from then on as a fading term of the actor's loss."""
    actor, buffer, first = model.actor, model.replay_buffer, OURS.teaching.pretrain_updates
    states = torch.tensor(buffer.observations[: buffer.pos, 0])
    actions = torch.tensor(buffer.actions[: buffer.pos, 0])
    assert OURS.replay.demo_share
    shown = round(OURS.replay.batch_size * OURS.replay.demo_share[0])
    updates = itertools.count(-first)

    def add_imitation(*_: object) -> None:
        if alone := (update := next(updates)) < 0:
            actor.zero_grad()
        rows = torch.randint(len(states), [OURS.replay.batch_size if alone else shown])
        with torch.enable_grad():
            mean, log_std, _ = actor.get_action_dist_params(states[rows])
            loss = (mean.tanh() - actions[rows]).square().mean()
            loss = loss + alone * (log_std - math.log(_FIRST_STD)).square().mean()
            (OURS.sac.imitation_at(max(0, update)) * loss).backward()

    actor.optimizer.register_step_pre_hook(add_imitation)
    model.train(first, OURS.replay.batch_size)


if __name__ == "__main__":
    tyro.cli(main)
