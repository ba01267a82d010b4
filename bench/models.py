"""What a model file takes and gives, and how far two sets of its outputs are apart."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.runtime import Array, Port, Tensors

# Of `error`. Single steps grow through a quantized model, until a runtime's own two sets of
# kernels can be 30% apart.
FLOAT_TOLERANCE, QUANTIZED_TOLERANCE = 0.01, 0.5


class Model:
    def __init__(self, path: Path) -> None:
        self.path = path
        read = _read_onnx if path.suffix == ".onnx" else _read_tflite
        self.inputs, self.outputs, dtypes = read(path)
        self.quantized = not dtypes.isdisjoint(map(np.dtype, (np.int8, np.uint8)))
        self.tolerance = QUANTIZED_TOLERANCE if self.quantized else FLOAT_TOLERANCE

    def error(self, outputs: Tensors, reference: Tensors) -> float:
        """The relative L2 error of the worst output: infinite if one is absent or malformed."""

        def error(port: Port) -> float:
            wanted = _centred(reference[port.name], port)
            if port.name not in outputs or outputs[port.name].size != wanted.size:
                return math.inf
            distance = np.linalg.norm(_centred(outputs[port.name], port) - wanted)
            relative = float(distance / (np.linalg.norm(wanted) or 1))
            return math.inf if math.isnan(relative) else relative

        return max(map(error, self.outputs))


def _centred(array: Array, port: Port) -> Array:
    """In proportion to the numbers that it stands for."""
    return array.astype(np.float64).ravel() - port.zero_point


# The inputs, the outputs, and the types of the weights.
_Facts = tuple[list[Port], list[Port], set[np.dtype[Any]]]


def _read_onnx(path: Path) -> _Facts:
    def port(value: onnx.ValueInfoProto) -> Port:
        tensor = value.type.tensor_type
        shape = tuple(max(dim.dim_value, 0) for dim in tensor.shape.dim)
        return Port(value.name, shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))

    graph = onnx.load(path, load_external_data=False).graph
    weights = {x.name: onnx.helper.tensor_dtype_to_np_dtype(x.data_type) for x in graph.initializer}
    inputs = [port(x) for x in graph.input if x.name not in weights]
    return inputs, [*map(port, graph.output)], set(weights.values())


def _read_tflite(path: Path) -> _Facts:
    def port(details: dict[str, Any]) -> Port:
        shape, (scale, zero_point) = tuple(details["shape"].tolist()), details["quantization"]
        return Port(details["name"], shape, np.dtype(details["dtype"]), scale or 1, zero_point)

    model = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    return (
        [*map(port, model.get_input_details())],
        [*map(port, model.get_output_details())],
        {np.dtype(details["dtype"]) for details in model.get_tensor_details()},
    )
