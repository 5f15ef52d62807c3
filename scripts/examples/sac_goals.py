"""Stable-Baselines3's SAC learns each goal, with the scripted demonstrations in its buffer.

Brigade then chains and tests the controllers. Arguments: seconds for each goal, test episodes.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import SAC

from meta_agent.control.policy import Policy
from meta_agent.envs import demonstrations
from meta_agent.evaluation.protocol import evaluate

GOALS = ["microwave", "kettle"]


def train(goal: str, seconds: int) -> Callable[[np.ndarray], np.ndarray]:
    deadline = time.monotonic() + seconds
    env = gym.make("meta_agent.envs:Brigade/Goal-v0", goal=goal, among=GOALS, physics="fast")
    settings: Any = {"gamma": 0.97, "n_steps": 3, "batch_size": 128, "ent_coef": 0.001}
    model: Any = SAC("MlpPolicy", env, policy_kwargs={"net_arch": [128, 128]}, seed=0, **settings)
    for before, action, reward, after, terminated, _ in demonstrations(env, 40):
        model.replay_buffer.add(before, after, action, reward, terminated, [{}])
    model.learn(10**9, callback=lambda *_: time.monotonic() < deadline)
    features = env.get_wrapper_attr("features")
    return lambda observation: model.predict(features(observation), deterministic=True)[0]


seconds, episodes = map(int, sys.argv[1:] or (150, 100))
policy = Policy.from_controllers({goal: train(goal, seconds) for goal in GOALS})
result = evaluate(policy, GOALS, order="random", episodes=episodes)
goals = {goal: tally["success"] for goal, tally in result.figures()["goals"].items()}
print({"held": result.held, "steps": result.steps} | goals)
