"""Times a warm `y = session.run(x)` beside the same call through C, on one pinned thread."""

import mmap
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import helper

import ferrule
from bench.machine import cpu_name, pinned

TIME_CALLS = Path(__file__).parents[1] / "build/bin/time_calls"
ROUNDS = 15
# A name, the floats in each tensor, the number of outputs, and the calls in a round.
CASES = [
    ("16 bytes out", 4, 1, 20_000),
    ("8 outputs of 16 bytes", 4, 8, 20_000),
    ("4 MB out", 1_000_000, 1, 500),
]


def write_model(path: Path, floats: int, outputs: int) -> None:
    """Each output is the Relu of the input."""
    x, *ys = (
        helper.make_tensor_value_info(f"t{i}", onnx.TensorProto.FLOAT, [floats])
        for i in range(1 + outputs)
    )
    nodes = [helper.make_node("Relu", [x.name], [y.name]) for y in ys]
    graph = helper.make_graph(nodes, "calls", [x], ys)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def time_python(path: Path, floats: int, calls: int) -> float:
    session = ferrule.Session(path, threads=1)
    # Starts a page, as in C: the offset in a page moves a large kernel's time by a tenth.
    x = np.frombuffer(mmap.mmap(-1, 4 * floats, mmap.MAP_PRIVATE), np.float32)
    x[:] = 1
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        y = session.run(x)
        times.append(time.perf_counter() - start)
    assert np.array_equal(y[-1], x)
    return statistics.median(times) * 1e6


def time_c(path: Path, calls: int) -> list[float]:
    printed = subprocess.check_output([TIME_CALLS, path, str(calls)], text=True)
    return [float(figure) for figure in printed.split()]


def main() -> None:
    print(f"Microseconds a call on {cpu_name()}: medians of {ROUNDS} alternating rounds")
    print(f"{'':24}{'Python':>10}{'C':>10}{'C, bound':>10}{'Python - C':>12}")
    with TemporaryDirectory() as folder, pinned(1):
        path = Path(folder, "model.onnx")
        for name, floats, outputs, calls in CASES:
            write_model(path, floats, outputs)
            rounds = [
                [time_python(path, floats, calls), *time_c(path, calls)] for _ in range(ROUNDS)
            ]
            python, lent, bound = np.median(rounds, axis=0)
            print(f"{name:24}{python:10.2f}{lent:10.2f}{bound:10.2f}{python - lent:12.2f}")


if __name__ == "__main__":
    main()
