"""A scene as a value: its model, its robot, its parts, and a state of it."""

from wrappers.scene.archive import SceneError
from wrappers.scene.handles import Handle
from wrappers.scene.joints import Joint, JointGroup
from wrappers.scene.kinematics import Kinematics
from wrappers.scene.layout import Layout, Variation
from wrappers.scene.model import Model
from wrappers.scene.parts import Part, Position
from wrappers.scene.robot import Robot
from wrappers.scene.scene import Scene, View
from wrappers.scene.state import State

__all__ = [
    "Handle",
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
    "Variation",
    "View",
]
