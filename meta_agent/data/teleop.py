"""Recording demonstrations by hand, in the scene's own physics."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from buffers import Episode, Outcome
from meta_agent.config.settings import VALIDATION_SEED
from meta_agent.data.formats.checks import DataError
from meta_agent.data.formats.tutorial import write_tutorial
from meta_agent.data.recordings import read_recordings
from meta_agent.data.replaying import gravity_of
from meta_agent.teacher.arm import Arm
from meta_agent.viewing.video import Camera
from meta_agent.viewing.window import HELP, Controls, Window
from wrappers import make_env
from wrappers.goals import Goal, GoalSet
from wrappers.scene import Scene
from wrappers.scene.geometry import Pose, rotation_matrix

_METRES_A_STEP, _RADIANS_A_STEP = 0.02, 0.08
_LEASH = 0.12
"""A joint's target may lead it by so many radians: enough to push, but too little to wind up."""


class Driver:
    """Turns a wish to move the gripper into actions, and holds the arm still when there is none."""

    def __init__(self, scene: Scene) -> None:
        self._arm, self._robot = Arm(scene), scene.robot
        self._target: np.ndarray | None = None

    def act(self, observation: np.ndarray, controls: Controls) -> np.ndarray:
        joints = observation[self._robot.arm.observed]
        target = joints if self._target is None else self._target
        if controls.move.any() or controls.turn.any():
            pose, (yaw, pitch, roll) = self._arm.gripper(target), controls.turn
            turn = yaw * np.array([0, 0, 1]) + pose.rotation @ [0, pitch, roll]
            rotation = rotation_matrix(_RADIANS_A_STEP * turn) @ pose.rotation
            shift = _METRES_A_STEP * self._arm.scene.size * controls.move
            wish = Pose(pose.position + shift, rotation)
            step = self._arm.solve(wish, target, 2, lean=0.02) - target
            target = target + step / max(1.0, np.abs(step).max() / 0.07)
        lead = target - joints
        self._target = joints + lead / max(1.0, np.abs(lead).max() / _LEASH)
        arm = (self._target - joints) / 0.1 + self._arm.holding_action(joints)
        fingers = np.full(self._robot.action_size - len(arm), -0.7 if controls.closed else 0.5)
        return np.clip(np.append(arm, fingers), -1.0, 1.0)


def record(goal: Goal, goal_set: GoalSet, path: Path, say: Callable[[str], None]) -> int:
    """Records until the window is closed. Each kept episode is added to the file at once."""
    _check_appendable(goal, goal_set, path)
    env, kept = make_env(goal, max_steps=2**31, scene=goal_set), 0
    env.goal_set = goal_set  # a goal starts wherever these put its part
    with (
        Window(f"Brigade: record the {goal.name}", goal_set.scene.step_seconds) as window,
        Camera(goal_set.scene, lines=1 + len(HELP)) as camera,
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        say(f"Recording the {goal.name} to {path}.\n" + "\n".join(HELP))
        while True:
            seed = int(np.random.default_rng().integers(VALIDATION_SEED))
            observations = [env.reset(seed=seed)[1]["observation"]]
            actions: list[np.ndarray] = []
            driver, controls, done = Driver(goal_set.scene), Controls(), False
            while not (controls.discard or (done and controls.keep)):
                distance = float(goal.distance(observations[-1]))
                status = f"{goal.name}: {distance:.2f} from its target, "
                status += f"done at {goal.tolerance:.2f}. Kept: {kept}"
                prompt = ["Done. Enter (A) keeps it, Backspace (B) discards it."]
                window.show(camera.frame(observations[-1], [status, *(prompt if done else HELP)]))
                controls = window.controls(controls)
                if controls.quit:
                    return kept
                if not done and (actions or controls.active):  # it starts with the first input
                    actions.append(driver.act(observations[-1], controls))
                    _, _, done, _, info = env.step(actions[-1])
                    observations.append(info["observation"])
            if not controls.discard:
                parts = np.array(observations), np.array(actions)
                episode = Episode(goal.name, *parts, Outcome.SUCCESS, demonstration=True)
                write_tutorial(path, [episode], goal.observed, goal.target, append=True)
                kept += 1
            fate = "Discarded" if controls.discard else "Kept"
            say(f"{fate} an episode of {len(actions)} steps.")


def _check_appendable(goal: Goal, goal_set: GoalSet, path: Path) -> None:
    if not path.exists():
        return
    (recording, *_) = read_recordings([path], goal_set)
    if path.is_dir() or recording.format != "tutorial" or recording.goals != [goal.name]:
        raise DataError(f"{path} is not an .npz file of the {goal.name}; choose another --out")
    own = goal_set.scene.gravity
    if (gravity := gravity_of(goal_set.scene, recording.episodes)) not in (None, own):
        raise DataError(
            f"{path} was recorded at gravity {gravity:g}, and new episodes are at {own:g}; choose "
            f"another --out, or first convert it with `brigade demos convert --gravity {own:g}`"
        )
