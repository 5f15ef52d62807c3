"""Plays the controllers in this folder, without torch or Brigade: python example.py [GOAL ...]

`Chain` needs numpy and onnxruntime. The kitchen in `main` needs gymnasium-robotics.
"""

import json
import sys
from collections import Counter, deque
from pathlib import Path

import numpy as np
import onnxruntime

COMMAND_STEPS = 200


def distance_and_speed(goal: dict, observation: np.ndarray) -> tuple[float, float]:
    error, velocity = observation[goal["observed"]] - goal["target"], observation[goal["drifting"]]
    return float(np.linalg.norm(error)), float(np.linalg.norm(velocity))


def is_reached(goal: dict, observation: np.ndarray) -> bool:
    """Whether the goal's part is near its target. A body may also have to stand."""
    if standing := goal.get("standing"):
        height, w, x, y, z = observation[standing["observed"] :][:5]
        upright = 1 - 2 * (x * x + y * y) / (w * w + x * x + y * y + z * z)
        if height >= standing["highest"] or upright <= standing["upright"]:
            return False
    return distance_and_speed(goal, observation)[0] < goal["tolerance"]


def is_done(goal: dict, observation: np.ndarray) -> bool:
    still = distance_and_speed(goal, observation)[1] < goal.get("still", np.inf)
    return still and is_reached(goal, observation)


class Chain:
    """One episode: each goal's controller in turn, by default in the quickest order."""

    def __init__(self, folder: Path, goals: list[str] | None = None) -> None:
        self.facts = json.loads((folder / "chain.json").read_bytes())
        self.known = self.facts["goals"]
        names = {name.replace(" ", "_"): name for name in self.known}
        self.goals = deque(names.get(goal, goal) for goal in goals or self.facts["best_order"])
        """Those that remain, the active one first."""
        if unknown := set(self.goals).difference(self.known):
            raise ValueError(f"no controller for {min(unknown)}; the goals are {', '.join(names)}")
        files = {goal: folder / self.known[goal]["file"] for goal in self.goals}
        self.controllers = {goal: onnxruntime.InferenceSession(files[goal]) for goal in files}
        self.action: np.ndarray | None = None
        self.pose: np.ndarray | None = None
        self.lingered, self.correction = 0, np.zeros(len(self.facts["hold"]["observed"]))
        self.any_time: set[str] | None = None

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The action for the environment's `observation`."""
        self.drop_reached(observation)
        inputs, carrying = {"observation": observation[None].astype(np.float32)}, False
        while self.goals:
            action, *reach = self.controllers[self.goals[0]].run(None, inputs)
            if not self.is_finished(observation, *reach):
                self.action = self.action if carrying and self.action is not None else action[0]
                return np.array(self.action)
            self.goals.popleft()
            self.lingered, carrying = 0, self.facts["carry_action"]
        return self.hold(observation)

    def drop_reached(self, observation: np.ndarray) -> None:
        """A part's only command counts whenever it is reached, in turn or not, unless another goal
        held on that part at the start."""
        if self.any_time is None:
            uses = Counter(self.known[name]["part"] for name in self.goals)
            uses.update(g["part"] for g in self.known.values() if is_reached(g, observation))
            self.any_time = {name for name in self.goals if uses[self.known[name]["part"]] == 1}
        for name in [name for name in self.any_time if is_reached(self.known[name], observation)]:
            self.any_time.remove(name)
            if name in self.goals and name != self.goals[0]:
                self.goals.remove(name)

    def is_finished(self, observation: np.ndarray, reach: np.ndarray | None = None) -> bool:
        """Whether to hand over. A controller that lets go gives its `reach` to the handle."""
        goal = self.known[self.goals[0]]
        done, (distance, speed) = is_done(goal, observation), distance_and_speed(goal, observation)
        self.lingered += done
        left = distance < goal["settled"] and speed < goal.get("resting", np.inf)
        if reach is not None:
            left = left and reach.item() >= goal["lets_go"]["clear"]
            if standing := goal.get("standing"):
                _, w, _, _, z = observation[standing["observed"] :][:5]
                left = left and 2 * np.arctan2(abs(z), abs(w)) < goal["lets_go"]["square"]
        return done and (left or self.lingered >= goal["linger"])

    def hold(self, observation: np.ndarray) -> np.ndarray:
        """Keeps the arm where the last goal left it. With actions of zero it would sink."""
        hold = self.facts["hold"]
        self.pose = observation[hold["observed"]] if self.pose is None else self.pose
        error = (self.pose - observation[hold["observed"]]) / hold["reach"]
        self.correction = np.clip(self.correction + hold["gain"] * error, -1.0, 1.0)
        return np.clip(error + self.correction, -1.0, 1.0)


def main() -> int:
    import gymnasium as gym
    from gymnasium_robotics.utils import mujoco_utils

    # gymnasium-robotics 1.4.2 needs these two replaced on MuJoCo 3.12 and later.
    mujoco_utils.get_joint_qpos = lambda _, data, name: data.joint(name).qpos.copy()
    mujoco_utils.get_joint_qvel = lambda _, data, name: data.joint(name).qvel.copy()

    chain = Chain(Path(__file__).parent, sys.argv[1:])
    goals, waiting, reached = chain.known, list(chain.goals), []
    limit = COMMAND_STEPS * len(waiting)
    env = gym.make(chain.facts["environment"], limit, disable_env_checker=True)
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
