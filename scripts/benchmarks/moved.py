"""How `pretrained-full` fares, without retraining, when the robot and the microwave have moved."""

import dataclasses
from typing import Any

import numpy as np

from meta_agent.control.policy import Policy
from meta_agent.control.weights import PolicyWeights
from meta_agent.evaluation.protocol import evaluate
from wrappers.scene import Scene
from wrappers.scene.layout import layout_of

LAYOUTS, EPISODES = 20, 5


def by_distance(distances: tuple[float, ...] = (0.025, 0.05, 0.1)) -> dict[str, Any]:
    """For each distance, the share of episodes in which all five random commands were done."""
    weights, figures = PolicyWeights.load("pretrained-full"), {}
    for distance in distances:
        rng, held = np.random.default_rng(0), []
        for layout in range(LAYOUTS):
            goal_set = weights.goal_set.in_scene(_shifted(weights.scene, distance, rng))
            policy = Policy(dataclasses.replace(weights, goal_set=goal_set))
            seed = 10_000 + layout * EPISODES
            held += [evaluate(policy, policy.goals, commands=5, episodes=EPISODES, seed=seed).held]
        figures[f"moved_{distance:g}_m"] = round(float(np.mean(held)), 3)
    return figures


def _shifted(scene: Scene, distance: float, rng: np.random.Generator) -> Scene:
    """The robot and the microwave are each moved by up to `distance` along x and along y."""
    model = scene.model.lean()
    robot = model.body_rootid[model.site(scene.gripper).bodyid[0]]
    for body in (robot, model.body("microwave").id):
        model.body_pos[body, :2] += rng.uniform(-distance, distance, 2)
    return scene.laid_out(layout_of(model))
