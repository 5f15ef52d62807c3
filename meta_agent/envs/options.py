"""`Brigade/Options-v0`: the high level's task, in which an action runs one controller."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from brigade_errors import InputError, checked
from meta_agent.config.values import default_config
from meta_agent.control.chain import Chain
from meta_agent.control.policy import Policy, load_policy
from meta_agent.control.recovery import Recovery
from meta_agent.evaluation.commands import stage_is_done, usual_steps
from sac.settings import NonNegative, PositiveCount
from wrappers import GOALS, make_env
from wrappers.arrangements import Arrangement, arranged, draw_start, pick
from wrappers.features import CENTRE, SCALE
from wrappers.goal_files import BUILT_IN
from wrappers.goals import Goal
from wrappers.observation import Physics, Step
from wrappers.screen import METADATA, Screen, feature_space
from wrappers.states import true_observation
from wrappers.stock import GRAVITY


class OptionsEnv(gym.Env):
    """The wanted goals must all hold at once. They are one for each part that the goals move.

    An observation is the kitchen's 59 numbers, scaled, and then three blocks with a flag for each
    goal: which hold, which are wanted, and whose controller ran last. The reward is the rise in the
    number of wanted goals that hold.

    Args:
        run: A run's folder, `pretrained`, or a `Policy`, whose controllers are the options.
        goals: By default all that it has. Action `n` runs the controller of `self.goals[n]`.
        physics, gravity: As in `make_env`, whatever the run was trained with.
        max_steps: The kitchen's steps in an episode; by default as in a test in the best order.
        step_cost: Is taken off the reward for each of the kitchen's steps.
        recovery: Whether a controller that is stuck gets a detour. Repairs are the learner's work.
    """

    metadata = METADATA

    def __init__(
        self,
        run: str | Path | Policy = "pretrained",
        goals: Iterable[str | Goal] | None = None,
        *,
        physics: Physics = "stock",
        gravity: float = GRAVITY,
        max_steps: int | None = None,
        step_cost: float = 0.0,
        recovery: bool = True,
        render_mode: str | None = None,
    ) -> None:
        self._policy = policy = run if isinstance(run, Policy) else load_policy(run)
        self.goals = (policy.goal_set | BUILT_IN).names(policy.goals if goals is None else goals)
        policy.check_goals(self.goals)
        self._goals = [policy.goal_set[name] for name in self.goals]
        self._precise = policy.goal_set.any_precise(self.goals)
        self._recovers = recovery and policy.recovers
        self._option_steps = default_config(self.goals, self._precise).chains.goal_steps
        usual = usual_steps(policy.goal_set, self.goals, "best", None)
        self._max_steps = checked("max_steps", PositiveCount | None, max_steps) or usual
        self._step_cost = checked("step_cost", NonNegative, step_cost)
        # Any stock goal gives the stock reset. The wrapper's own features and reward go unused.
        self._kitchen = make_env(
            next(iter(GOALS)), observation="raw", physics=physics, gravity=gravity
        )
        self.action_space = gym.spaces.Discrete(len(self.goals))
        self.observation_space = feature_space(len(CENTRE) + 3 * len(self.goals))
        self._screen = Screen(render_mode)
        self.render_mode = self._screen.mode
        self._observation: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=None if seed is None else int(seed))
        self._observation = self._kitchen.reset(seed=seed)[1]["observation"]
        self._wanted, self._expected = self._goals, Arrangement()
        if self._precise:
            self._draw_arrangements()
        self._chain = Chain([], self._policy.carry_action)
        self._recovery = Recovery(self._policy.goals)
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

    def _draw_arrangements(self) -> None:
        """Draws a wanted goal for each part, and a start at which not all of them hold."""
        rng, parts = self.np_random, dict.fromkeys(goal.part for goal in self._goals)
        self._wanted = [pick([g for g in self._goals if g.part == part], rng) for part in parts]
        start = draw_start(self._policy.goal_set, self._goals, [pick(self._wanted, rng)], rng)
        self._kitchen.restore_state(state := arranged(start, rng))
        self._observation = state.observation
        self._expected = start | {goal.part.name: goal for goal in self._wanted}

    def _run(self, goal: Goal) -> None:
        """Plays this goal until its hand-over, the end of its steps, or that of the episode."""
        chain, goal_set = self._chain, self._policy.goal_set
        chain.hand_over([goal.name])
        self._recovery.begin(goal.name)
        for _ in range(self._option_steps):
            seen, name = self._seen, goal.name
            if self._recovers:
                name = self._recovery.whose_turn(goal, seen, goal_set.reached(seen))
            action = chain.act(functools.partial(self._policy.controllers[name], seen))
            self._observation = self._kitchen.step(action)[4]["observation"]
            self._steps += 1
            truth = true_observation(self._kitchen)
            self._succeeded = stage_is_done(self._wanted, self._expected, truth)
            if self._over or chain.is_finished(goal_set, self._seen, self._policy.letting_go):
                return

    def _holding(self) -> np.ndarray:
        return np.array([goal.reached(self._seen) for goal in self._goals])

    def _count_holding(self) -> int:
        return sum(self._succeeded or goal.reached(self._seen) for goal in self._wanted)

    def _features(self) -> np.ndarray:
        wanted = [goal in self._wanted for goal in self._goals]
        ran_last = [name in self._chain.goals for name in self.goals]
        parts = (self._seen - CENTRE) * SCALE, self._holding(), wanted, ran_last
        return np.concatenate(parts, dtype=np.float32)

    def _info(self, steps: int) -> dict[str, Any]:
        return {
            "observation": self._seen.copy(),
            "steps": steps,
            "action_mask": self.action_masks().astype(np.int8),  # as `Discrete.sample` takes it
            "is_success": self._succeeded,
        }
