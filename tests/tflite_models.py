"""Writes small TFLite models from expressions: `op("RELU", op("ADD", given(x), constant))`."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from interpreters import resize_and_invoke


@dataclass(eq=False)
class Tensor:
    """A constant, or if `is_input`, an input of its subgraph and the value to run it on."""

    array: np.ndarray
    scale: float | np.ndarray | None = None
    zero_point: int = 0
    axis: int = 0
    is_input: bool = False
    is_variable: bool = False
    type: str | None = None  # A TensorType, if it is not the array's.
    stored: np.ndarray | None = None  # What the file holds, if it is not the array.
    sparsity: schema.SparsityParametersT | None = None
    blocks: tuple | None = None  # The size of a block, and the Tensor of their scales.


@dataclass(eq=False)
class Op:
    kind: str
    inputs: tuple
    options: object
    likes: list[Tensor]
    intermediates: tuple = ()

    @property
    def like(self):
        return self.likes[0]

    def __getitem__(self, index):
        return Output(self, range(len(self.likes))[index])


@dataclass(frozen=True)
class Output:
    """One of an operator's outputs. The operator itself stands for its first."""

    op: Op
    index: int

    @property
    def like(self):
        return self.op.likes[self.index]


@dataclass(eq=False)
class Graph:
    """A subgraph. In an operator's options it stands for its index.

    `effects` are operators that run first, in order. `inputs` fixes the order of the inputs, and
    may list unused ones. With a `signature`, it is an entry point with ports in0, out0 and so on.
    """

    outputs: list
    inputs: tuple = ()
    effects: tuple = ()
    signature: str | None = None


# The first version of BROADCAST_TO was withdrawn, and the others have gained options.
VERSIONS = {"BROADCAST_TO": 2, "STRIDED_SLICE": 8, "TRANSPOSE_CONV": 4}
RESOURCE = Tensor(np.zeros((), np.int32), type="RESOURCE")


def tensor(value):
    """Python's integers become int32."""
    if isinstance(value, Tensor | Op | Output):
        return value
    return Tensor(np.asarray(value, getattr(value, "dtype", np.int32)))


def given(value):
    return replace(tensor(value), is_input=True)


def state(value):
    """A variable tensor of the type and shape of `value`. It starts as zeros."""
    return replace(tensor(value), is_variable=True)


def options(kind, **fields):
    """`options("Conv2D", strideW=1)` is a Conv2DOptions table."""
    table = getattr(schema, f"{kind}OptionsT")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


def op(kind, *inputs, options=None, like=None, outputs=1):
    """The outputs have the type and quantization of `like`, by default the first input's.

    A tuple gives one `like` for each output. A `kind` that is no builtin is a custom operator,
    whose `options` are bytes.
    """
    inputs = tuple(None if value is None else tensor(value) for value in inputs)
    if not isinstance(like, tuple):
        like = [inputs[0] if like is None else like for _ in range(outputs)]
    return Op(kind, inputs, options, [getattr(x, "like", x) for x in map(tensor, like)])


def handle(name):
    """A resource variable, for READ_VARIABLE and ASSIGN_VARIABLE."""
    return op("VAR_HANDLE", options=options("VarHandle", sharedName=name), like=RESOURCE)


class ModelWriter:
    def __init__(self):
        self.model = schema.ModelT(3, [], [], "test", [schema.BufferT()], signatureDefs=[])
        self.subgraphs = {}

    def index_of(self, graph):
        if graph not in self.subgraphs:
            self.subgraphs[graph] = writer = SubgraphWriter(self, len(self.subgraphs))
            self.model.subgraphs.append(writer.info)
            writer.write(graph)
        return self.subgraphs[graph].number

    def add_buffer(self, array):
        self.model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return len(self.model.buffers) - 1

    def add_code(self, kind):
        code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        info = schema.OperatorCodeT(min(code, 127), builtinCode=code)
        info.customCode = kind if code == schema.BuiltinOperator.CUSTOM else None
        info.version = VERSIONS.get(kind, 1)
        self.model.operatorCodes.append(info)
        return len(self.model.operatorCodes) - 1

    def set_options(self, info, table):
        if isinstance(table, bytes):
            info.customOptions = list(table)
            return
        table = copy(table)
        for name, value in vars(table).items():
            if isinstance(value, Graph):
                setattr(table, name, self.index_of(value))
        kind = type(table).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions, kind):
            info.builtinOptions = table
            info.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        else:
            info.builtinOptions2 = table
            info.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)


