"""Building an ONNX graph, one operation at a time."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

FLOAT = onnx.TensorProto.FLOAT


class Graph:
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

    def name_last(self, name: str) -> None:
        """Gives the last node's output a name, by which it can be an output of the model."""
        self.nodes[-1].output[0] = name

    def model(
        self,
        name: str,
        inputs: Mapping[str, int],
        outputs: Mapping[str, int],
        other_inputs: Sequence[onnx.ValueInfoProto] = (),
    ) -> onnx.ModelProto:
        """The checked model. Its `inputs` and `outputs` are batches of rows of so many floats."""
        given, results = (
            [helper.make_tensor_value_info(key, FLOAT, ["batch", n]) for key, n in sizes.items()]
            for sizes in (inputs, outputs)
        )
        body = helper.make_graph(self.nodes, name, [*other_inputs, *given], results, self.constants)
        model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.checker.check_model(model, full_check=True)
        return model

    def columns(self, source: str, places: Sequence[int] | np.ndarray) -> str:
        return self("Gather", source, np.array(places), axis=1)

    def shaped(self, source: object, *shape: int) -> str:
        """With this shape for each observation of the batch."""
        return self("Reshape", source, np.array([-1, *shape]))

    def length(self, source: str) -> str:
        return self("ReduceL2", source, axes=[1])

    def unit(self, source: str) -> str:
        return self("Div", source, self.length(source))

    def cross(self, first: str, second: str) -> str:
        ahead, behind = [1, 2, 0], [2, 0, 1]
        plus = self("Mul", self.columns(first, ahead), self.columns(second, behind))
        minus = self("Mul", self.columns(first, behind), self.columns(second, ahead))
        return self("Sub", plus, minus)

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name
