"""What a call from Python costs a peer, measured on a model that computes next to nothing."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

from bench.isolated import Isolated
from bench.machine import pinned
from bench.models import Model
from bench.peers import Peer
from bench.race import file_for
from bench.timed import Timed

SECONDS = 0.05


def call_ms(peer: type[Peer]) -> float:
    """An upper bound on Python's part in a run: it includes the runtime's own fixed work."""
    inputs = {"x": np.ones((1, 4), np.float32)}
    with TemporaryDirectory() as folder, pinned(1):
        path = Path(folder, "relu").with_suffix(peer.suffixes[0])
        path.write_bytes(_onnx_relu() if path.suffix == ".onnx" else _tflite_relu())
        timed = Timed(peer, file_for(peer, Model(path), inputs), inputs, 1)
        with closing(Isolated(timed)) as runtime:
            runtime.start()
            return runtime.latency(SECONDS)


def _onnx_relu() -> bytes:
    text = """<ir_version: 8, opset_import: ["": 17]>
        relu (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }"""
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def _tflite_relu() -> bytes:
    relu = schema.BuiltinOperator.RELU
    graph = schema.SubGraphT(
        tensors=[schema.TensorT(shape=[1, 4], name=name) for name in "xy"],
        inputs=[0],
        outputs=[1],
        operators=[schema.OperatorT(inputs=[0], outputs=[1])],
    )
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=relu, builtinCode=relu)],
        subgraphs=[graph],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
