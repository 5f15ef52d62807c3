"""A goal's features and actor as one ONNX graph, from an observation to the action.

The features' forward kinematics are in the graph, so running it needs neither MuJoCo nor Brigade.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import mujoco
import numpy as np
import onnx
from onnx import helper, numpy_helper

from meta_agent.control.weights import Layers
from wrappers.goals import Goal
from wrappers.goals.features import FINE_SCALE, Features
from wrappers.scene import Scene

INPUT, OUTPUT, REACH = "observation", "action", "handle_distance"


class _Graph:
    """Nodes in the order in which they are added. An array as an input becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"v{number}" for number in itertools.count())

    def __call__(self, operation: str, *inputs: object, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = next(self._names)
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def columns(self, source: str, places: Sequence[int] | np.ndarray) -> str:
        return self("Gather", source, np.array(places), axis=1)

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name


def controller_graph(
    features: Features, goal: Goal, inputs: Sequence[str], layers: Layers
) -> onnx.ModelProto:
    """Float32 observations of shape (batch, size) in, and actions of shape (batch, servos) out.

    A controller that lets go also gives the gripper's distance from the handle, (batch, 1).
    """
    scene, graph = features.scene, _Graph()
    sizes = {INPUT: scene.observation_size, OUTPUT: scene.robot.action_size}
    kinematics = functools.cache(functools.partial(_kinematics, graph, scene, goal))
    x = graph.columns(_features(graph, features, goal, kinematics), features.columns(goal, inputs))
    for weight, bias in layers[:-1]:
        x = graph("Relu", graph("Gemm", x, weight, bias, transB=1))
    weight, bias = (part[: sizes[OUTPUT]] for part in layers[-1])
    graph("Tanh", graph("Gemm", x, weight, bias, transB=1))
    graph.nodes[-1].output[0] = OUTPUT
    if goal.clear:
        graph("ReduceL2", kinematics()[2], axes=[1])
        graph.nodes[-1].output[0], sizes[REACH] = REACH, 1
    given, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", size])
        for name, size in sizes.items()
    )
    body = helper.make_graph(graph.nodes, goal.name, [given], outputs, graph.constants)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return model


def _kinematics(graph: _Graph, scene: Scene, goal: Goal) -> tuple[str, str, str]:
    """The gripper's position, its axes, and the vector from it to the goal's handle."""
    model, sites = scene.model.lean(), (scene.gripper, goal.part.handle)
    gripper, handle = (_site_pose(graph, scene, model, site) for site in sites)
    position = graph.columns(gripper, [3, 7, 11])
    axes = graph.columns(gripper, [0, 1, 2, 4, 5, 6, 8, 9, 10])
    return position, axes, graph("Sub", graph.columns(handle, [3, 7, 11]), position)


def _features(
    graph: _Graph, features: Features, goal: Goal, kinematics: Callable[[], tuple[str, str, str]]
) -> str:
    """All that `Features` chooses its columns from, operation for operation."""
    achieved = graph.columns(INPUT, goal.observed)
    if features.name == "raw":
        desired = graph("Add", graph("Mul", achieved, 0.0), goal.target)
        return graph("Concat", INPUT, achieved, desired, axis=1)
    position, axes, to_handle = kinematics()
    distance = graph("ReduceL2", graph("Sub", achieved, goal.target), axes=[1])
    row = graph("Reshape", to_handle, np.array([-1, 1, 3]))
    in_gripper = graph("MatMul", row, graph("Reshape", axes, np.array([-1, 3, 3])))
    joint, size = goal.part.joint, len(goal.place)
    in_tolerances = np.eye(size, 2) / goal.tolerance  # it also gives a joint a y of 0
    error = graph("Sub", goal.place, graph.columns(INPUT, joint.observed[:size]))
    error = graph("MatMul", error, in_tolerances)
    speed = graph("MatMul", graph.columns(INPUT, joint.observed_velocity[:size]), in_tolerances)
    fine = graph("Concat", graph("Flatten", in_gripper), error, error, speed, axis=1)
    parts = (
        graph("Mul", graph("Sub", INPUT, features.centre), features.scale),
        graph("Mul", graph("Sub", position, np.array(features.scene.workspace_centre, float)), 3.0),
        axes,
        graph("Mul", to_handle, 4.0),
        graph("Tanh", graph("Mul", to_handle, 25.0)),
        graph("Mul", distance, 2.0),
        graph("Tanh", graph("Mul", fine, FINE_SCALE)),
    )
    return graph("Concat", *parts, axis=1)


