"""The Python package, as `pip install .` leaves it."""

import ctypes
import gc
import json
import multiprocessing
import os
import subprocess
import sys
import sysconfig
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tflite_models as tflite
from onnx_models import build, given, op, run_onnx_runtime
from test_tflite_structure import accumulator, assign, initialize, read

pytestmark = pytest.mark.installed

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.standard_normal((1, 8, 20, 20), np.float32)
FILTER = RANDOM.standard_normal((16, 8, 3, 3), np.float32)
CONV = op("Relu", op("Conv", given(IMAGE), FILTER))


def serialized(root, open_axes=()):
    model, _ = build(root)
    for axis in open_axes:
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"n{axis}"
    return model.SerializeToString()


@pytest.fixture
def conv_path(tmp_path):
    path = tmp_path / "conv.onnx"
    path.write_bytes(serialized(CONV))
    return path


@pytest.fixture
def negate(package):
    """A session for a matrix of any size."""
    return package.Session(serialized(op("Neg", given(np.float32([[0]]))), open_axes=(0, 1)))


def python(code, *args):
    return subprocess.run(
        [sys.executable, "-c", code, *args], capture_output=True, text=True, timeout=120
    )


def test_matches_onnx_runtime_from_a_path_or_bytes(package, conv_path):
    [expected] = run_onnx_runtime(*build(CONV)).values()
    content = conv_path.read_bytes()
    for source in conv_path, str(conv_path), content, memoryview(content), package.Model(content):
        [actual] = package.Session(source).run(IMAGE)
        np.testing.assert_allclose(actual, expected, atol=1e-4 * expected.max(), strict=True)


@pytest.mark.parametrize("dtype", ["?", *"bBhHiIlLqQefd"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_every_dtype_goes_in_and_out(package, dtype, shape):
    x = np.asarray(RANDOM.integers(0, 100, shape)).astype(dtype)
    model, _ = build(op("Identity", given(x)))
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)
    session = package.Session(model.SerializeToString())
    np.testing.assert_array_equal(session.run(x)[0], x, strict=True)
    assert (session.inputs[0].dtype, session.outputs[0].shape) == (x.dtype, shape)


def test_inputs_go_by_position_or_name(package):
    a, b = np.float32([5]), np.float32([3])
    session = package.Session(serialized(op("Sub", given(a), given(b))))
    first, second = (port.name for port in session.inputs)
    assert session.run(a, b) == [2]
    assert session.run({second: b, first: a}) == [2]
    assert session.run(a, **{second: b}) == [2]
    for wrong in {first: a}, {first: a, second: b, "third": b}:
        with pytest.raises(package.ArgumentError, match=second):
            session.run(wrong)
    with pytest.raises(package.ArgumentError, match="number of inputs is 1"):
        session.run(a)


def test_arrays_may_have_any_layout(negate):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 6)
    for view in x.T, x[::-1, ::2], np.broadcast_to(x[0], (3, 6)), misaligned, memoryview(x):
        np.testing.assert_array_equal(negate.run(view)[0], -np.asarray(view), strict=True)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.zeros((1, 1)), "float64.*float32"),
        ([[1.0]], "float64.*float32"),
        (np.zeros((1, 1), ">f4"), ">f4"),
        (np.zeros((1, 1), np.complex64), "complex64"),
        (None, "object"),
        ([[1], [2, 3]], "NumPy array"),
        (np.zeros(3, np.float32), "shape 3"),
        (np.zeros((1,) * 9, np.float32), "axes"),
    ],
)
def test_wrong_inputs_are_refused(package, negate, value, words):
    with pytest.raises(package.ArgumentError, match=words):
        negate.run(value)


