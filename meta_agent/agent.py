"""`MetaAgent`: training from a script, step by step. It runs the same loop as `brigade train`."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym

from brigade_errors import NotReadyError, SettingError, WrapperError, checked
from buffers import ReplayBuffer
from checkpoints.run import Run
from checkpoints.store import CheckpointStore
from meta_agent.config.settings import TEST_SEED, Config
from meta_agent.config.values import configure, flatten, resolve
from meta_agent.console import say
from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights, hidden_widths
from meta_agent.processes import stop_requests
from meta_agent.rollout.user_env import UserEnv
from meta_agent.training.callbacks import Callback, Training
from meta_agent.training.checkpointing import describe
from meta_agent.training.controllers import is_trained, resolve_backend
from meta_agent.training.curriculum import Curriculum
from meta_agent.training.growing import rest_unaffected
from meta_agent.training.launch import (
    add_recordings,
    begin_from,
    follow_schedule,
    refuse_unused_runs,
    take_on,
    withdrawing,
)
from meta_agent.training.learner import Learner
from meta_agent.training.online import OnlineSchedule
from meta_agent.training.preparing import add_enablers
from meta_agent.training.state import TrainingState
from meta_agent.training.worker import Worker
from meta_agent.tutorials import files as tutorial
from meta_agent.tutorials.files import FOLDER, FOLDERS, NOTHING_FOUND, SAVED
from meta_agent.tutorials.testing import play_in_turn
from sac.agent import SAC
from sac.settings import Count, PositiveCount
from wrappers import FrankaObservationWrapper, make_env
from wrappers.goals import Goal, as_list
from wrappers.goals.features import Features
from wrappers.kitchen.stock import borrowed_kitchen
from wrappers.known import SceneSource, known_goals
from wrappers.simulators.own import MakeEnvironment


class MetaAgent:
    """One SAC controller and one replay buffer for each goal, trained on chains of goals.

    Args:
        env: A `FrankaObservationWrapper` to practise in, in this process. Whatever has been changed
            in its model is part of the run. With None it practises as `brigade train` does: in the
            fast physics, on all cores.
        goal_list: The goals; by default those of `goal_file` or `scene`, or else the kitchen's
            tasks. `tasks=` is another name for it.
        replay_buffer_size: Transitions kept for each goal.
        max_episode_steps: The length of a practice episode, and each goal's steps in `test`.
        scene: A scene file, in place of the kitchen.
        goal_file: A TOML file that declares goals of your own.
        simulator: Makes your own environment, whose model the scene file describes.
        **settings: Any other setting of `brigade train`, such as `seed=1`.
    """

    def __init__(
        self,
        env: gym.Env | None = None,
        goal_list: Iterable[str | Goal] | None = None,
        replay_buffer_size: int | None = None,
        max_episode_steps: int | None = None,
        *,
        scene: SceneSource | None = None,
        goal_file: str | Path | None = None,
        simulator: MakeEnvironment | None = None,
        **settings: Any,
    ) -> None:
        self.env = env
        goals = as_list(settings.pop("tasks", ()) if goal_list is None else goal_list)
        sources = [PolicyWeights.load(run) for run in resolve(settings).init_from]
        user_env = None if env is None else UserEnv(env)
        begun = [source.trained_goals for source in sources]
        begun += [user_env.wrapper.goal_set] if user_env else []
        goal_set, declared = known_goals(goal_file, *begun, scene=scene, simulator=simulator)
        goals = goals or list(declared)
        if user_env:
            wrapper, goal_set = user_env.wrapper, goal_set.in_scene(user_env.scene)
            settings |= {"observation": wrapper.features.name, "gravity": user_env.scene.gravity}
            tasks = getattr(wrapper.unwrapped, "goal", ())
            goals = goals or list(tasks if wrapper.goal in tasks else [wrapper.goal])
        goal_set = goal_set.including(goals)
        settings["goals"] = goal_set.names(goals)
        usual = {"gravity": goal_set.scene.own_gravity, **(sources[0].shape if sources else {})}
        config = resolve(settings, usual)
        if user_env and (config.randomisation.vary, config.randomisation.vary_physics) != (None, 1):
            raise SettingError(
                "`vary` and `vary_physics` need Brigade's own simulator; pass no env"
            )
        self._state = TrainingState(config, goal_set, {}, set(settings))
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
        self._follow_env()
        found = tutorial.memory_files(self._goals)
        state, curriculum = self._state, Curriculum(self._state)
        add_recordings(state, [*self._config.teaching.demos, *found], self._store, say)
        self._fill_buffers()
        for goal in self._goals:
            absent = "" if state.progress.goals[goal].recorded else f"no file in {FOLDER}/, so "
            say(f"{goal}: {absent}{curriculum.describe_source(goal)}")
        training = Training(state, self._run or Run(SAVED), activity="demonstrating")
        self._add_enablers(training)
        schedule = OnlineSchedule(training)
        learner = Learner(self._config, state.practice_goals, self.agent_dict, self.mem_dict)
        worker = Worker(learner, grasps=state.grasps)
        while job := schedule.next_job(self._goals, pausing=False):
            schedule.absorb(worker.do(job))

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
        state = self._state
        features = Features(state.goal_set.scene, self._config.world.observation)
        saved = tutorial.saved_weights()
        kept = [goal for goal in self._goals if saved and goal in saved.controllers]
        others = [state.goal_set[goal] for goal in self._goals if goal not in kept]
        folders = list(map(Path, FOLDERS))
        files = {goal: file for goal in others if (file := tutorial.find_file(folders, goal))}
        actors = {goal: tutorial.read_actor(file, goal, features) for goal, file in files.items()}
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
        state.config = configure({"hidden": hidden}, self._config)
        if (hidden_size, fc1_dim, fc2_dim) != (None, None, None):
            state.chosen.add("hidden")
        self._configure(
            gamma=gamma,
            tau=tau,
            alpha=alpha,
            target_update_interval=target_update_interval,
            lr=learning_rate if lr is None else lr,
        )
        state.renew(resolve_backend(self._config, say))
        if saved and kept:
            state.inherit(saved, kept, str(SAVED))
            say(f"Loaded {', '.join(kept)} from {SAVED}.")
        for goal, weights in actors.items():
            state.take_over(goal.name, weights, str(files[goal]))
            say(f"Loaded {files[goal]}. Tutorials usually train at gravity -1.")
        begin_from(state, self._untrained(), say)
        if untrained := self._untrained():
            say(f"Starting {', '.join(untrained)} afresh: {NOTHING_FOUND}.")
        if self.mem_dict:  # they depend on what the controllers read, and on the discount
            self._fill_buffers()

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
        env = self._follow_env()
        if not self.agent_dict:
            self.initialize_agents()
        recorded = add_recordings(state, self._config.teaching.demos, self._store, say)
        if recorded or not self.mem_dict:
            self._fill_buffers()
        rest_unaffected(state, self._untrained(), say)
        limits = self._config.limits
        self._configure(episodes=episodes)
        try:
            with (
                stop_requests() as interrupted,
                Run.chosen(self.run_dir, summary_writer_name) as run,
            ):
                training = Training(state, run, interrupted, started)
                self._add_enablers(training)
                schedule = OnlineSchedule(training, env, self.mem_dict)
                self._run, self.run_dir = run, run.folder
                with run.locked(), withdrawing(run):
                    describe(run, state)
                    trainer = follow_schedule(training, schedule, callbacks)
        finally:
            state.config = dataclasses.replace(self._config, limits=limits)
        if trainer.workers > 1:  # each had buffers of its own
            self._fill_buffers()
        say(f"Stopped: {trainer.reason}. The run is in {run.folder}.")

    def save_models(self) -> None:
        """Writes the controllers to ./checkpoints/meta_agent/, beside other goals' saved there."""
        run, weights = Run(SAVED), self._trained_weights()
        with run.locked():
            if run.best.exists():
                weights = weights.laid_over(PolicyWeights.load(SAVED))
            settings = flatten(self._config) | {"goals": list(weights.controllers)}
            run.describe(settings, self._state.chosen, weights.goal_set.store(run.folder))
            weights.write(run.best)
        say(f"Saved the controllers to {SAVED.resolve()}")

    def test(self, seed: int | None = None) -> list[str]:
        """Plays each goal in turn, in one episode. Returns those that are satisfied at its end.

        The list also adds to a number, as its length. Without a `seed`, each call has a new one.
        """
        if not self.agent_dict:
            self.initialize_agents()
        weights, settings = self._trained_weights(), self._config.world
        seed = next(self._test_seeds) if seed is None else checked("seed", Count, seed)
        with contextlib.ExitStack() as loan:
            if self.env is None and weights.scene.environment:
                kitchen = loan.enter_context(borrowed_kitchen(weights.scene)).kitchen
                env = UserEnv(FrankaObservationWrapper(kitchen))
            else:
                own: Any = {"scene": weights.goal_set, "gravity": weights.scene.gravity}
                env = UserEnv(self.env or make_env(self.goal_list[0], max_steps=2**31, **own))
            policy = Policy(weights)
            reached, steps = play_in_turn(env, policy, self.goal_list, seed, settings.max_steps)
        where = f"{'your environment, ' if self.env else ''}the {env.scene.label()}"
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
        """Each goal of `goal_list` once, and then their enablers."""
        return list(dict.fromkeys((*self.goal_list, *self._config.goals)))

    @property
    def _store(self) -> CheckpointStore:
        """Where the experience has been saved. Before `train` none has, so any store will do."""
        return (self._run or Run(SAVED)).latest

    def _configure(self, **values: Any) -> None:
        """Changes the settings that are not None."""
        given = {name: value for name, value in values.items() if value is not None}
        self._state.config = configure(given, self._config)
        self._state.chosen.update(given)

    def _follow_env(self) -> UserEnv | None:
        """The user's environment, if any. The run's scene becomes what its model is now."""
        if self.env is None:
            return None
        state, env = self._state, UserEnv(self.env)
        has_played = state.experience.chunks or state.experience.unsaved
        now, before = env.scene, state.goal_set.scene
        if has_played and (now.gravity != before.gravity or (now.layout != before.layout).any()):
            raise WrapperError(
                "the bodies of your environment's model have been moved, or its gravity changed, "
                "since this MetaAgent gathered its experience; do that first, or make a new one"
            )
        state.goal_set = state.goal_set.in_scene(env.scene)
        self._configure(gravity=env.scene.gravity)
        env.keep_layout()
        return env

    def _add_enablers(self, training: Training) -> None:
        if added := add_enablers(training):
            if self.agent_dict:
                take_on(self._state, added, say)
            self._fill_buffers()
        if self._run is None:
            refuse_unused_runs(self._state)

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
                f"{NOTHING_FOUND}; call train() first"
            )
        return self._state.policy_weights()
