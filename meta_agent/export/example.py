"""Plays the controllers in this folder, without torch or Brigade: python example.py [GOAL ...]

`Chain` needs numpy and onnxruntime. The kitchen in `main` needs gymnasium-robotics.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime


class Chain:
    """One episode: each goal's controller in turn, by default in the quickest order."""

    def __init__(self, folder: Path, goals: list[str] | None = None) -> None:
        self.facts = json.loads((folder / "chain.json").read_text())
        self.goals = list(goals or self.facts["best_order"])
        files = {goal: folder / self.facts["goals"][goal]["file"] for goal in self.goals}
        self.controllers = {goal: onnxruntime.InferenceSession(files[goal]) for goal in files}
        self.action, self.lingered = np.zeros(9), 0

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The action for the kitchen's 59 observed numbers."""
        goal = self.facts["goals"][self.goals[0]]
        distance = np.linalg.norm(observation[goal["observed"]] - goal["target"])
        self.lingered = self.lingered + 1 if distance < goal["tolerance"] else 0
        resting = np.linalg.norm(observation[goal["drifting"]]) < self.facts["resting"]
        finished = (distance < goal["settled"] and resting) or self.lingered >= self.facts["linger"]
        if finished and len(self.goals) > 1:  # hand over
            self.goals, self.lingered = self.goals[1:], 0
            if self.facts["carry_action"]:
                return self.action
        inputs = {"observation": observation[None].astype(np.float32)}
        self.action = self.controllers[self.goals[0]].run(None, inputs)[0][0]
        return self.action


def main() -> int:
    import gymnasium as gym
    from gymnasium_robotics.utils import mujoco_utils

    # gymnasium-robotics 1.4.2 needs these two replaced on MuJoCo 3.12 and later.
    mujoco_utils.get_joint_qpos = lambda _, data, name: data.joint(name).qpos.copy()
    mujoco_utils.get_joint_qvel = lambda _, data, name: data.joint(name).qvel.copy()

    chain = Chain(Path(__file__).parent, [goal.replace("_", " ") for goal in sys.argv[1:]])
    env = gym.make("FrankaKitchen-v1", tasks_to_complete=chain.goals, disable_env_checker=True)
    env.get_wrapper_attr("model").opt.gravity[2] = gravity = chain.facts["gravity"]
    observed, info = env.reset(seed=10_000)
    steps, terminated, truncated = 0, False, False
    while not (terminated or truncated):
        observed, _, terminated, truncated, info = env.step(chain.act(observed["observation"]))
        steps += 1
    print(f"Reached {info['episode_task_completions']} in {steps} steps, at gravity {gravity:g}")
    return 0 if terminated else 1


if __name__ == "__main__":
    sys.exit(main())
