"""Trains in OGBench's `scene-v0`, and plays its five tasks. It needs the `ogbench` extra.

    python scripts/examples/ogbench_scene.py train       # prints the run's folder
    python scripts/examples/ogbench_scene.py test RUN

The scene has a cube, a drawer, a window, and a button that locks each of those two. This file
declares the parts and their goals. Brigade finds out how to move them, and what must come first.
"""

import math
import statistics
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tyro
from dm_control import mjcf

from meta_agent import ArmPose, MetaAgent, load_policy

OGBENCH = "ogbench:scene-v0"
"""With the package's name in front, Gymnasium imports that first, in every worker too."""
SCENE_FILE = """
model = "ogbench.xml"

[robot]
gripper = "ur5e/robotiq/pinch"
home = [-1.89, -1.81, 1.83, -1.59, -1.57, -0.32]

[latches]
drawer_lock = "buttonbox_joint_0"
window_lock = "buttonbox_joint_1"

[vary]
object_0 = { shift = [0.04, 0.02, 0.0], turn = 3.14 }

[goals]
unlock_drawer = { latch = "drawer_lock", to = 1 }
lock_drawer = { latch = "drawer_lock", to = 0 }
unlock_window = { latch = "window_lock", to = 1 }
lock_window = { latch = "window_lock", to = 0 }
open_drawer = { joint = "drawer_slide", to = -0.16, within = 0.02 }
close_drawer = { joint = "drawer_slide", to = 0.0, within = 0.02 }
open_window = { joint = "window_slide", to = 0.2, within = 0.03 }
close_window = { joint = "window_slide", to = 0.0, within = 0.03 }
cube_right = { body = "object_0", to = [0.375, -0.05], within = 0.04 }
cube_middle = { body = "object_0", to = [0.35, 0.05], within = 0.04 }
cube_left = { body = "object_0", to = [0.39, 0.15], within = 0.04 }
cube_in_drawer = { body = "object_0", in = "drawer_link", to = [0, -0.02, -0.024], within = 0.05 }
"""
REPEATS = 2
"""Each action lasts for so many of OGBench's steps, which are shorter than Brigade is tuned for."""
FULL_ACTION = np.array([0.05, 0.05, 0.05, 0.3])
"""What an action of 1 asks for: metres along x, y and z, and radians about z."""
LINKAGE = np.array([1.0, 0.0, 1.0, -1.0] * 2)
"""The angles of the gripper's eight joints, as multiples of the one that OGBench shows."""
CUBE_Y, NEAREST_WALL = 15, -0.356
"""The place of the cube's y in `qpos`, and the least that OGBench's unseen walls allow."""


def named(observation: np.ndarray) -> dict:
    """OGBench's 40 scaled numbers as Brigade reads them. They lack some velocities, which are 0."""
    arm, arm_speed, hand, cube, buttons, slides = np.split(observation, [6, 12, 19, 28, 36])
    buttons, slides = buttons.reshape(2, 4), slides.reshape(2, 2)
    fingers, place = hand[5] / 3 * 0.8 * LINKAGE, cube[:3] / 10 + [0.425, 0, 0]
    qpos = arm, fingers, place, cube[3:7], buttons[:, 2] / 120, slides[:, 0] / [18, 15]
    qvel = arm_speed, np.zeros(14), buttons[:, 3], slides[:, 1]
    locks = {"drawer_lock": round(buttons[0, 1]), "window_lock": round(buttons[1, 1])}
    return {"qpos": np.concatenate(qpos), "qvel": np.concatenate(qvel), **locks}


