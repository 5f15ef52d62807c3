"""Plays the controllers in this folder, without torch or Brigade: python example.py [GOAL ...]

`Chain` needs numpy and onnxruntime. `main` plays it in the simulation of world.py.
"""

import json
import math
import sys
from collections import Counter, deque
from pathlib import Path

import numpy as np
import onnxruntime

COMMAND_STEPS = 200


def distance_and_speed(goal: dict, observation: np.ndarray) -> tuple[float, float]:
    error, velocity = observation[goal["observed"]] - goal["target"], observation[goal["drifting"]]
    return float(np.linalg.norm(error)), float(np.linalg.norm(velocity))


def turn(standing: dict, observation: np.ndarray) -> tuple[float, float, float, float]:
    """The unit quaternion that takes a body from upright to how it is."""
    now, usual = observation[standing["observed"] + 1 :][:4], np.array(standing["orientation"])
    now = now / np.linalg.norm(now)
    x, y, z = usual[0] * now[1:] - now[0] * usual[1:] - np.cross(now[1:], usual[1:])
    return now @ usual, x, y, z


def is_reached(goal: dict, observation: np.ndarray) -> bool:
    """Whether the goal's part is near its target. A body may also have to stand."""
    if standing := goal.get("standing"):
        height, (_, x, y, _) = observation[standing["observed"]], turn(standing, observation)
        if height >= standing["highest"] or 1 - 2 * (x * x + y * y) <= standing["upright"]:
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
        self.moving = [name for name, goal in self.known.items() if "in" in goal]
        files = {goal: folder / self.known[goal]["file"] for goal in (*self.goals, *self.moving)}
        self.controllers = {goal: onnxruntime.InferenceSession(files[goal]) for goal in files}
        self.action: np.ndarray | None = None
        self.pose: np.ndarray | None = None
        self.lingered, self.correction = 0, np.zeros(len(self.facts["hold"]["coupling"]))
        self.any_time: set[str] | None = None
        self.has_acted = False
        """Whether the active goal's controller has."""

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The action for the environment's `observation`."""
        inputs, carrying = {"observation": observation[None].astype(np.float32)}, False
        self.follow_targets(inputs)
        self.drop_reached(observation)
        while self.goals:
            outputs = ["action", *["handle_distance"] * ("lets_go" in self.known[self.goals[0]])]
            action, *reach = self.controllers[self.goals[0]].run(outputs, inputs)
            if not self.is_finished(observation, *reach):
                self.action = self.action if carrying and self.action is not None else action[0]
                self.has_acted = True
                return np.array(self.action)
            self.goals.popleft()
            self.lingered, self.has_acted, carrying = 0, False, self.facts["carry_action"]
        return self.hold(observation)

    def follow_targets(self, inputs: dict[str, np.ndarray]) -> None:
        """A target in or on another body moves with it. Its controller says where it is now."""
        for name in self.moving:
            goal, (target,) = self.known[name], self.controllers[name].run(["target"], inputs)[0]
            if "standing" in goal:
                goal["standing"]["highest"] += target[2] - goal["target"][2]
            goal["target"] = target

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
            left = left and self.is_clear(goal["lets_go"], observation, reach.item())
            if standing := goal.get("standing"):
                w, _, _, z = turn(standing, observation)
                heading = math.remainder(2 * math.atan2(z, w), standing["period"])
                left = left and abs(heading) <= goal["lets_go"]["square"]
        return done and (left or self.lingered >= goal["linger"])

    def is_clear(self, lets_go: dict, observation: np.ndarray, reach: float) -> bool:
        """Whether the gripper has left the handle, and an arm that has worked is back at home."""
        share, home = min(1.0, reach / lets_go["clear"]), lets_go.get("home")
        if not (home and self.has_acted):
            return share == 1
        return np.abs(observation[home["observed"]] - home["angles"]).max() < home["within"] * share

    def hold(self, observation: np.ndarray) -> np.ndarray:
        """Keeps the arm where the last goal left it. With actions of zero it would sink."""
        hold = self.facts["hold"]
        readings = hold["coupling"] @ observation[hold["observed"]]
        self.pose = readings if self.pose is None else self.pose
        error = (self.pose - readings) / hold["reach"]
        self.correction = np.clip(self.correction + hold["gain"] * error, -1.0, 1.0)
        return np.clip(error + self.correction, -1.0, 1.0)


def main() -> int:
    from world import World  # type: ignore[import-not-found]

    chain = Chain(Path(__file__).parent, sys.argv[1:])
    goals, waiting, reached = chain.known, list(chain.goals), []
    world, gravity = World(Path(__file__).parent, chain.facts), chain.facts["gravity"]
    for array, rows in chain.facts["changes"].items():  # the model as it was in training
        for row, value in rows.items():
            if array == "opt":
                setattr(world.model.opt, row, value)
            else:
                getattr(world.model, array)[int(row)] = value
    # Each part starts where its first goal has something to do.
    firsts = {goals[name]["part"]: goals[name] for name in waiting[::-1]}.values()
    start = {int(place): value for goal in firsts for place, value in goal["start"].items()}
    observation, steps, limit = world.reset(start), 0, COMMAND_STEPS * len(waiting)
    while waiting and steps < limit:
        observation, steps = world.step(chain.act(observation)), steps + 1
        if is_done(goals[waiting[0]], observation):
            reached.append(waiting.pop(0))
    print(f"Reached {reached} in {steps} steps, at gravity {gravity:g}")
    return 1 if waiting else 0


if __name__ == "__main__":
    sys.exit(main())
