"""Writing an ONNX graph as a row of function calls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 20, 9
RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators

Value = str  # the name of a node's output; the empty one leaves an optional input out


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Value | np.ndarray | np.generic, **attributes: Any) -> Value:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(
        self, count: int, operator: str, *inputs: Value | np.ndarray | np.generic, **attributes: Any
    ) -> list[Value]:
        """The `count` outputs of a new node. An input that is an array becomes a constant."""
        outputs = [f"{operator}_{len(self.nodes)}_{number}" for number in range(count)]
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def _constant(self, array: np.ndarray | np.generic) -> Value:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, inputs: Sequence[str], outputs: Mapping[str, Value]) -> onnx.ModelProto:
        """`inputs` are whole numbers, as (texts, tokens). `outputs` are floats, under their public names."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self.nodes + named,
            "encoder",
            [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"]) for name in inputs],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
