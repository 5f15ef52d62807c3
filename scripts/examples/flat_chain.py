"""One goal-conditioned SAC, from Stable-Baselines3, learns whole chains.

It is tested under Brigade's hand-over and recovery. Arguments: seconds, test episodes.
"""

import functools
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import SAC

from meta_agent.control.policy import Policy
from meta_agent.envs import demonstrations
from meta_agent.evaluation.protocol import evaluate

GOALS = ["microwave", "kettle"]

seconds, episodes = map(int, sys.argv[1:] or (300, 100))
deadline = time.monotonic() + seconds
env = gym.make("meta_agent.envs:Brigade/Chain-v0", goals=GOALS, physics="fast")
settings: Any = {"gamma": 0.97, "n_steps": 3, "batch_size": 128, "ent_coef": 0.001}
model: Any = SAC("MlpPolicy", env, policy_kwargs={"net_arch": [128, 128]}, seed=0, **settings)
for before, action, reward, after, terminated, truncated in demonstrations(env, 40):
    ending = {"TimeLimit.truncated": truncated}
    model.replay_buffer.add(before, after, action, reward, terminated or truncated, [ending])
model.learn(10**9, callback=lambda *_: time.monotonic() < deadline)


def act(goal: str, observation: np.ndarray) -> np.ndarray:
    features = env.get_wrapper_attr("features")(observation, goal)
    return model.predict(features, deterministic=True)[0]


policy = Policy.from_controllers({goal: functools.partial(act, goal) for goal in GOALS})
result = evaluate(policy, GOALS, order="random", episodes=episodes)
goals = {goal: tally["success"] for goal, tally in result.figures()["goals"].items()}
print({"held": result.held, "steps": result.steps} | goals)
