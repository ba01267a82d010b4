"""Both plugins as users get them: in the Python package, on real models and beside others."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import hosts
import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
import tflite_models
from ai_edge_litert.interpreter import Interpreter
from conftest import missing
from test_zoo import float_error, joined, theirs
from tflite_support import XNNPACK

from bench.zoo import DYNAMIC_RANGE, FLOAT, FLOAT16, MODELS, QUANTIZED, SSD, STATEFUL, SUPPRESSION

pytestmark = pytest.mark.installed

TESTS = Path(__file__).parent
OLD_TFLITE = TESTS.parent / "build/old-tflite"
CASES = [*FLOAT, FLOAT16, *DYNAMIC_RANGE, *QUANTIZED, SUPPRESSION, SSD, STATEFUL]
TFLITE = [case for case in CASES if case.name.endswith(".tflite")]
ONNX = [case for case in CASES if case.name.endswith(".onnx")]
X = np.float32([1, -2])


@pytest.fixture
def onnx_file(tmp_path):
    model, inputs = onnx_models.build(onnx_models.op("Neg", onnx_models.given(X)))
    onnx_models.run_onnx_runtime(model, inputs)
    onnx.save(model, path := tmp_path / "model.onnx")
    return path


@pytest.fixture
def tflite_file(tmp_path):
    model, _ = tflite_models.build(tflite_models.op("NEG", tflite_models.given(X)))
    (path := tmp_path / "model.tflite").write_bytes(tflite_models.serialize(model))
    return path


def test_the_delegate_helper(package, tflite_file, report):
    delegate = package.tflite.delegate(report=report, cpus=[*os.sched_getaffinity(0)][:1])
    run = tflite_models.litert(tflite_file.read_bytes(), delegates=[delegate])
    np.testing.assert_array_equal(run({"input0": X})["neg1"], -X)
    assert hosts.read(report)["placement"]["partitions"] == 1
    with pytest.raises(package.ArgumentError, match="no option 'thread'"):
        package.tflite.delegate(thread=1)


def test_the_provider_helper(package, onnx_file, report):
    shared = onnxruntime.SessionOptions()
    shared.intra_op_num_threads = 1
    for settings in None, shared, shared:
        session = package.ort.session(onnx_file, settings, report=report, cache_dir=None)
        assert session.get_providers() == [package.ort.PROVIDER, "CPUExecutionProvider"]
        np.testing.assert_array_equal(session.run(None, {"input0": X})[0], -X)
    assert hosts.read(report)["threads"] == 1
    with pytest.raises(Exception, match="no option 'thread'"):
        package.ort.session(onnx_file, thread=1)


def test_a_report_has_the_keys_of_a_profile(package, tflite_file, report):
    Interpreter(str(tflite_file), experimental_delegates=[package.tflite.delegate(report=report)])
    ours, profile = hosts.read(report), package.Session(tflite_file).profile(X, runs=1)
    assert ours.keys() == {"version", "host", "host_layers", *profile}
    assert ours["layers"][0].keys() == profile["layers"][0].keys()


@pytest.mark.parametrize(
    "neighbour",
    ["openvino", *(pytest.param(x, marks=pytest.mark.slow) for x in ("tensorflow", "torch"))],
)
@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_both_load_in_one_process_beside(neighbour, first, onnx_file, tflite_file, package):
    if importlib.util.find_spec(neighbour) is None:
        pytest.skip(f"{neighbour} is not installed")
    script = f"""
import bench, numpy
if {first}: import {neighbour}
import ferrule
from ai_edge_litert.interpreter import Interpreter
x = numpy.float32([1, -2])
session = ferrule.ort.session({str(onnx_file)!r})
interpreter = Interpreter({str(tflite_file)!r}, experimental_delegates=[ferrule.tflite.delegate()])
import {neighbour}
interpreter.allocate_tensors()
interpreter.set_tensor(0, x)
interpreter.invoke()
print(session.run(None, dict(input0=x))[0], interpreter.get_tensor(1))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=TESTS.parent, text=True)
    assert printed == "[-1.  2.] [-1.  2.]\n"


# test_zoo.py holds a file's outputs to each host's own, so the same bits are within the contract.


def from_the_file(package, path, feeds):
    session = package.Session(path)
    return joined(dict(zip(session.model.output_names, session.run(x), strict=True)) for x in feeds)


