"""`classic`, the one preset: textbook SAC, as the tutorials have it."""

from typing import Literal

Preset = Literal["default", "classic"]

PRESETS: dict[str, dict[str, object]] = {
    "default": {},
    "classic": {
        "observation": "raw",
        "physics": "stock",
        "max_steps": 500,
        "goal_steps": 500,
        "chain_length": (1, 2),
        "let_go": False,
        "walk": 0.0,
        "reset_between_goals": True,
        "handover_starts": 0.0,
        "planned_share": 0.0,
        "disturb": 0.0,
        "tidy": False,
        "demonstrations": 20,
        "lessons": False,
        "pretrain_updates": 0,
        "buffer_size": 1_000_000,
        "batch_size": 64,
        "updates_per_step": 1.0,
        "gamma": 0.99,
        "n_step": 1,
        "demo_share": None,
        "state_noise": 0.1,
        "action_noise": 0.1,
        "augmentation": "gaussian",
        "reward_scale": 100.0,
        "hidden": (512, 512),
        "layer_norm": False,
        "lr": 1e-4,
        "tau": 0.005,
        "target_update_interval": 2,
        "actor_update_interval": 1,
        "alpha": 0.1,
        "entropy_backup": True,
        "imitation_weight": 0.0,
        "averaging": 1.0,
    },
}
