"""`MetaAgent`: training from a script, step by step. It runs the same loop as `brigade train`."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym

from brigade_errors import NotReadyError, SettingError, checked
from buffers import ReplayBuffer
from checkpoints.run import Run
from checkpoints.store import CheckpointStore
from meta_agent.config.settings import Config
from meta_agent.config.values import configure, flatten
from meta_agent.control.actors import hidden_widths
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import TEST_SEED
from meta_agent.evaluation.results import describe_kitchen
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.callbacks import Callback, Training
from meta_agent.training.checkpointing import describe
from meta_agent.training.controllers import is_trained, resolve_backend
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.defaults import precise_defaults, stock_defaults
from meta_agent.training.dispatch import Dispatcher
from meta_agent.training.interrupts import stop_requests
from meta_agent.training.launch import follow_recipe
from meta_agent.training.learner import Learner
from meta_agent.training.online import OnlineRecipe
from meta_agent.training.starting import add_recordings, init_from
from meta_agent.training.state import TrainingState
from meta_agent.training.teaching import prepare_teacher
from meta_agent.training.withdrawal import withdrawing
from meta_agent.training.worker import Worker
from meta_agent.tutorials.testing import play_in_turn
from meta_agent.tutorials.weights import FOLDERS, find_file, read_actor
from meta_agent.viewing.console import say
from sac.agent import SAC
from sac.settings import Count, PositiveCount
from wrappers import FrankaObservationWrapper
from wrappers.features import Features
from wrappers.goal_files import BUILT_IN, read_goal_file
from wrappers.goals import Goal, as_list
from wrappers.stock import borrowed_kitchen

FOLDER = Path("checkpoints")
"""Where the tutorials keep their recordings, relative to the working directory."""
SAVED = FOLDER / "meta_agent"
_NOTHING_FOUND = (
    f"there are no weights in {SAVED.as_posix()}/, and no actor_<goal> or policy_<goal> in "
    + " or ".join(f"{name}/" for name in FOLDERS)
)


class MetaAgent:
    """One SAC controller and one replay buffer for each goal, trained on chains of goals.

    Args:
        env: A `FrankaObservationWrapper` to practise in, in this process. With None it practises
            as `brigade train` does: in the fast kitchen, on all cores.
        goal_list: The goals; by default those of `goal_file`, or else the kitchen's tasks.
            `tasks=` is another name for it.
        replay_buffer_size: Transitions kept for each goal.
        max_episode_steps: The length of a practice episode, and each goal's steps in `test`.
        goal_file: A TOML file that declares goals of your own.
        **settings: Any other setting of `brigade train`, such as `seed=1`.
    """

    def __init__(
        self,
        env: gym.Env | None = None,
        goal_list: Iterable[str | Goal] | None = None,
        replay_buffer_size: int | None = None,
        max_episode_steps: int | None = None,
        *,
        goal_file: str | Path | None = None,
        **settings: Any,
    ) -> None:
        self.env = env
        goals = as_list(settings.pop("tasks", ()) if goal_list is None else goal_list)
        declared = list(read_goal_file(goal_file).values()) if goal_file else []
        goal_set, goals = BUILT_IN, goals or list(declared)
        if env is not None:
            wrapper = UserEnv(env).wrapper
            settings["observation"], goal_set = wrapper.features.name, wrapper.goal_set
            settings["gravity"] = env.get_wrapper_attr("model").opt.gravity[2]
            own = goal_set.get(wrapper.goal)
            tasks = [own] if own and own.precise else getattr(env.unwrapped, "goal", ())
            goals = goals or list(tasks)
        sources = [PolicyWeights.load(run) for run in configure(settings).init_from]
        inherited = [goal for source in sources for goal in source.goal_set.values()]
        goal_set = goal_set.including([*inherited, *declared, *goals])
        settings["goals"] = goal_set.names(goals)
        defaults = sources[0].shape if sources else {}  # as on the command line
        # `load_memory` and `initialize_agents` will take in what lies in ./checkpoints/.
        found = {"demos": files} if (files := _memory_files(settings["goals"])) else {}
        if goal_set.any_precise(settings["goals"]):
            saved = [weights] if (weights := _saved_weights()) else []
            defaults |= precise_defaults(configure(settings | found), goal_set, saved + sources)
        elif not (sources or _has_weights_for([goal_set[name] for name in settings["goals"]])):
            defaults |= stock_defaults(configure(settings | found))
        config = configure(defaults | settings)
        self._state = TrainingState(config, goal_set.needed_for(config.goals), {})
        self._configure(
            buffer_size=checked("replay_buffer_size", PositiveCount | None, replay_buffer_size),
            max_steps=checked("max_episode_steps", PositiveCount | None, max_episode_steps),
        )
        self.goal_list = list(goal_set.names(goals, repeats=True))
        self.mem_dict: dict[str, ReplayBuffer] = {}
        """Each goal's replay buffer."""
        self.run_dir: Path | None = None
        """The folder that `train` writes to."""
        self._run: Run | None = None
        self._test_seeds = itertools.count(TEST_SEED)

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

        `augment_rewards` multiplies rewards by 100. `augment_data` adds noise to states and
        actions. Its size is `augment_noise_ratio`, or else 0.1, and `augmentation` sets its kind.
        """
        noise = 0.1 if augment_data and augment_noise_ratio is None else augment_noise_ratio
        noise = 0.0 if augment_data is False else noise
        scale = None if augment_rewards is None else 100.0 if augment_rewards else 1.0
        self._configure(state_noise=noise, action_noise=noise, reward_scale=scale)
        self._fill_buffers()

    def load_memory(self) -> None:
        """Gets demonstrations: from tutorial files in ./checkpoints/, or else from the teacher."""
        found = _memory_files(self._goals)
        state, curriculum = self._state, Curriculum(self._state)
        add_recordings(state, [*self._config.teaching.demos, *found], self._store, say)
        self._fill_buffers()
        for goal in self._goals:
            absent = "" if state.progress.goals[goal].recorded else f"no file in {FOLDER}/, so "
            say(f"{goal}: {absent}{curriculum.describe_source(goal)}")
        prepare_teacher(Training(state, self._run or Run(SAVED)))
        learner = Learner(self._config, state.goal_set, self.agent_dict, self.mem_dict)
        worker = Worker(learner, grasps=state.grasps)
        dispatcher = Dispatcher(state)
        while job := dispatcher.demonstration(self._goals, pausing=False):
            dispatcher.absorb(worker.do(job))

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
        """Makes the controllers, and loads what `save_models` or a tutorial has left.

        Arguments left out take the tuned defaults, and the layers' widths those of what is loaded.
        """
        state, features = self._state, Features(self._config.kitchen.observation)
        saved = _saved_weights()
        kept = [goal for goal in self._goals if saved and goal in saved.controllers]
        others = [state.goal_set[goal] for goal in self._goals if goal not in kept]
        files = {goal: file for goal in others if (file := find_file(map(Path, FOLDERS), goal))}
        actors = {goal: read_actor(file, goal, features) for goal, file in files.items()}
        hidden = self._config.sac.hidden
        if saved and kept:
            hidden = saved.hidden
        elif actors:
            hidden = hidden_widths(next(iter(actors.values())))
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
        state.renew(resolve_backend(self._config, say))
        if self.mem_dict and gamma is not None and self._config.kitchen.reward != "sparse":
            self._fill_buffers()  # shaped rewards depend on the discount
        if saved and kept:
            state.inherit(saved, kept, str(SAVED))
            say(f"Loaded {', '.join(kept)} from {SAVED}.")
        for goal, weights in actors.items():
            state.take_over(goal.name, weights, str(files[goal]))
            say(f"Loaded {files[goal]}. Tutorials usually train at gravity -1.")
        init_from(state, self._untrained(), say)
        if untrained := self._untrained():
            say(f"Starting {', '.join(untrained)} afresh: {_NOTHING_FOUND}.")

    def train(
        self,
        episodes: int | None = None,
        batch_size: int | None = None,
        summary_writer_name: str = "meta_agent",
        *,
        callbacks: Callback | Iterable[Callback] = (),
    ) -> None:
        """Practises for so many episodes or, with None, until reliable. A later call goes on.

        Checkpoints and TensorBoard events go to `runs/<date-time>_<summary_writer_name>/`.
        """
        started, state = time.monotonic(), self._state
        callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
        if not all(isinstance(callback, Callback) for callback in callbacks):
            raise SettingError("callbacks must be instances of a subclass of meta_agent.Callback")
        self._configure(batch_size=batch_size)
        env = None if self.env is None else UserEnv(self.env)
        if not self.agent_dict:
            self.initialize_agents()
        if (
            add_recordings(state, self._config.teaching.demos, self._store, say)
            or not self.mem_dict
        ):
            self._fill_buffers()
        limits = self._config.limits
        self._configure(episodes=episodes)
        try:
            with (
                stop_requests() as interrupted,
                Run.chosen(self.run_dir, summary_writer_name) as run,
            ):
                training = Training(state, run, interrupted, started)
                recipe = OnlineRecipe(training, env, self.mem_dict)
                self._run, self.run_dir = run, run.folder
                with run.locked(), withdrawing(run):
                    describe(run, state)
                    summary = follow_recipe(training, recipe, callbacks)
        finally:
            state.config = dataclasses.replace(self._config, limits=limits)
        if summary.workers > 1:  # each had buffers of its own
            self._fill_buffers()
        say(f"Stopped: {summary.reason}. The run is in {run.folder}.")

    def save_models(self) -> None:
        """Writes the controllers to ./checkpoints/meta_agent/, beside other goals' saved there."""
        run, weights = Run(SAVED), self._trained_weights()
        with run.locked():
            if run.best.exists():
                weights = weights.laid_over(PolicyWeights.load(SAVED))
            settings = flatten(self._config) | {"goals": list(weights.controllers)}
            run.describe(settings, weights.goal_set.to_table())
            weights.write(run.best)
        say(f"Saved the controllers to {SAVED.resolve()}")

    def test(self, seed: int | None = None) -> list[str]:
        """Plays each goal in turn, in one episode. Returns those that are satisfied at its end.

        The list also adds to a number, as its length. Without a `seed`, each call has a new one.
        """
        if not self.agent_dict:
            self.initialize_agents()
        weights, settings = self._trained_weights(), self._config.kitchen
        seed = next(self._test_seeds) if seed is None else checked("seed", Count, seed)
        with contextlib.ExitStack() as loan:
            env, where = self.env, f"your environment at gravity {settings.gravity:g}"
            if env is None:
                kitchen = loan.enter_context(borrowed_kitchen(settings.max_steps, settings.gravity))
                env = FrankaObservationWrapper(kitchen)
                where = f"the {describe_kitchen(settings.gravity)}"
            reached, steps = play_in_turn(
                UserEnv(env), Policy(weights), self.goal_list, seed, settings.max_steps
            )
        say(
            f"Reached {', '.join(reached) or 'none'} in {steps} steps, of up to "
            f"{settings.max_steps} a goal, in {where}; weights {weights.digest}."
        )
        return reached

    @property
    def _config(self) -> Config:
        return self._state.config

    @property
    def _goals(self) -> list[str]:
        """Each goal of `goal_list` once."""
        return list(dict.fromkeys(self.goal_list))

    @property
    def _store(self) -> CheckpointStore:
        """Where the experience has been saved. Before `train` none has, so any store will do."""
        return (self._run or Run(SAVED)).latest

    def _configure(self, **values: Any) -> None:
        """Changes the settings that are not None."""
        given = {name: value for name, value in values.items() if value is not None}
        self._state.config = configure(given, self._config)

    def _fill_buffers(self) -> None:
        """Makes the buffers anew, from all the experience so far."""
        self.mem_dict.update(self._state.buffers(self._store))

    def _untrained(self) -> list[str]:
        agents = self.agent_dict
        return [goal for goal in self._goals if goal not in agents or not is_trained(agents[goal])]

    def _trained_weights(self) -> PolicyWeights:
        if untrained := self._untrained():
            raise NotReadyError(
                f"the controller for {', '.join(untrained)} was never trained, and "
                f"{_NOTHING_FOUND}; call train() first"
            )
        return self._state.policy_weights()


def _saved_weights() -> PolicyWeights | None:
    """What `save_models` has left, if anything."""
    return PolicyWeights.load(SAVED) if Run(SAVED).best.exists() else None


def _has_weights_for(goals: list[Goal]) -> bool:
    """Whether `initialize_agents` will find a controller for any of these goals."""
    saved = weights.controllers if (weights := _saved_weights()) else {}
    return any(goal.name in saved or find_file(map(Path, FOLDERS), goal) for goal in goals)


def _memory_files(goals: Iterable[str]) -> list[str]:
    """The recordings of these goals that lie where the tutorials keep them."""
    names = ("controller_{}_memory.npz", "human_memory_{}.npz")
    files = (FOLDER / name.format(goal.replace(" ", "_")) for goal in goals for name in names)
    return [str(file.resolve()) for file in files if file.is_file()]
