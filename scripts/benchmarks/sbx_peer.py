"""SBX's SAC update, on request. It runs in an environment of its own, which need not have Brigade.

For each line of input, which is a width, it makes a call of 20 gradient steps and answers.
"""

import functools
import os
import sys
from typing import Any

STEPS_A_CALL = 20


@functools.cache
def model_of(width: int, state_size: int, action_size: int) -> Any:
    """A model with two hidden layers of this width, and random transitions in its buffer."""
    import gymnasium as gym
    import numpy as np
    import sbx
    from stable_baselines3.common.logger import Logger

    env: gym.Env = gym.Env()
    env.observation_space = gym.spaces.Box(-np.inf, np.inf, (state_size,), np.float32)
    env.action_space = gym.spaces.Box(-1.0, 1.0, (action_size,), np.float32)
    model = sbx.SAC("MlpPolicy", env, buffer_size=10_000, policy_kwargs={"net_arch": [width] * 2})
    model.set_logger(Logger(None, []))
    rng = np.random.default_rng(0)
    for _ in range(10_000):
        before, after = rng.normal(size=(2, state_size))
        action = rng.uniform(-1, 1, action_size)
        model.replay_buffer.add(before, after, action, rng.random(1), np.zeros(1), [{}])
    return model


def main(batch_size: int, state_size: int, action_size: int) -> None:
    # XLA sizes its thread pools by the cores that the process may use.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    import jax

    for line in sys.stdin:
        model = model_of(int(line), state_size, action_size)
        model.train(gradient_steps=STEPS_A_CALL, batch_size=batch_size)
        jax.block_until_ready(model.policy.actor_state.params)
        print(STEPS_A_CALL, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
