"""What a controller sees: named features, computed from an observation and the scene's model."""

import functools
from collections.abc import Sequence

import numpy as np

from brigade_errors import SettingError, argument
from wrappers.goals.goal import STILL_SECONDS, Goal
from wrappers.scene import Kinematics, Scene

DERIVED = (
    *(f"gripper/{axis}" for axis in "xyz"),
    *(f"gripper/rotation.{row}{column}" for row in "xyz" for column in "xyz"),
    *(f"{kind}/{axis}" for kind in ("to_handle", "to_handle_fine") for axis in "xyz"),
    "goal_distance",
    *(f"to_handle_in_gripper/{axis}" for axis in "xyz"),
    *(f"{kind}/{axis}" for kind in ("error", "error_fine", "speed") for axis in "xy"),
    *(f"{kind}/{axis}" for kind in ("turn_to_handle", "turn_to_handle_fine") for axis in "xyz"),
    "error/z",
    "settled",
)
"""The features that follow the scaled observation. A joint's error and speed have only an x.

`settled` is 1 once the part may be let go of. Without so plain a sign, a network blends holding on
with letting go, and stalls between the two.
"""
TURN_SCALE = np.repeat([1.0, 4.0, 1 / 3], [3, 3, 1])
"""The factors on the turns and `error/z`, inside a tanh. A turn is its axis times its sine."""
SINE = np.array([np.cross(np.eye(3), axis).ravel() for axis in np.eye(3)]).T / 2
"""It gives that turn from a flat rotation matrix."""
FINE_SCALE = np.repeat([15.0, 1 / 6, 2 / 3, STILL_SECONDS / 3], [3, 2, 2, 2])
"""The factors on the nine before those, inside a tanh. Errors and speeds are in tolerances."""
_LAYOUT_SCALE = 0.3
"""The size of a layout's features at the end of their range. The handle's say most of it again."""
_LEFT_OUT = {
    "full": (),
    "no-joint-velocities": ("velocity",),
    "no-joint-positions": ("position",),
    "no-joints": ("position", "velocity"),
    "raw": (),
}
"""What each observation set leaves out of the robot's joints."""
OBSERVATION_SETS = tuple(_LEFT_OUT)


