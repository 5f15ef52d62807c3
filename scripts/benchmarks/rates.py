"""Rates: updates, simulation steps and training steps a second. Rivals are timed in turns."""

import contextlib
import dataclasses
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.logger import Logger

from buffers import Episode, Outcome, ReplayBuffer
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import configure
from meta_agent.training.callbacks import Training
from meta_agent.training.loop import Trainer
from meta_agent.training.metrics import MetricsLogger
from meta_agent.training.online import OnlineRecipe
from meta_agent.training.pool import start_workers
from meta_agent.training.state import TrainingState
from sac.agent import SAC
from sac.settings import SACSettings
from wrappers import GOALS, make_env
from wrappers.features import CENTRE
from wrappers.stock import stock_kitchen

ROUNDS, BATCH, STATE, ACTION = 3, 128, 78, 9
Work = Callable[[], int]
"""Does a little, and says how many units that was."""


def in_turns(rivals: Mapping[str, Work], seconds: float) -> dict[str, float]:
    """Each rival's median rate over the rounds, after a warm-up."""
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    for work in rivals.values():
        work()
    for _, (name, work) in itertools.product(range(ROUNDS), rivals.items()):
        began, done = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            done += work()
        rates[name].append(done / elapsed)
    return {name: round(statistics.median(series), 1) for name, series in rates.items()}


def update(seconds: float) -> dict[str, Any]:
    """The same work on both sides: one-step targets with entropy, and a learned temperature."""
    like = SACSettings(
        layer_norm=False, actor_update_interval=1, learn_alpha=True, entropy_backup=True
    )
    square = np.random.default_rng(0).random((512, 512), np.float32)
    rates = in_turns(
        {
            "ours_128": _our_updates(like, n_step=1),
            "sb3_128": _sb3_updates(128),
            "ours_256": _our_updates(dataclasses.replace(like, hidden=(256, 256)), n_step=1),
            "sb3_256": _sb3_updates(256),
            "reference_128": _our_updates(like, n_step=1, fast=False),
            "ours_default": _our_updates(SACSettings(), n_step=Config().replay.n_step),
            "flops": lambda: 2 * len(square @ square) ** 3,
        },
        seconds,
    )
    flops = rates.pop("flops")
    return {
        "update_ratio": round(rates["ours_128"] / rates["sb3_128"], 2),
        "update_ratio_256": round(rates["ours_256"] / rates["sb3_256"], 2),
        "updates_a_second": rates,
        "matmul_gflops": round(flops / 1e9, 1),
        "matmul_share": round(rates["ours_128"] * _update_flops(128) / flops, 2),
        "matmul_share_256": round(rates["ours_256"] * _update_flops(256) / flops, 2),
    }


def simulation(seconds: float) -> dict[str, Any]:
    """Both kitchens play the same 280 random actions from a reset, again and again."""
    actions = np.random.default_rng(0).uniform(-1, 1, (280, ACTION))

    def episode(env: Any) -> Work:
        def work() -> int:
            env.reset(seed=0)
            return len([env.step(action) for action in actions])

        return work

    kitchens = {
        "ours": make_env("microwave", physics="fast"),
        "stock": stock_kitchen(["microwave"]),
    }
    rates = in_turns({name: episode(env) for name, env in kitchens.items()}, seconds)
    return {
        "simulation_ratio": round(rates["ours"] / rates["stock"], 2),
        "kitchen_steps_a_second": rates,
    }


def workers(seconds: float) -> dict[str, Any]:
    """Practice in the real training loop, on four goals."""
    goals = ["microwave", "kettle", "light switch", "slide cabinet"]
    with _practice(goals, workers=1) as one, _practice(goals, workers=2) as two:
        rates = in_turns({"one": one, "two": two}, seconds)
    return {
        "workers_ratio": round(rates["two"] / rates["one"], 2),
        "training_steps_a_second": rates,
    }


def scale(seconds: float) -> dict[str, Any]:
    """Practice and saving, with ten thousand and with a million transitions stored."""
    saves: dict[int, list[float]] = {10_000: [], 1_000_000: []}
    with contextlib.ExitStack() as stack:
        rivals = {
            str(stored): stack.enter_context(_practice(["microwave"], 1, stored, times))
            for stored, times in saves.items()
        }
        rates = in_turns(rivals, 4 * seconds)
    return {
        "million_ratio": round(rates["1000000"] / rates["10000"], 2),
        "steps_a_second_by_stored": rates,
        "seconds_a_save_by_stored": {n: round(statistics.median(s), 3) for n, s in saves.items()},
    }


@contextlib.contextmanager
def _practice(
    goals: list[str], workers: int, stored: int = 0, saves: list[float] | None = None
) -> Iterator[Work]:
    """A run that is past its imitation. Each call trains it for some more steps, and saves it."""
    steps = 800 * workers
    settings = {"goals": goals, "workers": workers, "steps": steps, "buffer_size": stored or 10**5}
    config = configure(
        settings | {"demonstrations": 3, "pretrain_updates": 150, "eval_episodes": 0}
    )
    state, rng = TrainingState.fresh(config, GOALS), np.random.default_rng(0)
    for _ in range(stored // 100):
        observations = CENTRE + rng.normal(0, 0.1, (101, 59))
        actions = rng.uniform(-1, 1, (100, ACTION))
        state.experience.unsaved.append(Episode(goals[0], observations, actions, Outcome.TIMEOUT))
    with (
        tempfile.TemporaryDirectory() as folder,
        start_workers(state, (run := Run(folder)).latest) as pool,
    ):

        def work() -> int:
            training = Training(state, run)
            trainer = Trainer(training, OnlineRecipe(training), pool, [MetricsLogger()])
            trainer.train()
            if saves is not None:
                saves.append(trainer.seconds["saving"])
            return steps

        yield work


def _our_updates(settings: SACSettings, n_step: int, fast: bool = True) -> Work:
    rng, buffer = np.random.default_rng(0), ReplayBuffer(STATE, ACTION, 10_000)
    for _ in range(200):
        states, actions = rng.normal(size=(51, STATE)), rng.uniform(-1, 1, (50, ACTION))
        buffer.add(states, actions, rng.random(50), terminal=True)
    agent = SAC(STATE, ACTION, settings, fast=fast)
    return lambda: len(
        [agent.update(buffer.sample(BATCH, rng, gamma=0.97, n_step=n_step), rng) for _ in range(10)]
    )


def _sb3_updates(width: int) -> Work:
    model = sb3.SAC(
        "MlpPolicy",
        make_env("microwave", physics="fast"),
        buffer_size=10_000,
        policy_kwargs={"net_arch": [width, width]},
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    rng, buffer = np.random.default_rng(0), model.replay_buffer
    assert buffer is not None
    for _ in range(10_000):
        before, after = rng.normal(size=(2, STATE))
        buffer.add(before, after, rng.uniform(-1, 1, ACTION), rng.random(1), np.zeros(1), [{}])

    def work() -> int:
        model.train(gradient_steps=10, batch_size=BATCH)
        return 10

    return work


def _update_flops(width: int) -> int:
    """The floating-point operations in the matrix products that one such update needs."""
    actor = STATE * width + width * width + width * 2 * ACTION
    critic = (STATE + ACTION) * width + width * width + width
    critic_step = actor + 2 * critic + 2 * (3 * critic - (STATE + ACTION) * width)
    actor_step = 3 * actor - STATE * width + 2 * critic + (critic - STATE * width)
    return 2 * BATCH * (critic_step + actor_step)
