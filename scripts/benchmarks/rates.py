"""Rates: updates, simulation steps and training steps a second. Rivals are timed in turns."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.logger import Logger

from benchmarks.sbx_peer import STEPS_A_CALL
from buffers import Episode, Outcome, ReplayBuffer
from checkpoints.run import Run
from meta_agent.config.extras import checked_device
from meta_agent.config.settings import Config
from meta_agent.config.values import resolve
from meta_agent.training.callbacks import MetricsLogger, Training
from meta_agent.training.loop import Trainer
from meta_agent.training.online import OnlineSchedule
from meta_agent.training.pool import start_workers
from meta_agent.training.state import TrainingState
from sac.agent import SAC
from sac.settings import SACSettings
from wrappers import GOALS, make_env
from wrappers.goals.features import Features
from wrappers.kitchen.stock import stock_kitchen
from wrappers.rendering import renderer

ROUNDS, SCENE, REPLAY = 3, GOALS.scene, Config().replay
BATCH, ACTION = REPLAY.batch_size, SCENE.robot.action_size
STATE = Features(SCENE).size(GOALS["microwave"])
_UPDATE_TURN = 0.3
"""A virtual machine's speed swings from second to second. Turns this short share the swings out."""
Work = Callable[[], int]
"""Does a little, and says how many units that was."""


def in_turns(rivals: Mapping[str, Work], seconds: float, rounds: int = ROUNDS) -> dict[str, float]:
    """Each rival's median rate over the rounds, after a warm-up."""
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    for work in rivals.values():
        work()
    for _, (name, work) in itertools.product(range(rounds), rivals.items()):
        began, done = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            done += work()
        rates[name].append(done / elapsed)
    return {name: round(statistics.median(series), 1) for name, series in rates.items()}


def update(seconds: float, sbx_python: Path | None = None) -> dict[str, Any]:
    """The same work on every side: one-step targets with entropy, and a learned temperature."""
    like = SACSettings(
        layer_norm=False,
        actor_update_interval=1,
        learn_alpha=True,
        entropy_backup=True,
        imitation_weight=0.0,
    )
    square, rivals = np.random.default_rng(0).random((512, 512), np.float32), dict[str, Work]()
    with contextlib.ExitStack() as stack:
        sbx = sbx_python and stack.enter_context(_sbx_updates(sbx_python))
        for width in (128, 256):
            settings = dataclasses.replace(like, hidden=(width, width))
            rivals[f"ours_{width}"] = _our_updates(settings, n_step=1)
            rivals[f"sb3_{width}"] = _sb3_updates(width)
            rivals |= {f"sbx_{width}": functools.partial(sbx, width)} if sbx else {}
        rivals |= {
            "reference_128": _our_updates(like, n_step=1, fast=False),
            "ours_default": _our_updates(SACSettings(), n_step=REPLAY.n_step),
            "flops": lambda: 2 * len(square @ square) ** 3,
        }
        turns = math.ceil(seconds / _UPDATE_TURN)
        rates = in_turns(rivals, seconds / turns, ROUNDS * turns)
    flops = rates.pop("flops")
    figures = {"updates_a_second": rates, "matmul_gflops": round(flops / 1e9, 1)}
    for width, suffix in ((128, ""), (256, "_256")):
        ours = rates[f"ours_{width}"]
        figures[f"update_ratio{suffix}"] = round(ours / rates[f"sb3_{width}"], 2)
        figures[f"sbx_ratio{suffix}"] = sbx and round(ours / rates[f"sbx_{width}"], 2)
        figures[f"matmul_share{suffix}"] = round(ours * _update_flops(width) / flops, 2)
    return figures


def cuda(seconds: float) -> dict[str, Any]:
    """Updates with the default settings but for the layers' width, on one core and on the GPU."""
    figures, devices = {}, ("cpu", checked_device("cuda"))
    for width in (128, 256, 512, 1024):
        settings = SACSettings(hidden=(width, width))
        rivals = {one: _our_updates(settings, REPLAY.n_step, device=one) for one in devices}
        figures[f"updates_a_second_{width}"] = in_turns(rivals, seconds)
    return figures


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


