"""Soft actor-critic on plain tensors. `sac.agent.SAC` is the agent; `sac.losses`, its losses."""
