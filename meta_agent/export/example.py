"""Plays the controllers in this folder, without torch or Brigade: python example.py [GOAL ...]

`Chain` needs numpy and onnxruntime. The kitchen in `main` needs gymnasium-robotics.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

COMMAND_STEPS = 200


def distance_and_speed(goal: dict, observation: np.ndarray) -> tuple[float, float]:
    error, velocity = observation[goal["observed"]] - goal["target"], observation[goal["drifting"]]
    return float(np.linalg.norm(error)), float(np.linalg.norm(velocity))


def is_done(goal: dict, observation: np.ndarray) -> bool:
    """Whether the goal is reached. Its part may also have to be still, or a body to stand."""
    if standing := goal.get("standing"):
        height, w, x, y, z = observation[standing["observed"] :][:5]
        upright = 1 - 2 * (x * x + y * y) / (w * w + x * x + y * y + z * z)
        if height >= standing["highest"] or upright <= standing["upright"]:
            return False
    distance, speed = distance_and_speed(goal, observation)
    return distance < goal["tolerance"] and speed < goal.get("still", np.inf)


class Chain:
    """One episode: each goal's controller in turn, by default in the quickest order."""

    def __init__(self, folder: Path, goals: list[str] | None = None) -> None:
        self.facts = json.loads((folder / "chain.json").read_text())
        names = {name.replace(" ", "_"): name for name in self.facts["goals"]}
        self.goals = [names.get(goal, goal) for goal in goals or self.facts["best_order"]]
        files = {goal: folder / self.facts["goals"][goal]["file"] for goal in self.goals}
        self.controllers = {goal: onnxruntime.InferenceSession(files[goal]) for goal in files}
        self.action, self.lingered = np.zeros(9), 0

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The action for the environment's `observation`."""
        inputs = {"observation": observation[None].astype(np.float32)}
        action, *reach = self.controllers[self.goals[0]].run(None, inputs)
        if self.is_finished(observation, *reach) and len(self.goals) > 1:  # hand over
            self.goals, self.lingered = self.goals[1:], 0
            if self.facts["carry_action"]:
                return self.action
            action = self.controllers[self.goals[0]].run(None, inputs)[0]
        self.action = action[0]
        return self.action

    def is_finished(self, observation: np.ndarray, reach: np.ndarray | None = None) -> bool:
        """Whether to hand over. A controller that lets go gives its `reach` to the handle."""
        goal = self.facts["goals"][self.goals[0]]
        done, (distance, speed) = is_done(goal, observation), distance_and_speed(goal, observation)
        self.lingered += done
        left = distance < goal["settled"] and speed < goal.get("resting", np.inf)
        if reach is not None:
            left = left and reach.item() >= goal["lets_go"]["clear"]
            if standing := goal.get("standing"):
                _, w, _, _, z = observation[standing["observed"] :][:5]
                left = left and 2 * np.arctan2(abs(z), abs(w)) < goal["lets_go"]["square"]
        return done and (left or self.lingered >= goal["linger"])


def main() -> int:
    import gymnasium as gym
    from gymnasium_robotics.utils import mujoco_utils

    # gymnasium-robotics 1.4.2 needs these two replaced on MuJoCo 3.12 and later.
    mujoco_utils.get_joint_qpos = lambda _, data, name: data.joint(name).qpos.copy()
    mujoco_utils.get_joint_qvel = lambda _, data, name: data.joint(name).qvel.copy()

    chain = Chain(Path(__file__).parent, sys.argv[1:])
    goals, waiting, reached = chain.facts["goals"], list(chain.goals), []
    env = gym.make(
        chain.facts["environment"], COMMAND_STEPS * len(waiting), disable_env_checker=True
    )
    model, gravity = env.get_wrapper_attr("model"), chain.facts["gravity"]
    for array, rows in chain.facts["changes"].items():  # the kitchen as it was in training
        for row, value in rows.items():
            if array == "opt":
                setattr(model.opt, row, value)
            else:
                getattr(model, array)[int(row)] = value
    # Each part starts where its first goal has something to do.
    for name in {goals[name]["part"]: name for name in waiting[::-1]}.values():
        for place, value in goals[name]["start"].items():
            env.get_wrapper_attr("robot_env").init_qpos[int(place)] = value
    observation, steps, truncated = env.reset(seed=10_000)[0]["observation"], 0, False
    while waiting and not truncated:
        observed, _, _, truncated, _ = env.step(chain.act(observation))
        observation, steps = observed["observation"], steps + 1
        if is_done(goals[waiting[0]], observation):
            reached.append(waiting.pop(0))
    print(f"Reached {reached} in {steps} steps, at gravity {gravity:g}")
    return 1 if waiting else 0


if __name__ == "__main__":
    sys.exit(main())
