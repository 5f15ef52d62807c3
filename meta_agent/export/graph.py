"""A goal's features and actor as one ONNX graph, from an observation to the action.

The features' forward kinematics are in the graph, so running it needs neither MuJoCo nor Brigade.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import onnx

from meta_agent.control.weights import Layers
from meta_agent.export.nodes import FLOAT, Graph
from wrappers.goals import Goal
from wrappers.goals.features import FINE_SCALE, SINE, TURN_SCALE, Features
from wrappers.scene import Handle, Position, Scene
from wrappers.scene.frames import Link, Motion, links_to
from wrappers.scene.geometry import Pose, Vector, matrix, turn_between
from wrappers.scene.kinematics import Mount
from wrappers.scene.parts import STANDING, UPRIGHT

INPUT, OUTPUT, REACH, TARGET = "observation", "action", "handle_distance", "target"
_POSITION, _AXES = [3, 7, 11], [0, 1, 2, 4, 5, 6, 8, 9, 10]
"""Their places in a flattened 4 by 4 transform."""


def controller_graph(
    features: Features, goal: Goal, inputs: Sequence[str], layers: Layers
) -> onnx.ModelProto:
    """Float32 observations of shape (batch, size) in, and actions of shape (batch, servos) out.

    A controller that lets go also gives the gripper's distance from the handle, (batch, 1). One
    whose target moves with another body also gives that target in the world, (batch, 3).
    """
    scene, graph = features.scene, Graph()
    sizes = {OUTPUT: scene.robot.action_size}
    kinematics = functools.cache(functools.partial(_kinematics, graph, scene, goal))
    x = graph.columns(_features(graph, features, goal, kinematics), features.columns(goal, inputs))
    for weight, bias in layers[:-1]:
        x = graph("Relu", graph("Gemm", x, weight, bias, transB=1))
    weight, bias = (part[: sizes[OUTPUT]] for part in layers[-1])
    graph("Tanh", graph("Gemm", x, weight, bias, transB=1))
    graph.name_last(OUTPUT)
    if goal.clear:
        graph.length(kinematics()[2])
        graph.name_last(REACH)
        sizes[REACH] = 1
    if goal.frame:
        _in_world(graph, goal, goal.target)
        graph.name_last(TARGET)
        sizes[TARGET] = 3
    return graph.model(goal.name, {INPUT: scene.observation_size}, sizes)


def _kinematics(graph: Graph, scene: Scene, goal: Goal) -> tuple[str, str, str, str]:
    """The four arrays of `Kinematics.poses`."""
    part, mount = goal.part, Mount.of_gripper(scene, scene.lean)
    on_link = Pose(mount.position, matrix(mount.orientation))
    gripper = _pose(graph, (*links_to(scene, mount.body), on_link))
    body = _pose(graph, links_to(scene, scene.lean.dof_bodyid[part.joint.qvel[0]]))
    position, axes = graph.columns(gripper, _POSITION), graph.columns(gripper, _AXES)
    handle = goal.handle or part.handle
    wanted = graph("Add", axes, (part.frame.rotation @ matrix(handle.orientation)).ravel())
    if handle.bar:
        place, handle_axes = _on_bar(graph, handle, body, wanted)
    else:
        place, handle_axes = _nearest(graph, part.symmetry.alike(handle), body, wanted)
    return position, axes, graph("Sub", place, position), handle_axes


def _on_bar(graph: Graph, handle: Handle, body: str, wanted: str) -> tuple[str, str]:
    """The position and the axes that `Kinematics.handle` gives for a bar."""
    place, bar = (
        graph.columns(graph("MatMul", graph.shaped(body, 4, 4), vector), [0, 1, 2])
        for vector in (np.append(handle.position, 1.0), np.append(handle.bar, 0.0))
    )
    ahead = graph.unit(graph("Sub", place, handle.pivot))
    across = graph.unit(graph.cross(ahead, bar))
    fit = graph("MatMul", graph("Mul", across, graph.columns(wanted, [1, 4, 7])), np.ones((3, 1)))
    across = graph("Mul", across, graph("Sign", fit))
    by_columns = graph("Concat", graph.cross(across, ahead), across, ahead, axis=1)
    return place, graph.columns(by_columns, np.arange(9).reshape(3, 3).T.ravel())


def _nearest(graph: Graph, alike: Pose, body: str, wanted: str) -> tuple[str, str]:
    """The same for a handle that is one of several `alike`."""
    inverse = graph("Transpose", graph.shaped(graph.columns(body, _AXES), 3, 3), perm=[0, 2, 1])
    wanted = graph("MatMul", inverse, graph.shaped(wanted, 3, 3))
    fits = graph("MatMul", graph("Flatten", wanted), alike.rotation.reshape(-1, 9).T)
    transforms = [_transform(Pose(*pose)) for pose in zip(*alike, strict=True)]
    best = graph("Gather", transforms, graph("ArgMax", fits, axis=1, keepdims=0))
    held = graph("Flatten", graph("MatMul", graph.shaped(body, 4, 4), best))
    return graph.columns(held, _POSITION), graph.columns(held, _AXES)


def _features(
    graph: Graph, features: Features, goal: Goal, kinematics: Callable[[], tuple[str, ...]]
) -> str:
    """All that `Features` chooses its columns from, operation for operation."""
    scene, achieved = features.scene, graph.columns(INPUT, goal.observed)
    target = _in_world(graph, goal, goal.target) if goal.frame else goal.target
    if features.name == "raw":
        desired = graph("Add", graph("Mul", achieved, 0.0), target)
        return graph("Concat", INPUT, achieved, desired, axis=1)
    position, axes, to_handle, handle_axes = kinematics()
    rotation, to_handle = graph.shaped(axes, 3, 3), graph("Div", to_handle, float(scene.size))
    in_gripper = graph("Flatten", graph("MatMul", graph.shaped(to_handle, 1, 3), rotation))
    joint, count = goal.part.joint, len(goal.place)
    in_tolerances = np.eye(count, 3) / goal.tolerance  # it also gives a joint a y and a z of 0
    place = _in_world(graph, goal, goal.spot) if goal.frame and goal.spot else goal.place
    error = graph("Sub", place, graph.columns(INPUT, joint.observed[:count]))
    error = graph("MatMul", error, in_tolerances)
    speed = graph.columns(INPUT, joint.observed_velocity[:count])
    level, speed = graph.columns(error, [0, 1]), graph("MatMul", speed, in_tolerances[:, :2])
    fine = graph("Concat", in_gripper, level, level, speed, axis=1)
    centre = np.array(scene.workspace_centre, float)
    distance = graph.length(graph("Sub", achieved, target))
    inverse = graph("Transpose", rotation, perm=[0, 2, 1])
    turn = graph("Flatten", graph("MatMul", inverse, graph.shaped(handle_axes, 3, 3)))
    turn = graph("MatMul", turn, SINE)
    turns = graph("Concat", turn, turn, graph.columns(error, [2]), axis=1)
    parts = [
        graph("Mul", graph("Sub", INPUT, features.centre), features.scale),
        graph("Mul", graph("Sub", position, centre), 3.0 / scene.size),
        axes,
        graph("Mul", to_handle, 4.0),
        graph("Tanh", graph("Mul", to_handle, 25.0)),
        graph("Mul", distance, 2.0),
        graph("Tanh", graph("Mul", fine, FINE_SCALE)),
        graph("Tanh", graph("Mul", turns, TURN_SCALE)),
        _may_let_go(graph, goal, distance, place),
    ]
    return graph("Concat", *parts, axis=1)


def _may_let_go(graph: Graph, goal: Goal, distance: str, place: str | Position) -> str:
    """`Goal.may_let_go`, as 0 or 1. `place` is where the goal puts its part."""
    part, joint = goal.part, goal.part.joint
    speed = graph.length(graph.columns(INPUT, joint.observed_velocity[:3]))
    below = [(distance, min(goal.settled, goal.tolerance)), (speed, min(goal.speed, goal.resting))]
    if part.is_free_body:
        from_upright = np.array([turn_between(part.upright, one) for one in np.eye(4)])
        turn = graph.unit(graph("MatMul", graph.columns(INPUT, joint.observed[3:]), from_upright))
        if goal.upright:
            floor = place if goal.spot else (0.0, 0.0, part.height)
            rise = graph.columns(graph("Sub", graph.columns(INPUT, joint.observed[:3]), floor), [2])
            tilt = graph.length(graph.columns(turn, [1, 2]))  # the sine of half of it
            below += (rise, STANDING * part.size), (tilt, math.sqrt((1 - UPRIGHT) / 2))
        if goal.square < part.period / 2:
            half = graph("Atan", graph("Div", graph.columns(turn, [3]), graph.columns(turn, [0])))
            folds = math.tau / part.period
            off_square = graph("Neg", graph("Cos", graph("Mul", half, 2 * folds)))
            below.append((off_square, -math.cos(folds * goal.square)))
    holds = [graph("Less", value, float(limit)) for value, limit in below]
    return graph("Cast", functools.reduce(functools.partial(graph, "And"), holds), to=FLOAT)


def _in_world(graph: Graph, goal: Goal, point: Vector) -> str:
    """A point in the frame of the body that the goal's target is in."""
    assert goal.frame
    links = (*goal.frame.links, Pose(np.array(point), np.eye(3)))
    return graph.columns(_pose(graph, links), _POSITION)


