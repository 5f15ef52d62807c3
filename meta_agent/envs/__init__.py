"""Gymnasium environments for other people's methods. docs/research.md describes them."""

import gymnasium as gym

from meta_agent.envs.teaching import Transition, demonstrations

__all__ = ["Transition", "demonstrations"]

gym.register("Brigade/Goal-v0", "meta_agent.envs.practice:goal_env")
gym.register("Brigade/Chain-v0", "meta_agent.envs.practice:chain_env")
gym.register("Brigade/Instructions-v0", "meta_agent.envs.instructions:InstructionsEnv")
gym.register("Brigade/Options-v0", "meta_agent.envs.options:OptionsEnv")
