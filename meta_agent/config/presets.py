"""Named groups of settings that differ from the defaults."""

from typing import Literal

Preset = Literal["default", "classic"]

STUDY_DEFAULTS = {
    "failure_penalty": 0.25,
    "demonstrations": 20,
    "pretrain_updates": 4000,
    "updates_per_step": 0.4,
    "gamma": 0.97,
    "n_step": 3,
    "lr": 4e-4,
    "imitation_floor": 0.01,
    "averaging": 0.002,
    "tau": 0.01,
    "actor_update_interval": 2,
    "imitation_fade": 6000,
    "filtered_imitation": 0.0,
    "self_imitation": 0.0,
}
"""Sweeps, scenarios, offline runs and the environments start from these. A stored study is known by
its settings, so they must not follow the tuning of `brigade train`."""

FORMER_DEFAULTS = {"failure_penalty": 0.5, "gamma": 0.98, "imitation_floor": 0.03}
"""Stored runs may have these without their users having chosen them."""

SCENARIO_DEFAULTS = {"eval_episodes": 10, "test_episodes": 20}
"""`brigade continual` tests often, and many of its episodes run the whole 280 steps."""

PRESETS: dict[str, dict[str, object]] = {
    "default": {},
    # Textbook SAC, as the tutorials have it.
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
        "overshoot": 0.0,
        "tidy": False,
        "straight_push": False,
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

LONG_CHAIN_DEFAULTS = {"straight_push": True, "overshoot": 0.1}
"""Chains of three or more stock goals start from these, if the teacher teaches them from scratch.
They cost a few steps, and guard against mishaps that are rare at one hand-over but add up."""

PRECISE_DEFAULTS = STUDY_DEFAULTS | {
    "gamma": 0.99,
    "n_step": 5,
    "imitation_floor": 0.1,
    "updates_per_step": 0.25,
    "goal_steps": 130,
    "max_steps": 500,
    "eval_episodes": 40,
}
"""A run with precise goals starts from these, which make a controller patient rather than quick."""

WALK_DEFAULTS = PRECISE_DEFAULTS | {
    "let_go": True,
    "walk": 0.7,
    "max_steps": 1000,
    "failure_penalty": 0.5,
    "lr": 8e-4,
    "averaging": 0.0005,
}
"""These take their place when the goals move several parts, so that hand-overs matter most."""