def _site_pose(graph: _Graph, scene: Scene, model: mujoco.MjModel, name: str) -> str:
    """The site's 4 by 4 transform, flattened, as a product from the site back to the world."""
    site = model.site(name)
    pose: object = _transform(site.pos, site.quat)
    body = model.body(site.bodyid[0])
    while body.id:
        free = False
        for joint in reversed(range(body.jntadr[0], body.jntadr[0] + body.jntnum[0])):
            pose = graph("MatMul", _joint_transform(graph, scene, model, joint), pose)
            free = model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_FREE)
        if not free:  # a free joint's values replace the body's own place
            pose = graph("MatMul", _transform(body.pos, body.quat), pose)
        body = model.body(body.parentid[0])
    return graph("Flatten", pose)


def _joint_transform(graph: _Graph, scene: Scene, model: mujoco.MjModel, joint: int) -> str:
    """Every joint's transform is the identity plus fixed matrices, weighted by simple terms."""
    kind, place = model.jnt_type[joint], model.jnt_qposadr[joint]
    observed = scene.joints[model.joint(joint).name].observed
    axis, anchor = model.jnt_axis[joint], model.jnt_pos[joint]
    if kind == int(mujoco.mjtJoint.mjJNT_FREE):
        quaternion = graph.columns(INPUT, observed[3:])
        unit = graph("Div", quaternion, graph("ReduceL2", quaternion, axes=[1]))
        pairs = list(itertools.product(range(4), range(1, 4)))
        products = graph("Mul", *(graph.columns(unit, side) for side in zip(*pairs, strict=True)))
        terms = graph("Concat", graph.columns(INPUT, observed[:3]), products, axis=1)
        turns = [np.eye(4), *(_twist(direction, np.zeros(3)) for direction in np.eye(3))]
        matrices = [_twist(np.zeros(3), direction) for direction in np.eye(3)]
        matrices += [2 * turns[i] @ turns[j] for i, j in pairs]  # I + 2 w [v] + 2 [v]^2
    else:
        value = graph("Sub", graph.columns(INPUT, observed), model.qpos0[place])
        if kind == int(mujoco.mjtJoint.mjJNT_SLIDE):
            terms, matrices = value, [_twist(np.zeros(3), axis)]
        else:  # Rodrigues' formula
            sine, versine = graph("Sin", value), graph("Sub", 1.0, graph("Cos", value))
            terms = graph("Concat", sine, versine, axis=1)
            twist = _twist(axis, np.cross(anchor, axis))
            matrices = [twist, twist @ twist]
    flat = graph("Gemm", terms, np.reshape(matrices, (-1, 16)), np.eye(4).ravel())
    return graph("Reshape", flat, np.array([-1, 4, 4]))


def _twist(turn: np.ndarray, shift: np.ndarray) -> np.ndarray:
    matrix = np.zeros((4, 4))
    matrix[:3, :3], matrix[:3, 3] = np.cross(np.eye(3), turn), shift
    return matrix


def _transform(position: np.ndarray, quaternion: np.ndarray) -> np.ndarray:
    rotation, matrix = np.empty(9), np.eye(4)
    mujoco.mju_quat2Mat(rotation, quaternion)
    matrix[:3, :3], matrix[:3, 3] = rotation.reshape(3, 3), position
    return matrix