def test_neither_inputs_nor_outputs_are_copied(negate):
    x = np.ones((1000, 1000), np.float32)
    addresses = set()
    tracemalloc.start()
    for _ in range(20):
        y = negate.run(x)
        addresses.add(y[0].ctypes.data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert len(addresses) == 2


def test_results_outlast_later_runs_and_the_session(package):
    session = package.Session(serialized(op("Neg", given(np.zeros(4, np.float32)))))
    slices = [session.run(np.full(4, i, np.float32))[0][1:] for i in range(20)]
    del session
    gc.collect()
    assert [list(part) for part in slices] == [[-i] * 3 for i in range(20)]


def test_ports_follow_the_current_shapes(package, negate):
    assert negate.inputs[0].shape == (None, None)
    with pytest.raises(package.ArgumentError, match="unbound"):
        _ = negate.outputs
    negate.prepare((2, 5))
    assert negate.outputs[0].shape == (2, 5)
    negate.run(np.zeros((3, 1), np.float32))
    with pytest.raises(package.ArgumentError):
        negate.run(np.zeros((7, 7)))
    assert negate.outputs[0].shape == (3, 1)


def test_a_model_that_depends_on_data_is_placed_by_its_last_run(package):
    x = np.float32([0, 2, 3])
    session = package.Session(serialized(op("Neg", op("NonZero", given(x)))))
    assert session.run(x)[0].tolist() == [[-1, -2]]
    assert session.outputs[0].shape is None
    assert session.placement["layers"][1]["state"] == "ran"


def test_state_carries_over_as_in_litert_until_it_is_reset(package):
    model, inputs = tflite.build(accumulator())
    shared = package.Model(tflite.serialize(model))
    session, litert = package.Session(shared), tflite.litert(model)
    expected = [list(litert(inputs).values()) for _ in range(3)]
    assert not np.array_equal(expected[0], expected[1])
    for _ in range(2):
        session.profile(inputs, runs=2)
        np.testing.assert_allclose([session.run(inputs) for _ in range(3)], expected, rtol=1e-6)
        np.testing.assert_allclose(package.Session(shared).run(inputs), expected[0], rtol=1e-6)
        session.reset_state()


def test_a_signature_chooses_the_entry_point(package):
    x = np.float32([-2, 3])
    graphs = [
        tflite.Graph([tflite.op(kind, tflite.given(x))], signature=kind) for kind in ("NEG", "ABS")
    ]
    content = tflite.serialize(tflite.build(*graphs)[0])
    assert package.Model(content).signatures == ("NEG", "ABS")
    model = package.Model(content, signature="ABS")
    assert (model.format, model.output_names) == ("tflite", ("out0",))
    assert package.Session(model).run(in0=x)[0].tolist() == [2, 3]
    with pytest.raises(package.ArgumentError, match="SIN"):
        package.Model(content, signature="SIN")


def test_signatures_name_their_ports_and_open_beside_unsupported_ones(package):
    x = tflite.given(np.float32([-2, 3]))
    y = tflite.op("NEG", x)
    train = tflite.Graph([tflite.op("Magic", tflite.given(x.array))], signature="train")
    content = tflite.serialize(tflite.build(train, tflite.Graph([y, y, x], signature="infer"))[0])
    model = package.Model(content, signature="infer")
    assert (model.inputs[0].name, model.output_names) == ("in0", ("out0", "out1", "out2"))
    with pytest.raises(package.UnsupportedError, match="Magic"):
        package.Session(content)


def test_state_passes_between_signatures_as_in_litert(package):
    def scalar(value):
        return np.float32([value])

    assignment = assign(tflite.handle("v"), x := tflite.given(scalar(0)))
    total = tflite.op("ADD", tflite.given(scalar(0)), read(tflite.handle("v")))
    start = initialize(v=scalar(0))
    setter = tflite.Graph([x], effects=(start, assignment), signature="set")
    getter = tflite.Graph([total], effects=(start,), signature="get")
    content = tflite.serialize(tflite.build(setter, getter)[0])
    first, second = (package.Session(package.Model(content, signature=s)) for s in ("set", "get"))
    first.run(scalar(5))
    assert second.run(scalar(1))[0] == 1
    second.copy_state(first)

    peer = tflite.Interpreter(model_content=content)
    peer.get_signature_runner("set")(in0=scalar(5))
    assert second.run(scalar(1))[0] == peer.get_signature_runner("get")(in0=scalar(1))["out0"] == 6


def test_ports_give_their_quantization(package):
    x = tflite.Tensor(np.int8([-9, 7]), 0.5, 3)
    content = tflite.serialize(tflite.build(tflite.op("RELU", tflite.given(x)))[0])
    session = package.Session(content)
    assert session.inputs[0].quantization == package.Quantization((0.5,), (3,), 0)
    assert session.outputs[0].quantization == session.inputs[0].quantization
    assert session.run(x.array)[0].tolist() == [3, 7]


def test_each_kind_of_failure_has_its_exception(package, tmp_path):
    with pytest.raises(package.FileError, match=r"absent\.onnx"):
        package.Session(tmp_path / "absent.onnx")
    with pytest.raises(package.ArgumentError, match="null character"):
        package.Session("model.onnx\0.txt")
    with pytest.raises(package.ModelError, match="web page"):
        package.Session(b"<html>")
    with pytest.raises(package.UnsupportedError, match="Levitate"):
        package.Session(serialized(op("Levitate", given(IMAGE))))
    with pytest.raises(package.ResourceError, match="CPU 1023"):
        package.ThreadPool(cpus=[1023])


def test_placement_is_what_the_installed_command_reports(package, conv_path):
    command = Path(sysconfig.get_path("scripts"), "ferrule")
    flags = ["--threads", "1", "--seconds", "0.01", "--json"]
    report = json.loads(subprocess.check_output([command, "profile", conv_path, *flags]))
    session = package.Session(conv_path, threads=1)
    placement = session.placement

    assert placement.keys() == report.keys() == package.Placement.__annotations__.keys()
    assert placement["placement"].keys() == package.Shares.__annotations__.keys()
    assert placement["layers"][0].keys() == package.Layer.__annotations__.keys()
    untimed = {"ms": 0, "gmacs_per_s": 0, "peak_share": 0}
    assert placement["layers"] == [row | untimed for row in report["layers"]]
    assert session.profile(IMAGE, runs=2)["layers"][0]["ms"] > 0


def test_threads_may_share_a_session_or_a_pool(package, conv_path):
    model = package.Model(conv_path)
    pool = package.ThreadPool(2, cpus=os.sched_getaffinity(0))
    sessions = [package.Session(model, pool=pool) for _ in range(2)]

    def run(i):
        return sessions[i % 2].run(IMAGE * i)[0]

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(run, range(100)))
    np.testing.assert_array_equal(results, [run(i) for i in range(100)])


