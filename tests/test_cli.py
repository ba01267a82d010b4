"""The commands on raw tensors: their reports, their errors and the files that they write."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from tests.cli_support import assert_fails, report, save_array, save_image, save_model, tensor
from tests.tflite_models import Graph, build, given, handle, op, options, serialize

COMMANDS = ["run", "bench", "profile", "info"]
X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def relu(tmp_path):
    nodes = [make_node("Relu", ["x"], ["y"])]
    return save_model(tmp_path / "relu.onnx", nodes, [tensor("x", [2, 3])], [tensor("y", [2, 3])])


@pytest.fixture
def x(tmp_path):
    return save_array(tmp_path / "x.npy", X)


@pytest.fixture
def pair(tmp_path):
    """Two inputs and two outputs, with awkward names."""
    nodes = [
        make_node("Sub", ["a=1", "b:0"], ["out/差"]),
        make_node("Add", ["a=1", "b:0"], ["sum"]),
    ]
    inputs = [tensor("a=1", [2, 3]), tensor("b:0", [2, 3])]
    outputs = [tensor("out/差", [2, 3]), tensor("sum", [2, 3])]
    return save_model(tmp_path / "pair.onnx", nodes, inputs, outputs)


@pytest.fixture
def conv(tmp_path):
    """Open in batch, height and width, with 8 * 27 multiply-accumulates a pixel."""
    nodes = [
        make_node("Conv", ["x", "w"], ["c"], name="stem", pads=[1, 1, 1, 1]),
        make_node("Relu", ["c"], ["y"], name="act\n\x1b[2J"),
    ]
    inputs, outputs = [tensor("x", ["n", 3, "h", "w"])], [tensor("y", ["n", 8, "h", "w"])]
    weights = np.ones((8, 3, 3, 3), np.float32)
    return save_model(tmp_path / "conv.onnx", nodes, inputs, outputs, w=weights)


def test_version(ferrule):
    assert re.fullmatch(r"ferrule \d+\.\d+\.\d+\n", ferrule("--version").stdout)


@pytest.mark.parametrize("command", [*COMMANDS, "eval"])
def test_help_has_examples_of_flags_that_exist(ferrule, command):
    assert command in ferrule("--help").stdout
    flags, examples = ferrule(command, "--help").stdout.split("Examples:")
    assert f"ferrule {command} " in examples
    assert set(re.findall(r"--\w+", examples)) <= set(re.findall(r"--\w+", flags))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "command"),
        ("walk m.onnx", "walk"),
        ("run", "MODEL"),
        ("eval m.onnx", "--data"),
        ("eval m.onnx --data d --max-detections 0", "--max-detections"),
        ("info m.onnx --fast", "--fast"),
        ("bench m.onnx --threads 0", "--threads"),
        ("bench m.onnx --threads 1.5", "--threads"),
        ("bench m.onnx --backend npu", "reference"),
        ("bench m.onnx --seconds nan", "--seconds"),
        ("bench m.onnx a.jpg b.jpg --preset yolov8", "b.jpg"),
        ("info m.onnx --shape x=1,3,8,8", "1x3x320x320"),
        ("info m.onnx --shape 1x0", "1x3x320x320"),
        ("info m.onnx --shape 1x", "1x3x320x320"),
        ("run m.onnx a.jpg --preset yolov8 --conf 25", "--conf"),
        ("run m.onnx --input x.npy --draw out.jpg", "IMAGE"),
        ("run m.onnx a.jpg b.jpg --preset yolov8 --output y.npz", "one image"),
    ],
)
def test_usage_errors(ferrule, line, cause):
    assert_fails(ferrule, line.split(), cause, code=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_unreadable_models_are_named(ferrule, relu, tmp_path, command):
    assert_fails(ferrule, [command, tmp_path / "gone.onnx"], "gone.onnx", "No such file")
    assert_fails(ferrule, [command, tmp_path], tmp_path, "folder")
    relu.write_bytes(relu.read_bytes()[:30])
    assert_fails(ferrule, [command, relu], relu)


def test_run_saves_outputs_by_name(ferrule, pair, x, tmp_path):
    ones = save_array(tmp_path / "lr=1.npy", np.ones_like(X))
    out = tmp_path / "out.npz"
    ferrule("run", "--input", f"b:0={ones}", pair, "--input", f"a=1={x}", "--output", out)
    with np.load(out) as saved:
        assert saved.files == ["out/差", "sum"]
        np.testing.assert_array_equal(saved["out/差"], X - 1, strict=True)
        np.testing.assert_array_equal(saved["sum"], X + 1, strict=True)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]
)
@pytest.mark.parametrize(
    ("byte_order", "order", "version"), [("<", "C", 1), (">", "F", 2), ("<", "F", 3)]
)
def test_arrays_pass_through_as_numpy_wrote_them(
    ferrule, tmp_path, dtype, byte_order, order, version
):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype)
    ports = [[tensor(name, array.shape, dtype)] for name in "xy"]
    model = save_model(tmp_path / "m.onnx", [make_node("Identity", ["x"], ["y"])], *ports)
    with (tmp_path / "x=.npy").open("wb") as file:
        np.lib.format.write_array(file, array.astype(byte_order + dtype, order), (version, 0))
    ferrule("run", model, "--input", file.name, "--output", tmp_path / "y.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], array, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_scalar_and_empty_arrays_pass_through(ferrule, tmp_path, shape, dtype):
    ports = [[tensor(name, shape)] for name in "xy"]
    model = save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], *ports)
    run = ["run", model, "--input", save_array(tmp_path / "x.npy", np.full(shape, 2, dtype))]
    (output,) = report(ferrule, *run, "--output", tmp_path / "y.npz")["outputs"]
    assert output["shape"] == [*shape]
    expected = np.full(shape, -2, np.float32)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], expected, strict=True)


def test_a_model_may_have_no_inputs(ferrule, x, tmp_path):
    nodes = [make_node("Neg", ["c"], ["y"])]
    model = save_model(tmp_path / "m.onnx", nodes, [], [tensor("y", [2, 3])], c=X)
    ferrule("run", model, "--output", tmp_path / "y.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], -X, strict=True)
    for command in "bench", "profile":
        assert report(ferrule, command, model, "--seconds", 0)["runs"] == 1
    assert_fails(ferrule, ["run", model, "--input", x], "no inputs")


def test_run_summarizes_outputs(ferrule, relu, x):
    text = ferrule("run", relu, "--input", x).stdout
    assert text == "y  float32  2x3  min 0, max 2, mean 0.5\n"
    np.save(x, np.where(X == 2, np.inf, X))
    (output,) = report(ferrule, "run", relu, "--input", x)["outputs"]
    assert (output["shape"], output["max"], output["non_finite"]) == ([2, 3], 1, 1)


def test_an_array_binds_open_dimensions(ferrule, conv, x):
    np.save(x, np.ones((2, 3, 5, 7), np.float32))
    (output,) = report(ferrule, "run", conv, "--input", x)["outputs"]
    assert (output["shape"], output["max"]) == ([2, 8, 5, 7], 27)
    assert_fails(ferrule, ["run", conv, "--input", x, "--shape", "1x3x5x7"], x, "2x3x5x7")


def test_wrong_inputs_are_named(ferrule, relu, pair, x):
    assert_fails(ferrule, ["run", relu], relu, "'x'", "--input")
    assert_fails(ferrule, ["run", relu, "--input", f"z={x}"], relu, "z=", "'x'")
    assert_fails(ferrule, ["run", relu, "--input", x, "--input", f"x={x}"], "twice")
    assert_fails(ferrule, ["run", pair, "--input", x], "'a=1', 'b:0'")
    assert_fails(ferrule, ["run", pair, "--input", f"a=1={x}"], "'b:0'")
    assert_fails(ferrule, ["run", relu, "--input", relu], "not a .npy file")
    assert_fails(ferrule, ["run", relu, "--input", save_array(x, X.T)], "'x'", "3x2", "2x3")
    assert_fails(ferrule, ["run", relu, "--input", save_array(x, X.astype("f8"))], x, "float64")


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_inputs_are_never_overwritten(ferrule, relu, x, tmp_path, link):
    for source in relu, x:
        before = source.read_bytes()
        out = source.with_suffix(".npz") if link else tmp_path / ".." / tmp_path.name / source.name
        if link:
            link(out, source)
        assert_fails(ferrule, ["run", relu, "--input", x, "--output", out], "overwrite", source)
        assert source.read_bytes() == before


def test_raw_outputs_never_replace_a_picture(ferrule, relu, x, tmp_path):
    photo = tmp_path / "photo.JPG"
    photo.write_bytes(b"precious")
    result = ferrule("run", relu, "--input", x, "--output", photo, check=False)
    assert (result.returncode, photo.read_bytes()) == (2, b"precious")
    assert "--draw" in result.stderr


def test_outputs_replace_earlier_outputs_alone(ferrule, relu, x, tmp_path):
    out = tmp_path / "calibration.npz"
    np.savez(out, precious=X)
    run = ["run", relu, "--input", x, "--output", out]
    assert_fails(ferrule, run, out, "--overwrite")
    assert np.load(out).files == ["precious"]
    ferrule(*run, "--overwrite")
    np.save(x, -X)
    ferrule(*run)
    np.testing.assert_array_equal(np.load(out)["y"], np.maximum(-X, 0))


def test_unwritable_outputs_are_named(ferrule, relu, x, tmp_path):
    run = ["run", relu, "--input", x]
    assert_fails(ferrule, [*run, "--output", tmp_path / "gone/y.npz"], "gone/y.npz", "No such file")
    assert_fails(ferrule, [*run, "--output", tmp_path], "not a regular file")
    with x.open("rb") as read_only:
        assert_fails(ferrule, run, "cannot write the results", stdout=read_only)


def test_bench(ferrule, conv):
    bench = ["bench", conv, "--shape", "x=1x3x256x256", "--seconds", 0.05, "--threads", 2]
    result = report(ferrule, *bench)
    latency = result["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p90"] <= latency["p99"]
    assert min(result["load_ms"], result["first_run_ms"], result["runs"]) > 0
    assert result["peak_memory_mb"] >= 2, "the output alone has 2 MiB"
    assert (result["verdict"], result["backend"], result["threads"]) == ("cpu", "cpu", 2)
    assert result["placement"] == {
        "layers": {"total": 2, "cpu": 2, "gpu": 0, "npu": 0},
        "mac_share": {"cpu": 1, "gpu": 0, "npu": 0},
        "time_share": {"cpu": 1, "gpu": 0, "npu": 0},
        "partitions": 1,
        "boundary_bytes": 0,
    }
    assert re.search(r"verdict +cpu\n(.*\n)*latency +median \d", ferrule(*bench).stdout)


def test_open_dimensions_need_a_shape(ferrule, conv):
    assert_fails(ferrule, ["bench", conv], conv, "'x'", "--shape")
    assert_fails(ferrule, ["bench", conv, "--shape", "1x4x8x8"], conv, "1x4x8x8")
    assert_fails(ferrule, ["bench", conv, "--shape", "1x3x99999x99999"], conv, "limit")


def test_profile_has_a_row_for_each_layer(ferrule, conv):
    result = report(ferrule, "profile", conv, "--shape", "1x3x10x10", "--seconds", 0)
    stem, act = result["layers"]
    expected = {"index": 0, "name": "stem", "op": "Conv", "state": "ran", "macs": 21600}
    assert stem.items() >= expected.items()
    assert (stem["backend"], stem["device"], stem["evidence"]) == ("cpu", "cpu", "measured")
    assert stem["gmacs_per_s"] == pytest.approx(21600 / stem["ms"] / 1e6)
    peak = result["peak_gmacs_per_s"]
    assert peak["int8"] > 0
    assert stem["peak_share"] == pytest.approx(stem["gmacs_per_s"] / peak["float"])
    assert result["peak_share"] == pytest.approx(stem["peak_share"])
    assert (act["state"], act["fused_into"], act["kernel"]) == ("fused", 0, stem["kernel"])
    assert stem["ms"] + act["ms"] == pytest.approx(result["total_ms"])
    assert result["reference_time_share"] == 0


def test_names_cannot_command_the_terminal(ferrule, conv):
    conv.write_bytes(conv.read_bytes().replace(b"stem", b"st\xffm"))
    profile = ["profile", conv, "--shape", "1x3x4x4", "--seconds", 0]
    assert "act\\x0a\\x1b[2J\n" in ferrule(*profile).stdout
    names = [layer["name"] for layer in report(ferrule, *profile)["layers"]]
    assert names == ["st\ufffdm", "act\n\x1b[2J"]


def test_slow_kernels_are_pointed_out(ferrule, tmp_path):
    ports = [[tensor(name, [2, 3], np.float64)] for name in "xy"]
    model = save_model(tmp_path / "m.onnx", [make_node("Mul", ["x", "x"], ["y"])], *ports)
    x = save_array(tmp_path / "x.npy", X.astype(np.float64))
    for command in ["run", model, "--input", x], ["bench", model, "--seconds", 0]:
        assert "slow reference kernels run 1 of the 1 layers" in ferrule(*command).stderr
        assert ferrule(*command, "--backend", "reference").stderr == ""
    result = report(ferrule, "profile", model, "--seconds", 0)
    assert result["layers"][0]["backend"] == "reference"
    assert result["reference_time_share"] > 0
    assert result["layers"][0]["reason"]
    assert result["layers"][0]["reason"] in ferrule("profile", model, "--seconds", 0).stdout


def test_info(ferrule, conv):
    result = report(ferrule, "info", conv, "--shape", "1x3x10x10")
    assert (result["format"], result["runnable"], result["macs"]) == ("onnx", True, 21600)
    assert result["operators"] == {"Conv": 1, "Relu": 1}
    assert result["outputs"] == [
        {"name": "y", "dtype": "float32", "shape": [1, 8, 10, 10], "quantization": None}
    ]


def test_info_describes_models_that_cannot_run(ferrule, conv, tmp_path):
    text = ferrule("info", conv).stdout
    assert "x  float32  ?x3x?x?" in text
    assert re.search("cannot run .*--shape", text)

    nodes = [make_node("Levitate", ["x"], ["y"], name="magic")]
    model = save_model(tmp_path / "m.onnx", nodes, [tensor("x", [1])], [tensor("y", [1])])
    result = report(ferrule, "info", model)
    assert (result["runnable"], result["operators"]) == (False, {"Levitate": 1})
    assert "Levitate" in result["problem"]
    assert result["outputs"] == [{"name": "y"}]
    assert_fails(ferrule, ["bench", model], model, "Levitate")


def test_shapes_may_depend_on_the_data(ferrule, x, tmp_path):
    ports = [tensor("x", [2, 3])], [tensor("y", [2, "n"], np.int64)]
    model = save_model(tmp_path / "m.onnx", [make_node("NonZero", ["x"], ["y"])], *ports)
    result = report(ferrule, "info", model)
    assert (result["runnable"], result["outputs"], result["macs"]) == (True, [{"name": "y"}], None)
    assert re.search(r"depend on the data(.*\n)*Outputs\n  y\n", ferrule("info", model).stdout)
    assert report(ferrule, "run", model, "--input", x)["outputs"][0]["shape"] == [2, 5]
    for command in "bench", "profile":
        assert report(ferrule, command, model, "--seconds", 0)["placement"]["layers"]["total"] == 1


def test_signatures(ferrule, x, tmp_path):
    graphs = [Graph([op(kind, given(X))], signature=kind.lower()) for kind in ("NEG", "ABS")]
    model = tmp_path / "m.tflite"
    model.write_bytes(serialize(build(*graphs)[0]))
    assert report(ferrule, "info", model)["signatures"] == ["neg", "abs"]
    out = tmp_path / "y.npz"
    ferrule("run", model, "--signature", "abs", "--input", f"in0={x}", "--output", out)
    np.testing.assert_array_equal(np.load(out)["out0"], abs(X))
    (layer,) = report(ferrule, "profile", model, "--signature", "abs", "--seconds", 0)["layers"]
    assert layer["op"] == "ABS"
    assert_fails(ferrule, ["info", model, "--signature", "sin"], model, "sin", "abs")


def test_state_is_reset_between_images(ferrule, tmp_path):
    pixel = np.zeros((1, 1, 1, 3), np.float32)
    total = op("ADD", given(pixel), op("READ_VARIABLE", handle("sum"), like=pixel))
    clear = Graph([], effects=[op("ASSIGN_VARIABLE", handle("sum"), pixel, outputs=0)])
    start = op("CALL_ONCE", options=options("CallOnce", initSubgraphIndex=clear), outputs=0)
    keep = op("ASSIGN_VARIABLE", handle("sum"), total, outputs=0)
    model = tmp_path / "m.tflite"
    model.write_bytes(serialize(build(Graph([total], effects=(start, keep)))[0]))
    assert report(ferrule, "info", model)["stateful"]
    red = save_image(tmp_path / "red.png", "red")
    first, second = report(ferrule, "run", model, red, red, "--preset", "imagenet")["results"]
    assert first == second


def test_external_weights_are_never_overwritten(ferrule, x, tmp_path):
    ports = [tensor("x", [2, 3])], [tensor("y", [2, 3])]
    model = save_model(tmp_path / "m.onnx", [make_node("Add", ["x", "w"], ["y"])], *ports, w=X)
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="w", size_threshold=0)
    run = ["run", model, "--input", x, "--output", tmp_path / "w", "--overwrite"]
    assert_fails(ferrule, run, "overwrite the input")


def test_info_gives_quantization(ferrule, zoo):
    model = zoo / "models/yolov8n_640_int8.tflite"
    assert "int8  1x640x640x3  scale 0.00392157, zero point -128" in ferrule("info", model).stdout
    (output,) = report(ferrule, "info", model)["outputs"]
    assert output["quantization"]["scales"] == pytest.approx([0.00390632], rel=1e-5)
    assert output["quantization"]["zero_points"] == [-128]