class SceneForBrigade(gym.Env):
    """`scene-v0` with the members that docs/environments.md asks for."""

    wrist, workspace = "yaw", ((0.25, -0.35, 0.02), (0.6, 0.35, 0.35))

    def __init__(self) -> None:
        made = gym.make(OGBENCH, mode="data_collection", visualize_info=False)
        self.inner: Any = made.unwrapped
        self.action_space, self.dt = self.inner.action_space, REPEATS * 0.05

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        return named(self.inner.reset(seed=seed)[0]), {}

    def step(self, action: np.ndarray) -> tuple[dict, float, bool, bool, dict]:
        for _ in range(REPEATS):
            observation = self.inner.step(action)[0]
        return named(observation), 0.0, False, False, {}

    def get_state(self) -> dict:
        data, (drawer, window) = self.inner.data, self.inner._cur_button_states
        return {"qpos": data.qpos, "qvel": data.qvel, "drawer_lock": drawer, "window_lock": window}

    def set_state(self, state: dict) -> None:
        state["qpos"][CUBE_Y] = max(state["qpos"][CUBE_Y], NEAREST_WALL)
        locks = np.array([state["drawer_lock"], state["window_lock"]])
        self.inner.set_state(state["qpos"], state["qvel"], locks)

    def action_towards(self, now: ArmPose, target: ArmPose) -> np.ndarray:
        turn = target.rotation @ now.rotation.T
        move = np.append(target.position - now.position, math.atan2(turn[1, 0], turn[0, 0]))
        move /= max(1.0, np.abs(move / FULL_ACTION).max())
        return np.append(move / FULL_ACTION, 1 - 2 * target.opening)


def write_scene(folder: Path) -> Path:
    """Writes OGBench's model and our scene file.

    The walls are left out of this copy. One of them runs through the shut drawer, and shoves the
    cube along inside it, so Brigade would find no room there for a cube that was set down freely.
    """
    model = SceneForBrigade().inner.build_mjcf_model()
    for number in range(4):
        model.find("geom", f"wall_{number}").remove()
    model.find("body", "object_0").pos = 0.35, 0.05, 0.02
    mjcf.export_with_assets(model, str(folder), "ogbench.xml")
    (folder / "scene.toml").write_text(SCENE_FILE, encoding="utf-8")
    return folder / "scene.toml"


class Agent:
    """A run's policy under OGBench's protocol, in which a goal is an observation."""

    def __init__(self, run: str | Path) -> None:
        self.policy = load_policy(run)

    def reset(self, goal: np.ndarray) -> None:
        """Asks for the nearest of our goals on each part, all at once."""
        wanted, goals = self.policy.flatten(named(goal)), self.policy.goal_set.values()
        nearest_last = sorted(goals, key=lambda one: -one.distance(wanted))
        self.policy.reset(nearest_last, order="best")  # a part's last goal replaces its others
        self.steps = 0

    def act(self, observation: np.ndarray) -> np.ndarray:
        if self.steps % REPEATS == 0:
            self.action = self.policy.act(named(observation))
        self.steps += 1
        return self.action


def load_agent(run: str | Path) -> Agent:
    return Agent(run)


def train(minutes: float = 20.0, seed: int = 0) -> None:
    """Train from nothing, into a new folder under runs/."""
    with tempfile.TemporaryDirectory() as folder:
        scene = write_scene(Path(folder))
        agent = MetaAgent(scene=scene, simulator=SceneForBrigade, minutes=minutes, seed=seed)
    agent.train(summary_writer_name="ogbench")


def test(run: Path, /, episodes: int = 50, seed: int = 10_000) -> None:
    """Print the success on each task, by OGBench's own rule and within its 750 steps."""
    env, agent, rates = gym.make(OGBENCH), load_agent(run), []
    for task in range(1, 6):
        successes = 0
        for episode in range(seed, seed + episodes):
            observation, info = env.reset(seed=episode, options={"task_id": task})
            agent.reset(info["goal"])
            success = out_of_time = False
            while not (success or out_of_time):
                observation, _, success, out_of_time, _ = env.step(agent.act(observation))
            successes += success
        rates.append(successes / episodes)
        print(f"Task {task}: {rates[-1]:.2f}")
    print(f"Mean: {statistics.fmean(rates):.3f}")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"train": train, "test": test})
