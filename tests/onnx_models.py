"""Writes small ONNX models from expressions: `op("Relu", op("Add", given(x), constant))`."""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


@dataclass(eq=False)
class Given:
    """An input of the model, and the value to run it on."""

    array: np.ndarray


@dataclass(eq=False)
class Op:
    kind: str
    inputs: tuple
    outputs: int = 1
    attributes: dict = field(default_factory=dict)


def given(array):
    return Given(np.asarray(array))


def op(kind, *inputs, outputs=1, **attributes):
    """An input is an Op, a Given, None to leave it out, or else an initializer's value."""
    return Op(kind, inputs, outputs, attributes)


def build(root, opset=21):
    """The model that computes `root`, with untyped outputs, and its inputs by name."""
    graph = helper.make_graph([], "test", [], [])
    inputs, names = {}, {}

    def add(value):
        if isinstance(value, Op):
            operands = [name_of(operand) for operand in value.inputs]
            name = f"{value.kind}{len(graph.node)}".rpartition(":")[2]
            domain, _, kind = value.kind.rpartition(":")
            outputs = [name] + [f"{name}_{i}" for i in range(1, value.outputs)]
            node = helper.make_node(kind, operands, outputs, domain=domain, **value.attributes)
            graph.node.append(node)
        elif isinstance(value, Given):
            name = f"input{len(inputs)}"
            inputs[name] = value.array
            data_type = helper.np_dtype_to_tensor_dtype(value.array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, data_type, value.array.shape))
        else:
            name = f"constant{len(graph.initializer)}"
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def name_of(value):
        if value is not None and id(value) not in names:
            names[id(value)] = add(value)
        return names.get(id(value), "")

    name_of(root)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in graph.node[-1].output)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), inputs


def run_onnx_runtime(model, inputs):
    """Its outputs by name, computed operator by operator. Declares their types in `model`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    arrays = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    for output, array in zip(model.graph.output, arrays, strict=True):
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return {output.name: array for output, array in zip(model.graph.output, arrays, strict=True)}