def test_a_run_releases_the_gil(package, conv_path):
    session = package.Session(conv_path, threads=1)
    entered, seen = threading.Lock(), threading.Event()
    entered.acquire()
    other = threading.Thread(target=lambda: entered.acquire() and seen.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Only a release lets the other thread in.
    try:
        other.start()
        entered.release()
        assert any(session.run(IMAGE) and seen.is_set() for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_forked_workers_use_the_parents_session(package, conv_path):
    session = package.Session(conv_path, threads=2)
    [expected] = session.run(IMAGE)
    context = multiprocessing.get_context("fork")
    workers = [
        context.Process(
            target=lambda: np.testing.assert_array_equal(session.run(IMAGE)[0], expected),
            daemon=True,
        )
        for _ in range(2)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    assert [worker.exitcode for worker in workers] == [0, 0]


@pytest.mark.usefixtures("package")
def test_python_may_exit_while_a_daemon_thread_runs(conv_path):
    code = """
import sys, threading, time, ferrule, numpy as np
session = ferrule.Session(sys.argv[1])
def work(x):
    while True:
        session.run(x)
threading.Thread(target=work, args=[np.zeros(session.inputs[0].shape, "f")], daemon=True).start()
time.sleep(0.05)
"""
    result = python(code, conv_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture
def no_new_huge_pages():
    """Linux fills out half-used huge pages in the background, which would read as growth."""
    pr_set_thp_disable = 41

    def disable(value):
        arguments = map(ctypes.c_ulong, (value, 0, 0, 0))
        assert ctypes.CDLL(None).prctl(pr_set_thp_disable, *arguments) == 0

    disable(True)
    yield
    disable(False)


@pytest.mark.usefixtures("no_new_huge_pages")
def test_100_000_runs_do_not_grow_memory(negate):
    def resident_pages_after(runs):
        for _ in range(runs):
            negate.run(np.ones((2, 2), np.float32))
        return int(Path("/proc/self/statm").read_text().split()[1])

    warm = resident_pages_after(1000)
    assert resident_pages_after(100_000) - warm < 64


def test_the_stubs_are_installed_and_name_what_the_extension_has(package):
    folder = Path(package.__file__).parent
    assert (folder / "py.typed").exists()
    stub = (folder / "_native.pyi").read_text()
    for kind in package._native.Model, package._native.Session:
        for name in vars(kind):
            assert name.startswith("_") or f"def {name}(" in stub
