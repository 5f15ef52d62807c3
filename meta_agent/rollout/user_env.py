"""Playing chains of goals in a user's own environment, through all of its wrappers.

Wrappers that watch, change actions or end episodes take effect. Those that change features or
rewards can't: replay buffers derive both from the kitchen's own numbers, and a saved policy must
run without the wrappers. They are refused.
"""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from brigade_errors import WrapperError
from wrappers import FrankaObservationWrapper
from wrappers.goals import Goal
from wrappers.observation import Step
from wrappers.scene import State
from wrappers.simulators.states import check_stable

Judge = Callable[[np.ndarray, bool], tuple[float, bool, bool]]
"""It takes a step's observation and `truncated`, and gives its reward and the two end flags."""

_CHANGE_REWARDS = gym.RewardWrapper, gym.wrappers.NormalizeReward
_KEEP_VALUES = gym.wrappers.DtypeObservation, gym.wrappers.FlattenObservation
_TERMINATES = "terminate_on_tasks_completed"
_LARGEST_MISREADING = 0.5
"""A joint that is observed further than this from where it is is rescaled, not just noisy."""
_REASONS = {
    "observations": "the controllers read features that Brigade derives from the kitchen's own "
    "numbers, in demonstrations and tests too; choose them by the `observation` setting",
    "rewards": "Brigade derives each goal's reward itself, in demonstrations too; use the settings "
    "`reward`, `reward_scale` and `failure_penalty`, or edit wrappers/goals/reward.py",
    "the action space": "the controllers and the teacher give a number from -1 to 1 for each servo",
}


class UserEnv:
    """A `Simulator` that steps the user's outermost wrapper.

    `FrankaObservationWrapper` would end an episode at each goal. While this steps it, a judge says
    instead where the episode ends, so that wrappers such as `Monitor` see whole chains.
    """

    def __init__(self, env: gym.Env) -> None:
        self.env = env
        stack = list(wrappers_of(env))
        ours = [layer for layer in stack if isinstance(layer, FrankaObservationWrapper)]
        if not ours:
            raise WrapperError("wrap the kitchen first: MetaAgent(FrankaObservationWrapper(env))")
        self.wrapper = ours[0]
        if isinstance(self.wrapper.observation_space, gym.spaces.Dict):
            raise WrapperError("MetaAgent's controllers read state; make its env without cameras")
        place = stack.index(self.wrapper)
        self._outer, self._inner = stack[:place], stack[place + 1 :]
        for layer in stack:
            if isinstance(layer, _CHANGE_REWARDS):
                raise _refusal([layer], "rewards")
            if not _takes_the_same(layer.action_space, self.wrapper.action_space):
                raise _refusal([layer], "the action space")
        for layer in self._outer:
            if isinstance(layer, gym.ObservationWrapper) and not isinstance(layer, _KEEP_VALUES):
                raise _refusal([layer], "observations")
        self._steps: list[Step] = []
        self.scene = self.wrapper.read_scene()
        """As the environment's model stands now."""
        self.over = False
        """Whether the last step ended the episode, for whatever reason."""
        self._layout: np.ndarray | None = None

    def keep_layout(self) -> None:
        """Refuses from now on any episode in which the bodies stand elsewhere than in `scene`."""
        self._layout = self.scene.layout

    def begin(self, goal: Goal, judge: Judge) -> None:
        """Tells the wrappers of the active goal, and who is to judge the steps that follow."""
        self.wrapper.set_goal(goal)
        self._judge = judge

    def reset(self, seed: int | None = None) -> np.ndarray:
        self.wrapper._revise = self._revise  # the wrapper then leaves the parts at rest
        try:
            self.env.reset(seed=seed)
        finally:
            self.wrapper._revise = None
        state = self.get_state()  # a wrapper may drop the info that has the observation
        if self._layout is not None and not np.array_equal(state.layout, self._layout):
            raise WrapperError(
                "the bodies of your environment's model were moved during training, and a run "
                "learns one layout; move them before you call train()"
            )
        return state.observation

    def get_state(self, *, exact: bool = False) -> State:
        return self.wrapper.save_state(exact=exact)

    def set_state(self, state: State) -> None:
        self.wrapper.restore_state(state)

    def step(self, action: np.ndarray) -> tuple[np.ndarray, bool]:
        """The flag says that one of the user's wrappers asked for an end."""
        self._steps, self.wrapper._revise = [], self._revise
        # The stock kitchen would terminate at its last task's threshold, before the hand-over.
        kitchen = vars(self.env.unwrapped)
        usual, kitchen[_TERMINATES] = kitchen.get(_TERMINATES), False
        try:
            features, reward, terminated, truncated, _ = self.env.step(action)
        finally:
            self.wrapper._revise, kitchen[_TERMINATES] = None, usual
        if not self._steps:
            raise _refusal(self._outer, "observations")
        ours, _, judged_over, cut_short, info = self._steps[-1]
        if np.shape(features) != ours.shape or not np.array_equal(features, ours, equal_nan=True):
            raise _refusal(self._outer, "observations")
        if not np.isclose(float(reward), sum(step[1] for step in self._steps)):
            raise _refusal(self._outer, "rewards")
        check_stable(self.env.get_wrapper_attr("data"), info["observation"])
        self.over = terminated or truncated
        return info["observation"], cut_short or (self.over and not judged_over)

    def _revise(self, step: Step, inner: tuple[Any, ...]) -> Step:
        features, _, _, truncated, info = step
        misreading = self.scene.positions(info["observation"]) - self.get_state().qpos
        if np.abs(misreading).max() > _LARGEST_MISREADING:
            raise _refusal(self._inner, "observations")
        # The stock kitchen pays 1 for each of its tasks, and the fast one nothing.
        paid = len(getattr(self.env.unwrapped, "episode_task_completions", ()))
        if float(inner[1]) not in range(paid + 1):
            raise _refusal(self._inner, "rewards")
        cut_short = truncated or inner[2]
        reward, terminated, truncated = self._judge(info["observation"], cut_short)
        over = terminated or truncated
        self._steps.append((features.copy(), reward, over, cut_short, dict(info)))
        return features, reward, terminated, truncated, info


def wrappers_of(env: gym.Env) -> Iterator[gym.Wrapper]:
    """Every wrapper around an environment, from the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _takes_the_same(space: gym.Space, ours: gym.Space) -> bool:
    """`ClipAction` takes any number, and leaves ours as they are."""
    if not isinstance(space, gym.spaces.Box) or space.shape != ours.shape:
        return False
    return bool(np.isin(space.low, (-1, -np.inf)).all() and np.isin(space.high, (1, np.inf)).all())


def _refusal(suspects: list[gym.Wrapper], changed: str) -> WrapperError:
    names = " or ".join(type(layer).__name__ for layer in suspects)
    fault = f"the wrapper {names} changes {changed}, which MetaAgent can't follow"
    return WrapperError(f"{fault}: {_REASONS[changed]}")
