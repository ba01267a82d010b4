"""Writes an ONNX graph around weights that were saved from PyTorch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
Value = str | Array  # The name of a tensor in the graph, or a constant.

OPSET = helper.make_opsetid("", 17)


class Builder:
    """Each method adds a layer and returns the name of its result.

    A `module` is the prefix of a layer's parameters in `weights`, and becomes the layer's name.
    """

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Value, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind}_{len(self._nodes)}"
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self._nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, array: Array) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def has(self, module: str, parameter: str = "weight") -> bool:
        return f"{module}.{parameter}" in self.weights

    def parameters(self, module: str, *names: str) -> list[Array]:
        return [self.weights[f"{module}.{name}"] for name in names]

    def conv(self, x: str, module: str, stride: int = 1) -> str:
        weight = self.weights[f"{module}.weight"]
        bias = self.parameters(module, "bias") if self.has(module, "bias") else []
        pads = [weight.shape[-1] // 2] * 4
        return self.op("Conv", x, weight, *bias, name=module, strides=[stride] * 2, pads=pads)

    def batch_norm(self, x: str, module: str) -> str:
        parameters = self.parameters(module, "weight", "bias", "running_mean", "running_var")
        return self.op("BatchNormalization", x, *parameters, name=module)

    def layer_norm(self, x: str, module: str) -> str:
        parameters = self.parameters(module, "weight", "bias")
        return self.op("LayerNormalization", x, *parameters, name=module)

    def linear(self, x: str, module: str, scale: float = 1) -> str:
        weight, bias = self.parameters(module, "weight", "bias")
        return self.op("Add", self.op("MatMul", x, weight.T * scale, name=module), bias * scale)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def model(
        self, name: str, inputs: Mapping[str, Sequence[int]], outputs: Mapping[str, Sequence[int]]
    ) -> onnx.ModelProto:
        """The checked model, given the shapes of its float32 inputs and outputs."""

        def declare(shapes: Mapping[str, Sequence[int]]) -> list[onnx.ValueInfoProto]:
            float32 = onnx.TensorProto.FLOAT
            return [helper.make_tensor_value_info(x, float32, shapes[x]) for x in shapes]

        graph = helper.make_graph(
            self._nodes, name, declare(inputs), declare(outputs), self._constants
        )
        model = helper.make_model_gen_version(graph, opset_imports=[OPSET])
        onnx.checker.check_model(model, full_check=True)
        return model
