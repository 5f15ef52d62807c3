"""First guesses at what a scene file must say of a model's robot: its gripper, and a home pose."""

import mujoco
import numpy as np

from wrappers.scene.actuators import find_actuators
from wrappers.scene.archive import SceneError
from wrappers.scene.geometry import UP, contacts, solid_shapes, unit
from wrappers.scene.measuring import FEWEST_JOINTS
from wrappers.scene.names import body_names, joint_names, lineage, listed, site_names, subtree
from wrappers.scene.robot import hand_body, robot_joints

_ROUNDS, _POSES, _KEPT = 12, 600, 20
_CLEARANCE = 0.05
"""The share of the arm's length that a home pose keeps from the rest of the scene."""


def guess_gripper(model: mujoco.MjModel) -> str:
    """The site nearest to the fingers on the arm's last link, or else that link.

    That link is the furthest from the world to have both an actuated finger and the whole hand.
    """
    names, bodies = joint_names(model), body_names(model)
    actuators = find_actuators(model, {})
    driven = {int(model.jnt_bodyid[names.index(name)]) for one in actuators for name in one.joints}
    if not driven:
        raise SceneError("the model has no actuators; give each of the robot's joints one")
    finger = max(driven, key=lambda body: len(driven.intersection(lineage(model, body))))
    links = [body for body in lineage(model, finger)[1:] if body in driven]
    # A finger may have several actuated joints, but only the hand has all the fingers beneath it.
    forks = [
        link for link in links if not driven.intersection(subtree(model, link)) <= {finger, *links}
    ]
    link = next(iter(forks or links), 0)
    if len(driven.intersection(lineage(model, link))) < FEWEST_JOINTS:
        raise SceneError(
            f"no arm was found: it needs {FEWEST_JOINTS} or more actuated joints in a row, and "
            f"then a finger; the actuators drive {listed(one.drives for one in actuators)}"
        )
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    hand = model.body_weldid == link
    sites = [n for n, name in enumerate(site_names(model)) if name and hand[model.site_bodyid[n]]]
    if sites:
        fingers = data.xipos[[body for body in subtree(model, link) if not hand[body]]].mean(axis=0)
        nearest = np.linalg.norm(data.site_xpos[sites] - fingers, axis=1).argmin()
        return site_names(model)[sites[nearest]]
    if named := [name for name, on_hand in zip(bodies, hand, strict=True) if name and on_hand]:
        return named[0]
    raise SceneError("the hand has no name; add a <site name=...> between its fingers")


def guess_home(model: mujoco.MjModel, gripper: str) -> list[float]:
    """The keyframe `home`, or else a pose that is clear of the scene, with the gripper above its
    parts and pointing down, the elbow up, and the joints far from their limits.

    It changes the model.
    """
    names, arm = joint_names(model), robot_joints(model, gripper)[0]
    joints = [names.index(name) for name in arm]
    at = model.jnt_qposadr[joints]
    for key in (model.key(number) for number in range(model.nkey)):
        if key.name == "home":
            return list(key.qpos[at].round(3).tolist())
    limited = model.jnt_limited[joints] > 0
    low, high = np.clip(np.where(limited, model.jnt_range[joints].T, [[-9], [9]]), -np.pi, np.pi)
    rng, cost = np.random.default_rng(0), _HomeCost(model, gripper, joints)
    poses = rng.uniform(low, high, (5 * _POSES, len(arm)))
    for spread in np.geomspace(0.1, 0.005, _ROUNDS):
        outwards = ((2 * poses - low - high) / (high - low)) ** 2
        costs = np.array(list(map(cost, poses))) + 0.3 * outwards.sum(axis=1)
        best = poses[np.argsort(costs)[:_KEPT]]
        near = rng.normal(rng.choice(best, _POSES), spread * (high - low))
        poses = np.vstack((best, np.clip(near, low, high)))
    return list((best[0].round(2) + 0.0).tolist())


class _HomeCost:
    """How poor a home some angles of the arm would make."""

    def __init__(self, model: mujoco.MjModel, gripper: str, joints: list[int]) -> None:
        self._model, self._data, self._joints = model, (data := mujoco.MjData(model)), joints
        mujoco.mj_kinematics(model, data)
        self._link = model.body_weldid[hand_body(model, gripper)]
        self._fingers = solid_shapes(model, subtree(model, self._link))
        robot = subtree(model, model.jnt_bodyid[joints[0]])
        anchors = [*data.xanchor[joints], data.geom_xpos[self._fingers].mean(axis=0)]
        self._length = np.linalg.norm(np.diff(anchors, axis=0), axis=1).sum()
        parts = [body for body in model.jnt_bodyid if body not in robot] or [self._link]
        centre = np.median(data.xipos[parts], axis=0)
        self._above = centre + 0.25 * (anchors[0] - centre) * (1 - UP) + 0.3 * self._length * UP
        self._on_robot = np.isin(model.geom_bodyid, robot)
        self._moves_freely = np.isin(model.geom_bodyid, subtree(model, model.jnt_bodyid[joints[2]]))
        model.geom_margin[self._moves_freely] = model.body_margin[robot] = _CLEARANCE * self._length

    def __call__(self, angles: np.ndarray) -> float:
        model, data = self._model, self._data
        data.qpos[model.jnt_qposadr[self._joints]] = angles
        mujoco.mj_kinematics(model, data)
        hand = data.geom_xpos[self._fingers].mean(axis=0)
        away = np.linalg.norm(hand - self._above) / self._length
        tilt = 1 + unit(hand - data.xpos[self._link]) @ UP
        elbow = data.xanchor[self._joints[(len(self._joints) - 1) // 2], 2] / self._length
        mujoco.mj_collision(model, data)
        pairs = contacts(data).shapes
        with_scene = pairs[self._on_robot[pairs].sum(axis=1) == 1]
        return float(4 * away + tilt - 2 * elbow + 5 * self._moves_freely[with_scene].any())
