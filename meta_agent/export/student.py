"""A student's export: its network as one ONNX graph, its reader as JSON, and a class for both."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from meta_agent.control.student import BLOCKS, CONTRAST, CONVOLUTIONS, GREY, StudentWeights
from meta_agent.export.nodes import FLOAT, Graph
from meta_agent.language.reader import LEAST_LEAD


def student_files(weights: StudentWeights) -> dict[str, bytes]:
    """The content of the exported folder, which docs/sharing.md describes."""
    reader, scene = weights.reader, weights.goal_set.scene
    facts = {
        "format_version": 1,
        "weights": weights.provenance()["digest"],
        "cameras": weights.cameras,
        "size": weights.size,
        "blind": weights.blind,
        "agent_pos": [scene.observation_names[place] for place in scene.robot.observed],
        "action": scene.robot.action_names,
        "goals": reader.goals,
        "senses": reader.senses,
        "scores": dict(zip(reader.terms, reader.weights.tolist(), strict=True)),
        "least_lead": LEAST_LEAD,
    }
    return {
        "student.onnx": _graph(weights).SerializeToString(),
        "student.json": json.dumps(facts).encode(),
        "student.py": Path(__file__).with_name("student_example.py").read_bytes(),
    }


def _graph(weights: StudentWeights) -> onnx.ModelProto:
    """`meta_agent.control.student.forward`, for a batch."""
    graph, network, robot = Graph(), weights.network, weights.goal_set.scene.robot

    def parameters(layer: str) -> tuple[np.ndarray, np.ndarray]:
        return network[f"{layer}.weight"], network[f"{layer}.bias"]

    def linear(layer: str, *parts: str) -> str:
        return graph("Gemm", graph("Concat", *parts, axis=1), *parameters(layer), transB=1)

    def see(camera: int) -> str:
        x = graph("Cast", graph("Gather", "pixels", camera, axis=1), to=FLOAT)
        x = graph("Transpose", graph("Div", graph("Sub", x, GREY), CONTRAST), perm=[0, 3, 1, 2])
        for layer, (_, _, stride, padding) in enumerate(CONVOLUTIONS):
            kernel = parameters(f"eyes.{camera}.convolutions.{layer}")
            x = graph("Relu", graph("Conv", x, *kernel, strides=[stride] * 2, pads=[padding] * 4))
        return linear(f"eyes.{camera}.summary", graph("Flatten", x))

    felt = graph("Mul", graph("Sub", "agent_pos", network["centre"]), network["scale"])
    x = linear("join", *map(see, range(len(weights.cameras))), felt, "cue")
    for block in range(BLOCKS):
        normalised = graph("LayerNormalization", x, np.ones_like(network["join.bias"]))
        hidden = linear(f"blocks.{block}.first", normalised, "cue")
        hidden = graph("Mul", hidden, graph("Sigmoid", hidden))
        x = graph("Add", x, linear(f"blocks.{block}.second", hidden))
    graph("Tanh", linear("action", x))
    graph.name_last("action")
    graph("Sigmoid", linear("hand_over", x))
    graph.name_last("hand_over")
    shape = ["batch", len(weights.cameras), *weights.size[::-1], 3]
    pixels = helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, shape)  # type: ignore[arg-type]
    inputs = {"agent_pos": len(robot.observed), "cue": len(weights.reader.goals) + 1}
    return graph.model("student", inputs, {"action": robot.action_size, "hand_over": 1}, [pixels])
