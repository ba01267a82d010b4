"""Writes small TFLite models from expressions: `op("RELU", op("ADD", given(x), constant))`."""

from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


@dataclass(eq=False)
class Tensor:
    """A constant, or if `is_input`, an input of the model and the value to run it on."""

    array: np.ndarray
    scale: float | np.ndarray | None = None
    zero_point: int = 0
    axis: int = 0
    is_input: bool = False


@dataclass(eq=False)
class Op:
    kind: str
    inputs: tuple
    options: object
    like: Tensor
    outputs: int


def tensor(value):
    """Python's integers become int32."""
    if isinstance(value, Tensor | Op):
        return value
    return Tensor(np.asarray(value, getattr(value, "dtype", np.int32)))


def given(value):
    return replace(tensor(value), is_input=True)


def options(kind, **fields):
    """`options("Conv2D", strideW=1)` is a Conv2DOptions table."""
    table = getattr(schema, f"{kind}OptionsT")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


def op(kind, *inputs, options=None, like=None, outputs=1):
    """The outputs have the type and quantization of `like`, by default the first input's."""
    inputs = tuple(None if value is None else tensor(value) for value in inputs)
    like = inputs[0] if like is None else tensor(like)
    return Op(kind, inputs, options, like.like if isinstance(like, Op) else like, outputs)


def build(root):
    """The model that computes `root`, as a schema.ModelT, and its inputs by name."""
    graph = schema.SubGraphT(tensors=[], inputs=[], operators=[])
    model = schema.ModelT(3, [], [graph], "test", [schema.BufferT()])
    inputs, indices = {}, {}

    def declare(prefix, like, shape):
        info = schema.TensorT(shape, getattr(schema.TensorType, like.array.dtype.name.upper()))
        info.name = f"{prefix}{len(graph.tensors)}"
        if like.scale is not None:
            scales = np.atleast_1d(like.scale).astype(np.float32)
            info.quantization = schema.QuantizationParametersT(
                scale=scales,
                zeroPoint=[like.zero_point] * len(scales),
                quantizedDimension=like.axis,
            )
        graph.tensors.append(info)
        return len(graph.tensors) - 1

    def add_tensor(value):
        index = declare("input" if value.is_input else "constant", value, value.array.shape)
        if value.is_input:
            graph.inputs.append(index)
            inputs[graph.tensors[index].name] = value.array
        else:
            graph.tensors[index].buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(np.frombuffer(value.array.tobytes(), np.uint8)))
        return index

    def add_op(value):
        operands = [index_of(operand) for operand in value.inputs]
        # Both runtimes infer the shapes of what they compute.
        results = [declare(value.kind.lower(), value.like, []) for _ in range(value.outputs)]
        info = schema.OperatorT(len(model.operatorCodes), operands, results)
        if value.options:
            info.builtinOptions = value.options
            table = type(value.options).__name__.removesuffix("T")
            info.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        code = getattr(schema.BuiltinOperator, value.kind)
        model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        # The first version of BROADCAST_TO was withdrawn.
        model.operatorCodes[-1].version = 2 if value.kind == "BROADCAST_TO" else 1
        graph.operators.append(info)
        return results[0]

    def index_of(value):
        if value is not None and value not in indices:
            indices[value] = add_op(value) if isinstance(value, Op) else add_tensor(value)
        return indices.get(value, -1)

    index_of(root)
    graph.outputs = graph.operators[-1].outputs
    return model, inputs


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def run_litert(model, inputs):
    """The outputs of its reference kernels, by name."""
    interpreter = Interpreter(
        model_content=serialize(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], inputs[port["name"]])
    interpreter.invoke()
    ports = interpreter.get_output_details()
    return {port["name"]: interpreter.get_tensor(port["index"]) for port in ports}
