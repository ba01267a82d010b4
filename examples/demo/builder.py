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
        self._add(kind, inputs, [name], attributes)
        return name

    def split(self, x: str, sizes: Sequence[int], axis: int) -> list[str]:
        parts = [f"Split_{len(self._nodes)}_{index}" for index in range(len(sizes))]
        self._add("Split", [x, np.array(sizes, np.int64)], parts, {"axis": axis})
        return parts

    def constant(self, array: Array) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def has(self, module: str) -> bool:
        return f"{module}.weight" in self.weights

    def parameters(self, module: str, *names: str) -> list[Array]:
        return [self.weights[f"{module}.{name}"] for name in names]

    def convolve(
        self, x: str, name: str, weight: Array, bias: Array, stride: int = 1, groups: int = 1
    ) -> str:
        kernel = weight.shape[2:]
        window = {"kernel_shape": kernel, "strides": [stride] * 2, "dilations": [1, 1]}
        pads = [(size - 1) // 2 for size in kernel] * 2
        return self.op("Conv", x, weight, bias, name=name, group=groups, pads=pads, **window)

    def conv(self, x: str, module: str) -> str:
        weight, bias = self.parameters(module, "weight", "bias")
        return self.convolve(x, module, weight, bias)

    def conv_norm(self, x: str, module: str, norm: str, stride: int = 1) -> str:
        """A convolution with the batch norm that follows it folded in, as PyTorch exports them."""
        gain, shift, mean, variance = self.parameters(
            norm, "weight", "bias", "running_mean", "running_var"
        )
        scale = gain / np.sqrt(variance + 1e-5)
        weight = self.weights[f"{module}.weight"] * scale.reshape(-1, 1, 1, 1)
        return self.convolve(x, module, weight, shift - mean * scale, stride)

    def max_pool(self, x: str, size: int, stride: int) -> str:
        pads = [size // 2] * 4
        return self.op("MaxPool", x, kernel_shape=[size] * 2, strides=[stride] * 2, pads=pads)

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

    def _add(
        self, kind: str, inputs: Sequence[Value], results: list[str], attributes: Mapping[str, Any]
    ) -> None:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self._nodes.append(helper.make_node(kind, names, results, results[0], **attributes))
