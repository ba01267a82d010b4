"""How loading time grows with a graph's size: `python -m bench.scaling`."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

SIZES = 300, 3_000, 30_000
CHANNELS = 8


def block(source: str, result: str) -> Iterator[NodeProto]:
    """Three nodes."""
    yield helper.make_node("Conv", [source, "w"], [f"{result}c"])
    yield helper.make_node("Relu", [f"{result}c"], [f"{result}r"])
    yield helper.make_node("Add", [f"{result}r", source], [result])


def deep(blocks: int) -> Iterator[NodeProto]:
    for i in range(blocks):
        yield from block(f"t{i}", f"t{i + 1}")


def wide(blocks: int) -> Iterator[NodeProto]:
    for i in range(blocks):
        yield from block("t0", f"t{i + 1}")
    yield helper.make_node("Concat", [f"t{i + 1}" for i in range(blocks)], ["y"], axis=1)


def long_skips(blocks: int) -> Iterator[NodeProto]:
    yield from deep(blocks)
    yield helper.make_node("Sum", [f"t{i}" for i in range(blocks, 0, -1)], ["y"])


def pointwise(blocks: int) -> Iterator[NodeProto]:
    for i in range(3 * blocks):
        kind = ["Tanh", "Transpose", "Relu"][i % 3]
        yield helper.make_node(kind, [f"t{i}"], [f"t{i + 1}"])


def data_dependent(blocks: int) -> Iterator[NodeProto]:
    yield helper.make_node("ArgMax", ["t0"], ["zeros"])
    yield helper.make_node("ReduceMax", ["zeros"], ["zero"], keepdims=0)
    for i in range(blocks):
        yield helper.make_node("Shape", [f"t{i}"], [f"s{i}"])
        yield helper.make_node("Add", [f"s{i}", "zero"], [f"d{i}"])
        yield helper.make_node("Reshape", [f"t{i}", f"d{i}"], [f"t{i + 1}"])


def load_ms(nodes: list[NodeProto], path: Path) -> float:
    """The least of three times to load the model and run it once."""
    weights = np.full((CHANNELS, CHANNELS, 1, 1), -0.01, np.float32)
    graph = helper.make_graph(
        nodes,
        "scaling",
        [helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, [1, CHANNELS, 4, 4])],
        [onnx.ValueInfoProto(name=nodes[-1].output[0])],
        [numpy_helper.from_array(weights, "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    binary = os.environ.get("FERRULE_BIN", "build/bin/ferrule")
    command = [binary, "bench", str(path), "--threads", "1", "--seconds", "0.001", "--json"]
    reports = [
        json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL)) for _ in range(3)
    ]
    return min(float(report["load_ms"] + report["first_run_ms"]) for report in reports)


def main() -> None:
    kinds: list[Callable[[int], Iterator[NodeProto]]]
    kinds = [deep, wide, long_skips, pointwise, data_dependent]
    print(f"{'ms for nodes':<16}" + "".join(f"{size:>10}" for size in SIZES))
    with tempfile.TemporaryDirectory() as folder:
        for kind in kinds:
            times = [load_ms(list(kind(size // 3)), Path(folder, "m.onnx")) for size in SIZES]
            print(f"{kind.__name__:<16}" + "".join(f"{ms:>10.1f}" for ms in times), flush=True)


if __name__ == "__main__":
    main()
