"""A DQN learns which pretrained controller to run next. Arguments: choices, test episodes."""

import statistics
import sys

import gymnasium as gym
from stable_baselines3 import DQN

choices, episodes = map(int, sys.argv[1:] or (25_000, 200))
env = gym.make("meta_agent.envs:Brigade/Options-v0", physics="fast", step_cost=0.02)
model = DQN("MlpPolicy", env, 1e-3, gamma=0.95, train_freq=1, target_update_interval=250, seed=0)
model.learn(choices)

env, lengths = gym.make("meta_agent.envs:Brigade/Options-v0", physics="stock"), []
for seed in range(10_000, 10_000 + episodes):
    (observation, info), steps, terminated, truncated = env.reset(seed=seed), 0, False, False
    while not (terminated or truncated):
        values = model.q_net(model.policy.obs_to_tensor(observation)[0])[0].tolist()
        choice = max(info["action_mask"].nonzero()[0], key=values.__getitem__)
        observation, _, terminated, truncated, info = env.step(choice)
        steps += info["steps"]
    lengths += [steps] if info["is_success"] else []
print({"held": len(lengths) / episodes, "steps": statistics.median(lengths) if lengths else None})