class Features:
    """Turns observations into a goal's network inputs, for one of the `OBSERVATION_SETS`.

    `raw` is the tutorials' layout: the observation, then the goal's achieved and desired values.
    `full` has one width for every goal: the scaled observation, and then `DERIVED`. The other sets
    are some of its columns. `meta_agent.export.graph` computes the same in ONNX.
    """

    def __init__(self, scene: Scene, name: str = "full") -> None:
        if name not in OBSERVATION_SETS:
            valid = " or ".join(OBSERVATION_SETS)
            raise SettingError(f"{argument('observation')} must be {valid}, not {name!r}")
        self.scene, self.name = scene, name
        self.kinematics = Kinematics(scene)
        """Replace it in order to follow the layout of another model."""
        self.centre, self.scale = _centre_and_scale(scene)
        """`full` opens with (observation - centre) * scale, so what matters is about unit size."""
        self._full = (*(f"scaled/{name}" for name in scene.observation_names), *DERIVED)
        joints = scene.robot.joints.names
        left_out = {f"scaled/{kind}/{joint}" for kind in _LEFT_OUT[name] for joint in joints}
        if scene.environment:  # its controllers must also play where observations have no layout
            left_out |= set(self._full[scene.placed])
        self._kept = tuple(name for name in self._full if name not in left_out)

    def names(self, goal: Goal) -> tuple[str, ...]:
        """A name for each number that a new controller of this goal reads."""
        if self.name != "raw":
            return self._kept
        observed = self.scene.observation_names
        own = [f"{kind}/{observed[i]}" for kind in ("achieved", "desired") for i in goal.observed]
        return (*observed, *own)

    def size(self, goal: Goal) -> int:
        return len(self.names(goal))

    def has(self, goal: Goal, inputs: Sequence[str]) -> bool:
        """Whether a controller that reads these features can play this goal."""
        return set(inputs) <= set(self._all(goal))

    def columns(self, goal: Goal, inputs: Sequence[str]) -> np.ndarray:
        """Where these features are among those of `raw`, or else of `full`."""
        return _columns(self._all(goal), tuple(inputs))

    def distractors(self, goal: Goal) -> set[str]:
        """The features that a controller for this goal does better without.

        They are the other parts' velocities and orientations, and the positions of those too small
        to be in the way. A knob that is seldom turned would otherwise confuse it whenever it is.
        """
        scene, columns = self.scene, list[int]()
        own = *goal.joints, goal.part.handled
        for name, joint in scene.joints.items():
            if name not in scene.robot.joints.names and joint not in own:
                columns += joint.observed_velocity
                columns += joint.observed[3:] if name in scene.obstacles else joint.observed
        return {self._full[column] for column in columns}

    def __call__(
        self, observation: np.ndarray, goal: Goal, inputs: Sequence[str] = ()
    ) -> np.ndarray:
        """Float32 features for one observation or many: the `inputs`, or else `names`."""
        rows = np.asarray(observation, np.float64).reshape(-1, self.scene.observation_size)
        if self.name == "raw":
            achieved = rows[:, goal.observed]
            parts = [rows, achieved, np.broadcast_to(goal.target_in(rows), achieved.shape)]
        else:
            parts = [(rows - self.centre) * self.scale, *self._derived(rows, goal)]
        columns = self.columns(goal, inputs or self.names(goal))
        features = np.concatenate(parts, axis=1, dtype=np.float32).take(columns, axis=1)
        return features[0] if np.ndim(observation) == 1 else features

    def _all(self, goal: Goal) -> tuple[str, ...]:
        return self.names(goal) if self.name == "raw" else self._full

    def _derived(self, rows: np.ndarray, goal: Goal) -> list[np.ndarray]:
        part, size, count = goal.part, self.scene.size, len(goal.place)
        gripper, axes, to_handle, handle_axes = self.kinematics.poses(rows, part, goal.handle)
        rotations, to_handle = axes.reshape(-1, 3, 3), to_handle / size
        in_gripper = (to_handle[:, :, None] * rotations).sum(axis=1)
        place = [goal.place_in(row) for row in rows] if goal.frame else goal.place
        error, speed = np.zeros((2, len(rows), 3))
        error[:, :count] = (place - rows[:, part.observed]) / goal.tolerance
        speed[:, :count] = rows[:, part.observed_velocity][:, :count] / goal.tolerance
        fine = np.concatenate((in_gripper, error[:, :2], error[:, :2], speed[:, :2]), axis=1)
        derived = [
            3.0 / size * (gripper - self.scene.workspace_centre),
            axes,
            4.0 * to_handle,
            np.tanh(25.0 * to_handle),  # this resolves the last few centimetres
            2.0 * goal.distance(rows)[:, None],
            np.tanh(fine * FINE_SCALE),
        ]
        turn = (rotations.mT @ handle_axes.reshape(-1, 3, 3)).reshape(-1, 9) @ SINE
        settled = np.array([[goal.may_let_go(row)] for row in rows], float)
        return [*derived, np.tanh(np.hstack((turn, turn, error[:, 2:])) * TURN_SCALE), settled]


def _centre_and_scale(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    arm, fingers, hand = scene.robot.arm, scene.robot.fingers, scene.robot.hand
    travel = np.abs(np.subtract(hand.wide, hand.shut)).max()
    centre = scene.observe(scene.reset_pose)
    centre[fingers.observed] = np.add(hand.shut, hand.wide) / 2
    scale = scene.observe(np.full_like(scene.reset_pose, 1.5), 0.1)  # for the small parts
    scale[arm.observed], scale[arm.observed_velocity] = 1.0, 0.3
    scale[fingers.observed], scale[fingers.observed_velocity] = 1 / travel, 0.04 / travel
    for name, factor in {**scene.scales, **scene.obstacles}.items():
        scale[scene.joints[name].observed] = factor
    most = np.ravel([variation.most for variation in scene.varied_bodies.values()])
    scale[scene.placed] = np.divide(_LAYOUT_SCALE, most, np.zeros_like(most), where=most > 0)
    return centre, scale


@functools.cache
def _columns(names: tuple[str, ...], inputs: tuple[str, ...]) -> np.ndarray:
    places = {name: place for place, name in enumerate(names)}
    return np.array([places[name] for name in inputs])