def assert_identical(actual, expected):
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        np.testing.assert_array_equal(actual[name], wanted, strict=True)


def assert_taken_whole(case, report):
    assert hosts.reasons(report) == ({hosts.STATE} if case is STATEFUL else set())
    assert hosts.read(report)["placement"]["partitions"] == 1


def feeds_of(case, zoo):
    return case.feeds(zoo, 3 if case is STATEFUL else 1)


@pytest.mark.parametrize("case", TFLITE, ids=str)
def test_litert_gives_the_bits_of_the_file(package, zoo, case, report):
    path, feeds = case.path(zoo), feeds_of(case, zoo)
    run = tflite_models.litert(path.read_bytes(), XNNPACK, [package.tflite.delegate(report=report)])
    assert_identical(joined(map(run, feeds)), from_the_file(package, path, feeds))
    assert_taken_whole(case, report)


def run_in_tflite_runtime(package, jobs):
    """Each job is a folder, the bytes of a model, and its feeds."""
    if not (OLD_TFLITE / "tflite_runtime").exists():
        missing("tflite-runtime is not installed: run `make test`")
    command = [sys.executable, "-S", TESTS / "old_tflite.py", package.tflite.LIBRARY]
    for folder, model, feeds in jobs:
        folder.mkdir(exist_ok=True)
        (folder / "model.tflite").write_bytes(model)
        for index, feed in enumerate(feeds):
            np.savez(folder / f"{index}.npz", **feed)
        command.append(folder)
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(OLD_TFLITE)}, check=True)


def test_tflite_runtime_applies_the_delegate_anew_after_a_resize(package, tmp_path):
    """The tensors after the host's layers then still have their earlier shapes."""
    op, x = tflite_models.op, tflite_models.given(np.ones((2, 3), np.float32))
    detour = op("CAST", op("CAST", x, like=np.float64(0)), like=np.float32(0))
    model = tflite_models.serialize(tflite_models.build(op("ADD", x, detour))[0])
    feeds = [{"input0": np.ones((n, 3), np.float32)} for n in (2, 5, 4)]
    run_in_tflite_runtime(package, [(tmp_path, model, feeds)])
    with np.load(tmp_path / "outputs.npz") as outputs:
        assert_identical(outputs, {"add3": np.full((11, 3), 2, np.float32)})
    assert hosts.reasons(tmp_path / "report.json") == {hosts.FLOAT64}


def test_tflite_runtime_gives_the_bits_of_the_file(package, zoo, tmp_path):
    cases = {tmp_path / str(case): case for case in TFLITE}
    jobs = ((at, x.path(zoo).read_bytes(), feeds_of(x, zoo)) for at, x in cases.items())
    run_in_tflite_runtime(package, jobs)
    for folder, case in cases.items():
        expected = from_the_file(package, case.path(zoo), feeds_of(case, zoo))
        with np.load(folder / "outputs.npz") as outputs:
            assert_identical(outputs, expected)
        assert_taken_whole(case, folder / "report.json")


@pytest.mark.parametrize("case", ONNX, ids=str)
def test_onnx_runtime_gives_the_bits_of_the_file(package, zoo, case, report):
    path, feeds = case.path(zoo), feeds_of(case, zoo)
    session = package.ort.session(path, report=report)
    assert_identical(hosts.outputs(session, *feeds), from_the_file(package, path, feeds))
    assert_taken_whole(case, report)
    layers = package.Session(path)
    layers.run(*feeds)
    assert [(x["name"], x["op"], x["macs"]) for x in hosts.read(report)["layers"]] == [
        (x["name"], x["op"], x["macs"]) for x in layers.placement["layers"]
    ]


@pytest.mark.parametrize("case", [x for x in ONNX if x in MODELS.values()], ids=str)
def test_onnx_runtime_may_rewrite_the_graph_first(package, zoo, case, report):
    """It folds constants in its own way, which may change the last bits of a float."""
    path, feeds = case.path(zoo), feeds_of(case, zoo)
    session = package.ort.session(path, onnxruntime.SessionOptions(), report=report)
    actual = hosts.outputs(session, *feeds)
    if case in FLOAT:
        assert float_error(actual, theirs(path, feeds, reference=True), case.channels) <= 1
    else:
        assert_identical(actual, from_the_file(package, path, feeds))
    assert_taken_whole(case, report)