def _pose(graph: Graph, links: Sequence[Link]) -> str:
    """The product of these links' 4 by 4 transforms, flattened, with a row for each observation."""
    pose = _weighted(graph, graph.columns(INPUT, [0]), [np.zeros((4, 4))])  # the identity
    for fixed, group in itertools.groupby(links, lambda link: isinstance(link, Pose)):
        steps = [_transform(one) if isinstance(one, Pose) else _moving(graph, one) for one in group]
        for step in [functools.reduce(np.matmul, steps)] if fixed else steps:
            pose = graph("MatMul", pose, step)
    return graph("Flatten", pose)


def _moving(graph: Graph, link: Motion | range) -> str:
    """The transform of a joint, or of one way in which the layout varies."""
    if isinstance(link, range):
        unit = graph.unit(graph.columns(INPUT, link[3:]))
        pairs = list(itertools.product(range(4), range(1, 4)))
        products = graph("Mul", *(graph.columns(unit, side) for side in zip(*pairs, strict=True)))
        terms = graph("Concat", graph.columns(INPUT, link[:3]), products, axis=1)
        turns = [np.eye(4), *(_twist(direction, np.zeros(3)) for direction in np.eye(3))]
        matrices = [_twist(np.zeros(3), direction) for direction in np.eye(3)]
        matrices += [2 * turns[i] @ turns[j] for i, j in pairs]  # I + 2 w [v] + 2 [v]^2
        return _weighted(graph, terms, matrices)
    value = graph("Sub", graph.columns(INPUT, [link.observed]), link.zero)
    if link.anchor is None:
        return _weighted(graph, value, [_twist(np.zeros(3), link.axis)])
    sine, versine = graph("Sin", value), graph("Sub", 1.0, graph("Cos", value))
    twist = _twist(link.axis, np.cross(link.anchor, link.axis))  # for Rodrigues' formula
    return _weighted(graph, graph("Concat", sine, versine, axis=1), [twist, twist @ twist])


def _weighted(graph: Graph, terms: str, matrices: list[np.ndarray]) -> str:
    """The identity, plus these fixed matrices each weighted by a column of `terms`."""
    flat = graph("Gemm", terms, np.reshape(matrices, (-1, 16)), np.eye(4).ravel())
    return graph.shaped(flat, 4, 4)


def _twist(turn: np.ndarray, shift: np.ndarray) -> np.ndarray:
    twist = np.zeros((4, 4))
    twist[:3, :3], twist[:3, 3] = np.cross(np.eye(3), turn), shift
    return twist


def _transform(pose: Pose) -> np.ndarray:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = pose.rotation, pose.position
    return transform
