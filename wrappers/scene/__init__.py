"""A scene as a value: its model, its robot, its parts, and a state of it."""

from wrappers.scene.joints import Joint, JointGroup
from wrappers.scene.kinematics import Kinematics
from wrappers.scene.model import Model, SceneError
from wrappers.scene.parts import Part, Position
from wrappers.scene.robot import Robot
from wrappers.scene.scene import Scene, View
from wrappers.scene.state import Layout, State

__all__ = [
    "Joint",
    "JointGroup",
    "Kinematics",
    "Layout",
    "Model",
    "Part",
    "Position",
    "Robot",
    "Scene",
    "SceneError",
    "State",
    "View",
]
