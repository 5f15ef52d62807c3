"""`Brigade/Options-v0`: the high level's task, in which an action runs one controller."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from brigade_errors import InputError, checked
from meta_agent.config.values import resolve
from meta_agent.control.handover import HandOver
from meta_agent.control.policy import Policy
from meta_agent.control.recovery import Recovery
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.commands import draw_arrangement
from meta_agent.evaluation.protocol import choose_test
from meta_agent.rollout.loop import play
from sac.settings import NonNegative, PositiveCount
from wrappers.goals import Goal
from wrappers.goals.conditions import Conditions
from wrappers.goals.starts import as_they_stand
from wrappers.observation import Step
from wrappers.physics import Physics, new_simulator
from wrappers.rendering.screen import METADATA, Screen, feature_space
from wrappers.simulators import true_observation
from wrappers.simulators.states import stored_state


class OptionsEnv(gym.Env):
    """The wanted goals must all hold at once. They are one for each part that the goals move.

    An observation is the scene's own, scaled, and then three blocks with a flag for each
    goal: which hold, which are wanted, and whose controller ran last. The reward is the rise in the
    number of wanted goals that hold.

    Args:
        run: A run's folder, `pretrained`, or a `Policy`, whose controllers are the options.
        goals: By default all that it has. Action `n` runs the controller of `self.goals[n]`.
        physics, gravity: As in `make_env`, whatever the run was trained with.
        max_steps: The scene's steps in an episode; by default as in a test in the best order.
        step_cost: Is taken off the reward for each of the scene's steps.
        recovery: Whether a controller that is stuck gets a detour. Repairs are the learner's work.
    """

    metadata = METADATA

    def __init__(
        self,
        run: str | Path | Policy = "pretrained",
        goals: Iterable[str | Goal] | None = None,
        *,
        physics: Physics = "stock",
        gravity: float | None = None,
        max_steps: int | None = None,
        step_cost: float = 0.0,
        recovery: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self._policy = policy = run if isinstance(run, Policy) else Policy(PolicyWeights.load(run))
        self.goals = tuple(dict.fromkeys(policy.names(policy.goals if goals is None else goals)))
        self._goals = [policy.goal_set[name] for name in self.goals]
        self._conditions = Conditions(policy.goal_set)
        self._recovers = recovery and policy.recovers
        self._test = choose_test(policy.goal_set, self._goals, "best")
        usual = self._test.usual_steps(self._goals)
        self._max_steps = checked("max_steps", PositiveCount | None, max_steps) or usual
        self._step_cost = checked("step_cost", NonNegative, step_cost)
        gravity = policy.scene.own_gravity if gravity is None else gravity
        config = resolve({"physics": physics, "gravity": gravity})
        scene, self._option_steps = policy.scene.with_gravity(gravity), config.chains.goal_steps
        self._simulator = new_simulator(scene, config.world.physics)
        self.action_space = gym.spaces.Discrete(len(self.goals))
        self.observation_space = feature_space(scene.observation_size + 3 * len(self.goals))
        self._screen = Screen(scene, render_mode)
        self.render_mode, self.metadata = self._screen.mode, self._screen.metadata
        self._observation: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        rng, simulator = self.np_random, self._simulator
        goal_set = self._policy.goal_set
        self._policy.reset()  # its features may still follow the layout of an earlier use
        outcome = functools.partial(self._conditions.outcome, spare=self.goals)
        start, self._wanted = draw_arrangement(goal_set, self._goals, rng, outcome, undone=1)
        simulator.reset(None if seed is None else int(seed))
        state = self._test.first_state(simulator.get_state(), start, rng)
        if stored := stored_state(options, simulator.scene, state):
            state, start = stored, as_they_stand(simulator.scene, stored)
        simulator.set_state(state)
        self._observation = state.observation
        self._expected = start | {goal.part.name: goal for goal in self._wanted}
        self._hand_over = HandOver(self._policy.carry_action)
        self._recovery = Recovery(self._policy.goal_set.only(self._policy.goals))
        self._steps, self._succeeded = 0, False
        return self._features(), self._info(steps=0)

    def step(self, action: int | np.integer | np.ndarray) -> Step:
        if self._observation is None or self._over:
            raise gym.error.ResetNeeded("call reset() before the first step of each episode")
        if not self.action_space.contains(action):
            raise InputError(
                f"an action is a whole number from 0 to {len(self.goals) - 1}, not {action!r}"
            )
        began, before = self._steps, self._count_holding()
        self._run(self._goals[int(action)])
        steps = self._steps - began
        reward = self._count_holding() - before - self._step_cost * steps
        truncated = self._over and not self._succeeded
        return self._features(), float(reward), self._succeeded, truncated, self._info(steps)

    def action_masks(self) -> np.ndarray:
        """True for each goal that does not hold; or for all, if every one seems to."""
        undone = ~self._holding()
        return undone | (not undone.any())

    def render(self) -> Any:
        return self._screen.draw(self._observation)

    def close(self) -> None:
        self._screen.close()

    @property
    def _over(self) -> bool:
        return self._succeeded or self._steps >= self._max_steps

    @property
    def _seen(self) -> np.ndarray:
        if self._observation is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._observation

    def _run(self, goal: Goal) -> None:
        """Plays this goal until its hand-over, the end of its steps, or that of the episode."""
        policy, hand_over = self._policy, self._hand_over
        last_step = self._steps + self._option_steps
        hand_over.begin(goal)
        self._recovery.begin(goal.name)

        def act(seen: np.ndarray) -> np.ndarray:
            name = goal.name
            if self._recovers:
                in_hand = goal.is_in_hand(seen, policy.features.kinematics)
                name = self._recovery.whose_turn(goal, seen, policy.goal_set.reached(seen), in_hand)
            return hand_over.act(lambda: policy.controllers[name](seen))

        def referee(seen: np.ndarray, _: bool) -> bool:
            self._observation, self._steps = seen, self._steps + 1
            truth = true_observation(self._simulator)
            self._succeeded = self._test.is_done(self._wanted, self._expected, truth)
            due = hand_over.is_due(seen, policy.features.kinematics)
            return self._over or due or self._steps == last_step

        if play(self._simulator, self._seen, act, referee).blew_up:
            self._steps = self._max_steps

    def _holding(self) -> np.ndarray:
        return np.array([goal.reached(self._seen) for goal in self._goals])

    def _count_holding(self) -> int:
        return sum(self._succeeded or goal.reached(self._seen) for goal in self._wanted)

    def _features(self) -> np.ndarray:
        wanted = [goal in self._wanted for goal in self._goals]
        ran_last = [goal == self._hand_over.goal for goal in self._goals]
        scaled = (self._seen - self._policy.features.centre) * self._policy.features.scale
        parts = scaled, self._holding(), wanted, ran_last
        return np.concatenate(parts, dtype=np.float32)

    def _info(self, steps: int) -> dict[str, Any]:
        return {
            "observation": self._seen.copy(),
            "steps": steps,
            "action_mask": self.action_masks().astype(np.int8),  # as `Discrete.sample` takes it
            "is_success": self._succeeded,
        }
