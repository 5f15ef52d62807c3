"""The way that the teacher carries a free body: up, over whatever is in between, and down."""

import itertools

import mujoco
import numpy as np

from wrappers.goals import Goal, Grasp
from wrappers.scene import Kinematics, Scene
from wrappers.scene.geometry import contacts

_SETTING_DOWN = 0.05
"""It comes down over the last so many metres of its way, in a scene of size 1."""
_TURNING = 0.2
"""The radians by which the teacher aims ahead when it turns the body square."""
_STOPS = np.linspace(0.0, 1.0, 12)
"""The shares of the way at which the body is checked for what is beneath it."""
_RISES = np.arange(0.01, 0.4, 0.02)
_MARGIN = 0.03
"""The metres by which it clears an obstacle."""


class Carrier:
    """Says where a held body should be next."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._kinematics = scene, Kinematics(scene)
        model = self._kinematics.model
        own = scene.robot.owns(model)
        model.geom_contype[own] = model.geom_conaffinity[own] = 0

    def begin(self, goal: Goal, grasp: Grasp) -> None:
        self._goal, self._grasp = goal, grasp
        self._obstacles: list[tuple[float, float]] | None = None

    def advanced(self, observation: np.ndarray) -> np.ndarray:
        """The `qpos` with the body upright, and a little further along its way."""
        goal, grasp, part, size = self._goal, self._grasp, self._goal.part, self._scene.size
        qpos, at = self._scene.positions(observation), part.joint.qpos[:3]
        end = np.array([*goal.place_in(observation), part.height][:3])
        way, height = (end - qpos[at])[:2], qpos[at[2]]
        left = float(np.linalg.norm(way))
        if self._obstacles is None:
            self._obstacles = self._survey(observation, end)
        raised = np.clip((left - goal.settled / 2) / (_SETTING_DOWN * size), 0.0, 1.0)
        aim = end[2] - 0.005 * size + grasp.lift * raised
        lead = min(grasp.lead, grasp.gain * left)
        if ahead := [top for distance, top in self._obstacles if distance < left]:
            aim = max(aim, max(ahead) + _MARGIN * size)
            lead *= np.clip((height - max(ahead)) / (_MARGIN * size) + 0.5, 0.0, 1.0)
        qpos[at] = *(qpos[at[:2]] + lead * way / (left or 1.0)), aim
        turn = np.clip(part.heading(observation), -_TURNING, _TURNING)
        part.turn_by(qpos, -turn if part.square < np.inf else 0.0)
        return qpos

    def _survey(self, observation: np.ndarray, end: np.ndarray) -> list[tuple[float, float]]:
        """Wherever the way is higher than its end: the distance from the end at which that is
        past, and the least height at which the body is free there."""
        model, data, part = self._kinematics.model, self._kinematics.data, self._goal.part
        self._kinematics.lay_out(observation[self._scene.placed])
        data.qpos[:] = self._scene.positions(observation)
        start, body = data.qpos[part.joint.qpos[:3]], model.dof_bodyid[part.joint.qvel[0]]
        length, found = float(np.linalg.norm((start - end)[:2])), []

        def is_free(place: np.ndarray, height: float) -> bool:
            part.put(data.qpos, (*place[:2], height))
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            return body not in model.body_rootid[model.geom_bodyid[contacts(data).shapes]]

        heights = end[2] + self._scene.size * _RISES
        for before, share in itertools.pairwise(_STOPS):
            place = end + share * (start - end)
            lowest = next((height for height in heights if is_free(place, height)), heights[0])
            if lowest > heights[0]:
                found.append((max(before * length, self._goal.settled / 2), float(lowest)))
        return found