class SubgraphWriter:
    def __init__(self, parent, number):
        self.parent, self.number = parent, number
        self.info = schema.SubGraphT(tensors=[], inputs=[], operators=[])
        self.inputs, self.indices = {}, {}

    def write(self, graph):
        for value in *graph.inputs, *graph.effects:
            self.index_of(value)
        self.info.outputs = [self.index_of(tensor(value)) for value in graph.outputs]
        if graph.signature:
            ports = (
                [schema.TensorMapT(f"{side}{i}", index) for i, index in enumerate(indices)]
                for side, indices in [("in", self.info.inputs), ("out", self.info.outputs)]
            )
            signature = schema.SignatureDefT(*ports, graph.signature, self.number)
            self.parent.model.signatureDefs.append(signature)

    def index_of(self, value):
        if isinstance(value, Output):
            return self.index_of(value.op) + value.index
        if value is not None and value not in self.indices:
            self.indices[value] = (self.add_op if isinstance(value, Op) else self.add_tensor)(value)
        return self.indices.get(value, -1)

    def declare(self, prefix, like, shape):
        kind = like.type or like.array.dtype.name.upper()
        info = schema.TensorT(shape, getattr(schema.TensorType, kind))
        info.name = f"{prefix}{len(self.info.tensors)}"
        if like.scale is not None:
            scales = np.atleast_1d(like.scale).astype(np.float32)
            info.quantization = schema.QuantizationParametersT(
                scale=scales,
                zeroPoint=[like.zero_point] * len(scales),
                quantizedDimension=like.axis,
            )
        self.info.tensors.append(info)
        return len(self.info.tensors) - 1

    def add_tensor(self, value):
        index = self.declare("input" if value.is_input else "constant", value, value.array.shape)
        info = self.info.tensors[index]
        info.isVariable, info.sparsity = value.is_variable, value.sparsity
        if value.blocks:
            size, scales = value.blocks
            info.quantization = schema.QuantizationParametersT(
                detailsType=schema.QuantizationDetails.BlockwiseQuantization,
                details=schema.BlockwiseQuantizationT(self.index_of(scales), -1, size),
            )
        if value.is_input:
            self.info.inputs.append(index)
            self.inputs[info.name] = value.array
        elif not value.is_variable:
            stored = value.array if value.stored is None else value.stored
            info.buffer = self.parent.add_buffer(stored)
        return index

    def add_op(self, value):
        operands = [self.index_of(operand) for operand in value.inputs]
        intermediates = [self.declare("intermediate", like, []) for like in value.intermediates]
        # Both runtimes infer the shapes of what they compute.
        results = [self.declare(value.kind.lower(), like, []) for like in value.likes]
        info = schema.OperatorT(self.parent.add_code(value.kind), operands, results)
        info.intermediates = intermediates or None
        if value.options:
            self.parent.set_options(info, value.options)
        self.info.operators.append(info)
        return results[0] if results else -1


def build(root, *others):
    """The model that computes `root`, as a schema.ModelT, and its inputs by name.

    `root` is an operator or a Graph, and `others` are Graphs that no operator refers to.
    """
    main = root if isinstance(root, Graph) else Graph(list(root))
    writer = ModelWriter()
    for graph in main, *others:
        writer.index_of(graph)
    return writer.model, writer.subgraphs[main].inputs


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def litert(model, kernels=OpResolverType.BUILTIN_REF, delegates=None):
    """A function from inputs to outputs, both by name, that keeps the model's state.

    `model` is a schema.ModelT, or the bytes of a file.
    """
    content = model if isinstance(model, bytes) else serialize(model)
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=kernels,
        experimental_delegates=delegates,
    )
    return partial(resize_and_invoke, interpreter)


def run_litert(model, inputs):
    """The outputs of its reference kernels, by name."""
    return litert(model)(inputs)
