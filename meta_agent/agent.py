"""`MetaAgent`: training from a script, step by step. It runs the same loop as `brigade train`."""

import dataclasses
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym

from buffers import ReplayBuffer
from checkpoints.run import Run
from meta_agent.config.settings import Config
from meta_agent.config.values import configure, flatten
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights, hidden_widths
from meta_agent.evaluation.protocol import TEST_SEED, kitchen, play
from meta_agent.evaluation.results import describe_kitchen
from meta_agent.training import launch
from meta_agent.training.controllers import (
    is_trained,
    resolve_backend,
)
from meta_agent.training.display import Display
from meta_agent.training.interrupts import stop_requests
from meta_agent.training.learner import Learner
from meta_agent.training.loop import Trainer
from meta_agent.training.pool import one_thread
from meta_agent.training.schedule import Schedule
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Worker
from meta_agent.tutorials.weights import find_file, read_actor
from sac.agent import SAC
from wrappers import FrankaObservationWrapper
from wrappers.features import Features
from wrappers.goals import GOALS, goal_names
from wrappers.stock import MAX_STEPS

FOLDER = Path("checkpoints")
"""Where the tutorials keep their files, relative to the working directory."""
SAVED = FOLDER / "meta_agent"


class MetaAgent:
    """One SAC controller and one replay buffer for each goal, trained on chains of goals.

    Args:
        env: A `FrankaObservationWrapper` to practise in, in this process. With None it practises
            as `brigade train` does: in the fast kitchen, on all cores.
        goal_list: The goals; by default the kitchen's tasks.
        replay_buffer_size: Transitions kept for each goal.
        max_episode_steps: The length of a practice episode.
        **settings: Any other setting of `brigade train`, such as `seed=1`.
    """

    def __init__(
        self,
        env: gym.Env | None = None,
        goal_list: Iterable[str] | None = None,
        replay_buffer_size: int | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        self.env = env
        if env is not None:
            if not env.has_wrapper_attr("set_goal"):
                raise TypeError("wrap the kitchen first: MetaAgent(FrankaObservationWrapper(env))")
            settings["observation"] = env.get_wrapper_attr("features").name
            settings["gravity"] = float(env.get_wrapper_attr("model").opt.gravity[2])
            goal_list = goal_list or getattr(env.unwrapped, "goal", None)
        settings["goals"] = goal_names(goal_list or ())
        self._state = TrainingState(Schedule(configure(settings)), {})
        self._configure(buffer_size=replay_buffer_size, max_steps=max_episode_steps)
        self.goal_list = list(self._config.goals)
        self.mem_dict: dict[str, ReplayBuffer] = {}
        """Each goal's replay buffer."""
        self.run_dir: Path | None = None
        """The folder that `train` writes to."""
        self._display = Display()
        self._run: Run | None = None

    @property
    def agent_dict(self) -> dict[str, SAC]:
        """Each goal's controller."""
        return self._state.controllers

    def initialize_memory(
        self,
        augment_rewards: bool | None = None,
        augment_data: bool | None = None,
        augment_noise_ratio: float | None = None,
    ) -> None:
        """Makes the buffers, and sets how they augment what is sampled.

        `augment_rewards` multiplies rewards by 100. `augment_data` adds uniform noise to states and
        actions, of half-width `augment_noise_ratio` (0.1 if that is left out).
        """
        noise = 0.1 if augment_data and augment_noise_ratio is None else augment_noise_ratio
        noise = 0.0 if augment_data is False else noise
        scale = None if augment_rewards is None else 100.0 if augment_rewards else 1.0
        self._configure(state_noise=noise, action_noise=noise, reward_scale=scale)
        self._fill_buffers()

    def load_memory(self) -> None:
        """Gets demonstrations: from tutorial files in ./checkpoints/, or else from the teacher."""
        names = ("controller_{}_memory.npz", "human_memory_{}.npz")
        files = [
            FOLDER / name.format(g.replace(" ", "_")) for g in self.goal_list for name in names
        ]
        found = [str(file.resolve()) for file in files if file.is_file()]
        launch.add_recordings(self._state, [*self._config.teaching.demos, *found], self._display)
        self._fill_buffers()
        schedule = self._state.schedule
        for goal in self.goal_list:
            absent = "" if schedule.records[goal].recorded else f"no file in {FOLDER}/, so "
            self._display.say(f"{goal}: {absent}{launch.describe_source(self._state, goal)}")
        worker = Worker(Learner(self._config, self.agent_dict, self.mem_dict))
        while job := schedule.demonstration(self.goal_list, pausing=False):
            self._state.absorb(worker.do(job))

    def initialize_agents(
        self,
        gamma: float | None = None,
        tau: float | None = None,
        alpha: float | None = None,
        target_update_interval: int | None = None,
        fc1_dim: int | None = None,
        fc2_dim: int | None = None,
        lr: float | None = None,
        *,
        hidden_size: int | None = None,
        learning_rate: float | None = None,
    ) -> None:
        """Makes the controllers, and loads what `save_models` or a tutorial left in ./checkpoints/.

        Arguments left out take the tuned defaults, and the layers' widths those of what is loaded.
        """
        saved = PolicyWeights.load(SAVED) if _has_saved() else None
        kept = [goal for goal in self.goal_list if saved and goal in saved.controllers]
        features = Features(self._config.kitchen.observation)
        files = {g: find_file(FOLDER, GOALS[g]) for g in self.goal_list if g not in kept}
        actors = {
            goal: read_actor(file, GOALS[goal], features) for goal, file in files.items() if file
        }
        loaded = [*(saved.weights_for(goal) for goal in kept if saved), *actors.values()]
        hidden = hidden_widths(loaded[0]) if loaded else self._config.sac.hidden
        if hidden_size is not None:
            hidden = (hidden_size, hidden_size)
        if fc1_dim is not None:
            hidden = (fc1_dim, *hidden[1:])
        if fc2_dim is not None:
            hidden = (*hidden[:-1], fc2_dim)
        self._configure(
            gamma=gamma,
            tau=tau,
            alpha=alpha,
            target_update_interval=target_update_interval,
            hidden=hidden,
            lr=learning_rate if lr is None else lr,
        )
        self._state.renew(resolve_backend(self._config, self._display.say))
        if self.mem_dict and gamma is not None and self._config.kitchen.reward != "sparse":
            self._fill_buffers()  # shaped rewards depend on the discount
        if saved and kept:
            launch.inherit(self._state, saved, kept, str(SAVED))
            self._display.say(f"Loaded {', '.join(kept)} from {SAVED}.")
        for goal, weights in actors.items():
            self._state.take_over(goal, weights, str(files[goal]))
            self._display.say(f"Loaded {files[goal]}. Tutorials usually train at gravity -1.")
        untrained = [goal for goal in self.goal_list if not is_trained(self.agent_dict[goal])]
        launch.init_from(self._state, untrained, self._display)

    def train(
        self,
        episodes: int | None = None,
        batch_size: int | None = None,
        summary_writer_name: str = "meta_agent",
    ) -> None:
        """Practises for so many episodes or, with None, until reliable. A later call goes on.

        Checkpoints and TensorBoard events go to `runs/<date-time>_<summary_writer_name>/`.
        """
        started = time.monotonic()
        self._configure(batch_size=batch_size)
        limits = self._config.limits
        if not self.agent_dict:
            self.initialize_agents()
        if (
            launch.add_recordings(self._state, self._config.teaching.demos, self._display)
            or not self.mem_dict
        ):
            self._fill_buffers()
        self._configure(episodes=episodes)
        run = self._run = self._run or Run.dated(summary_writer_name)
        self.run_dir = run.folder
        try:
            with one_thread(), stop_requests() as stop, run.locked():
                run.describe(flatten(self._config))
                with launch.start_workers(self._state, run, self.env, self.mem_dict) as pool:
                    reason = Trainer(self._state, run, pool, self._display, stop, started).train()
        finally:
            self._state.schedule.config = dataclasses.replace(self._config, limits=limits)
        if len(pool.goals) > 1:  # the workers had buffers of their own
            self._fill_buffers()
        self._display.say(f"Stopped: {reason}. The run is in {run.folder}.")

    def save_models(self) -> None:
        """Writes the controllers to ./checkpoints/meta_agent/, beside other goals' saved there."""
        self._require_trained()
        run, repertoire = Run(SAVED), self._state.policy_weights()
        with run.locked():
            if _has_saved():
                repertoire = repertoire.laid_over(PolicyWeights.load(SAVED))
            run.describe(flatten(self._config) | {"goals": list(repertoire.controllers)})
            repertoire.save(run.best)
        self._display.say(f"Saved the controllers to {SAVED.resolve()}")

    def test(self, seed: int = TEST_SEED) -> list[str]:
        """Plays each goal in turn, in one episode of `env`. Returns those satisfied at its end."""
        if not self.agent_dict:
            self.initialize_agents()
        self._require_trained()
        settings = self._config.kitchen
        env, max_steps = kitchen(MAX_STEPS, settings.gravity), MAX_STEPS
        if self.env is not None:  # its own kitchen, which may have a window
            max_steps = settings.max_steps
            env = gym.wrappers.TimeLimit(_inside_wrapper(self.env), max_steps)
        trial = play(env, Policy(self._state.policy_weights()), self.goal_list, seed)
        reached = [goal for goal in self.goal_list if goal in trial.satisfied]
        where = describe_kitchen(settings.gravity, max_steps)
        self._display.say(
            f"Reached {', '.join(reached) or 'none'} in {trial.steps} steps, {where}."
        )
        return reached

    @property
    def _config(self) -> Config:
        return self._state.config

    def _configure(self, **values: Any) -> None:
        """Changes the settings that are not None."""
        given = {name: value for name, value in values.items() if value is not None}
        self._state.schedule.config = configure(given, self._config)

    def _fill_buffers(self) -> None:
        """Makes the buffers anew, from all the experience so far."""
        self.mem_dict.update(self._state.buffers((self._run or Run(SAVED)).latest))

    def _require_trained(self) -> None:
        agents = self.agent_dict
        if fresh := [g for g in self.goal_list if g not in agents or not is_trained(agents[g])]:
            raise RuntimeError(
                f"the controller for {', '.join(fresh)} was never trained; call train() first"
            )


def _has_saved() -> bool:
    return Run(SAVED).best.exists()


def _inside_wrapper(env: Any) -> gym.Env:
    while not isinstance(env, FrankaObservationWrapper):
        env = env.env
    return env.env