def drawing(seconds: float) -> dict[str, Any]:
    """Frames of 128 by 128 from each camera, and from the front with all the stock triangles."""
    seen = SCENE.observe(SCENE.reset_pose)
    with mock.patch.object(renderer, "simplify"):
        whole = renderer.Renderer(SCENE, 128, 128)
    ours = renderer.Renderer(SCENE, 128, 128)

    def frame(one: renderer.Renderer, camera: str) -> int:
        one.render(seen, camera)
        return 1

    rivals = {camera: functools.partial(frame, ours, camera) for camera in SCENE.cameras}
    rates = in_turns(rivals | {"all_triangles": functools.partial(frame, whole, "front")}, seconds)
    ratio = round(rates["front"] / rates["all_triangles"], 2)
    return {"drawing_ratio": ratio, "frames_a_second": rates}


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
    config = resolve(settings | {"demonstrations": 3, "pretrain_updates": 150, "eval_episodes": 0})
    state, rng = TrainingState.fresh(config, GOALS), np.random.default_rng(0)
    for _ in range(stored // 100):
        observations = rng.normal(
            SCENE.observe(SCENE.reset_pose), 0.1, (101, SCENE.observation_size)
        )
        actions = rng.uniform(-1, 1, (100, ACTION))
        state.experience.unsaved.append(Episode(goals[0], observations, actions, Outcome.TIMEOUT))
    with (
        tempfile.TemporaryDirectory() as folder,
        start_workers(state, (run := Run(folder)).latest) as pool,
    ):

        def work() -> int:
            training = Training(state, run)
            trainer = Trainer(training, OnlineSchedule(training), pool, [MetricsLogger()])
            trainer.train()
            if saves is not None:
                saves.append(trainer.seconds["saving"])
            return steps

        yield work


def _our_updates(
    settings: SACSettings, n_step: int, fast: bool = True, device: str = "cpu"
) -> Work:
    rng, buffer = np.random.default_rng(0), ReplayBuffer(STATE, ACTION, 10_000)
    for _ in range(200):
        states, actions = rng.normal(size=(51, STATE)), rng.uniform(-1, 1, (50, ACTION))
        buffer.add(states, actions, rng.random(50), terminal=True)
    agent = SAC(STATE, ACTION, settings, fast=fast, device=device)

    def work() -> int:
        batches = buffer.batches(STEPS_A_CALL, BATCH, rng, gamma=REPLAY.gamma, n_step=n_step)
        return len([agent.update(batch, rng) for batch in batches])

    return work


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
        model.train(gradient_steps=STEPS_A_CALL, batch_size=BATCH)
        return STEPS_A_CALL

    return work


@contextlib.contextmanager
def _sbx_updates(python: Path) -> Iterator[Callable[[int], int]]:
    """Has sbx_peer.py work at a width. Its answer takes microseconds, of a call's 30 ms or more."""
    command = [python, Path(__file__).with_name("sbx_peer.py"), BATCH, STATE, ACTION]
    pipe, environment = subprocess.PIPE, os.environ | {"JAX_PLATFORMS": "cpu"}
    with subprocess.Popen(
        list(map(str, command)), stdin=pipe, stdout=pipe, text=True, env=environment
    ) as peer:

        def work(width: int) -> int:
            assert peer.stdin and peer.stdout
            print(width, file=peer.stdin, flush=True)
            if not (answer := peer.stdout.readline()):
                raise SystemExit(f"SBX did not run in {python}; is sbx-rl installed there?")
            return int(answer)

        yield work


def _update_flops(width: int) -> int:
    """The floating-point operations in the matrix products that one such update needs."""
    actor = STATE * width + width * width + width * 2 * ACTION
    critic = (STATE + ACTION) * width + width * width + width
    critic_step = actor + 2 * critic + 2 * (3 * critic - (STATE + ACTION) * width)
    actor_step = 3 * actor - STATE * width + 2 * critic + (critic - STATE * width)
    return 2 * BATCH * (critic_step + actor_step)
