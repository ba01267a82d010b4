"""Real models on real inputs, against the runtimes that they were made for."""

from copy import copy
from typing import ClassVar

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from cli_support import report, save_array
from onnx import numpy_helper
from tflite_models import litert, serialize
from tflite_support import REFERENCE, XNNPACK

from bench.converters import widened
from bench.ferrule import Ferrule
from bench.peers import ExactOnnxRuntime, OnnxRuntime
from bench.zoo import DYNAMIC_RANGE, FLOAT, FLOAT16, MODELS, QUANTIZED, SSD, STATEFUL, SUPPRESSION

pytestmark = pytest.mark.peers

# How much further from a runtime's reference kernels we may be than its own optimized kernels are.
MARGIN = 1.1
# Between them: both formats, float and each kind of 8-bit quantization, dense and depthwise.
STANDARD_MODELS = (
    "yolov8n_640_int8.tflite",
    "yolov5n_640_int8.tflite",
    "yolov5n_640_fp16.onnx",
    "yolox_nano_416_fp32.onnx",
    "mobilenet_v2_224_int8.tflite",
    "mobilenet_v2_224_qdq_int8.onnx",
)


class IntegerOnnxRuntime(OnnxRuntime):
    """On x86 it otherwise leaves many layers of an int8 model in float, as in its reference run."""

    settings: ClassVar = {"session.qdqisint8allowed": "1"}


def joined(runs):
    """The outputs of several runs, one after another along the first axis."""
    runs = list(runs)
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}


def ours(path, feeds, threads=1):
    return joined(Ferrule(path, inputs, threads).outputs() for inputs in feeds)


def theirs(path, feeds, reference=False):
    if path.suffix == ".onnx":
        # It fails to load the QDQ model with both settings.
        peer = IntegerOnnxRuntime if "_qdq_" in path.name else ExactOnnxRuntime
        return joined(peer(path, inputs, 1, reference).outputs() for inputs in feeds)
    return joined(map(litert(path.read_bytes(), REFERENCE if reference else XNNPACK), feeds))


def layouts(outputs):
    return [(name, array.dtype, array.shape) for name, array in outputs.items()]


def read_tflite(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)


def write_tflite(model, path):
    path.write_bytes(serialize(model))
    return path


def test_the_table_has_every_model(zoo):
    assert sorted(MODELS) == sorted(path.name for path in (zoo / "models").iterdir())


def float_error(actual, exact, channels=-1):
    """The worst error of any output, as a multiple of what its channel is allowed."""

    def error(got, wanted):
        assert got.shape == wanted.shape
        got, wanted = (np.moveaxis(x, channels, -1) for x in (got, wanted))
        largest = np.abs(wanted).reshape(-1, wanted.shape[-1]).max(axis=0)
        allowed = 1e-4 * largest + np.spacing(np.abs(wanted).astype(got.dtype))
        return (np.abs(got - wanted) / allowed).max()

    return np.max([error(actual[name], exact[name]) for name in exact])


@pytest.mark.parametrize("case", FLOAT, ids=str)
def test_float_is_within_the_tolerance_of_each_channel(zoo, case):
    path, feeds = case.path(zoo), case.feeds(zoo)
    actual, expected = ours(path, feeds), theirs(path, feeds, reference=path.suffix == ".onnx")
    assert layouts(actual) == layouts(expected)
    assert float_error(actual, expected, case.channels) <= 1


def test_suppression_keeps_the_same_boxes(zoo):
    for inputs in SUPPRESSION.feeds(zoo):
        actual, expected = (run(SUPPRESSION.path(zoo), [inputs]) for run in (ours, theirs))
        assert expected["selected"].size > 0
        np.testing.assert_array_equal(actual["selected"], expected["selected"], strict=True)


def test_float16_matches_onnx_runtime_computing_in_float32(zoo, tmp_path):
    """On the file as it is, ONNX Runtime rounds some intermediates to float16, and we do not."""
    path, feeds = FLOAT16.path(zoo), FLOAT16.feeds(zoo)
    wide_feeds = [{name: x.astype(np.float32) for name, x in inputs.items()} for inputs in feeds]
    exact = theirs(widened(path, tmp_path / "wide.onnx"), wide_feeds)
    actual, peer = ours(path, feeds), theirs(path, feeds)
    assert layouts(actual) == layouts(peer)
    assert float_error(actual, exact) <= min(1, float_error(peer, exact))


def dequantized(source, target):
    """Saves a dynamic-range model with float32 weights."""
    model = read_tflite(source)
    for tensor in model.subgraphs[0].tensors:
        if tensor.type == schema.TensorType.INT8:
            weights = model.buffers[tensor.buffer].data.view(np.int8).reshape(tensor.shape)
            later_axes = weights.ndim - 1 - tensor.quantization.quantizedDimension
            weights = weights * tensor.quantization.scale.reshape(-1, *[1] * later_axes)
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
            tensor.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(weights.ravel().view(np.uint8)))
    return write_tflite(model, target)


@pytest.mark.parametrize("case", DYNAMIC_RANGE, ids=str)
def test_dynamic_range_matches_litert_with_the_weights_dequantized(zoo, tmp_path, case):
    """On the file as it is, LiteRT rounds activations to 8 bits, and we do not. The oracle is its
    reference kernels: on YOLOX, XNNPACK's own rounding takes 0.96 of the allowance."""
    path, feeds = case.path(zoo), case.feeds(zoo)
    actual = ours(path, feeds)
    exact = theirs(dequantized(path, tmp_path / "real.tflite"), feeds, reference=True)
    assert layouts(actual) == layouts(exact)
    assert float_error(actual, exact) <= 1


def distance(actual, exact):
    """Euclidean, or between maps of classes, the count of pixels that differ."""
    if exact.dtype == np.int64:
        return np.count_nonzero(actual != exact)
    return np.linalg.norm(actual - exact.astype(np.float64))


def assert_as_near(actual, peer, exact, parts=()):
    assert layouts(actual) == layouts(exact)
    for name in exact:
        for part in np.s_[:], *parts:
            near, far = (distance(x[name][part], exact[name][part]) for x in (actual, peer))
            assert near <= MARGIN * far, (name, part)


def spelled_out(source, target):
    """Saves a model with QLinearConv and Sigmoid as the float operators that define them.

    ONNX Runtime has only optimized kernels for these, so this stands in for its reference kernels.
    """
    model = onnx.load(source)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def constant(value):
        name = f"constant/{len(model.graph.initializer)}"
        model.graph.initializer.append(numpy_helper.from_array(np.float32(value), name))
        return name

    def steps(node):
        """Each is an operator, its inputs after the result before it, and its attributes."""
        if node.op_type == "Sigmoid":
            return [
                ("Neg", [], []),
                ("Exp", [], []),
                ("Add", [constant(1)], []),
                ("Reciprocal", [], []),
            ]
        x_scale, weights, scale, zero_point, bias = (
            constants[node.input[i]] for i in (1, 3, 4, 5, 8)
        )
        weights = ((weights.T.astype(float) - zero_point) * scale).T
        return [
            ("DequantizeLinear", node.input[1:3], []),
            ("Conv", [constant(weights), constant(bias * scale * x_scale)], node.attribute),
            ("QuantizeLinear", node.input[6:8], []),
        ]

    nodes = []
    for node in model.graph.node:
        if node.op_type not in ("QLinearConv", "Sigmoid"):
            nodes.append(node)
            continue
        value = node.input[0]
        for kind, more, attributes in steps(node):
            inputs, value = [value, *more], f"{node.output[0]}/{kind}"
            nodes.append(
                onnx.NodeProto(op_type=kind, input=inputs, output=[value], attribute=attributes)
            )
        nodes[-1].output[0] = node.output[0]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    onnx.save(model, target)
    return target


# Boxes and scores are also judged apart, so that neither hides the other.
ROWS = [np.s_[:, :4], np.s_[:, 4:]]
PARTS = {
    "yolo11n_256_int8.tflite": ROWS,
    "yolov5n_640_int8.tflite": [np.s_[..., :4], np.s_[..., 4:]],
    "yolov8n_192_int8.tflite": ROWS,
    "yolov8n_640_dynquant_uint8.onnx": ROWS,
    "yolov8n_640_int8.tflite": ROWS,
}


@pytest.mark.parametrize("case", QUANTIZED, ids=str)
def test_quantized_is_as_near_the_reference_kernels_as_the_optimized_ones_are(zoo, tmp_path, case):
    path, feeds = case.path(zoo), case.feeds(zoo)
    plain = spelled_out(path, tmp_path / "plain.onnx") if path.suffix == ".onnx" else path
    exact = theirs(plain, feeds, reference=True)
    assert_as_near(ours(path, feeds), theirs(path, feeds), exact, PARTS.get(case.name, ()))


def test_ssd_matches_litert_stage_by_stage(zoo, tmp_path):
    """One step in a score reorders the detections, so they are judged on our own heads."""
    model, feeds = read_tflite(SSD.path(zoo)), SSD.feeds(zoo)
    graph = model.subgraphs[0]
    *network, decoder = graph.operators
    graph.operators, graph.outputs = network, decoder.inputs[:2]
    path = write_tflite(model, tmp_path / "heads.tflite")
    heads = ours(path, feeds)
    assert_as_near(heads, theirs(path, feeds), theirs(path, feeds, reference=True))

    graph.operators, graph.inputs, graph.outputs = [decoder], decoder.inputs[:2], decoder.outputs
    each = [{name: x[[i]] for name, x in heads.items()} for i in range(len(feeds))]
    expected = joined(map(litert(model), each))
    detections = ours(SSD.path(zoo), feeds)
    assert layouts(detections) == layouts(expected)
    for name, wanted in expected.items():
        np.testing.assert_allclose(detections[name], wanted, rtol=0, atol=1e-6)


# LiteRT has no other kernels for this model than its reference ones, so no distance between the
# two can be the measure. These two tests stand in for it.
def test_stateful_model_is_nearer_litert_than_one_step_of_input_noise_takes_it(zoo, package):
    path, frames = STATEFUL.path(zoo), STATEFUL.feeds(zoo)
    random = np.random.default_rng(0)
    noisy = [
        {
            name: x.clip(-32767, 32766) + random.integers(-1, 2, x.shape, x.dtype)
            for name, x in frame.items()
        }
        for frame in frames
    ]
    session = package.Session(path)
    names = [port.name for port in session.outputs]
    actual = joined(dict(zip(names, session.run(frame), strict=True)) for frame in frames)
    assert_as_near(
        actual, theirs(path, noisy, reference=True), theirs(path, frames, reference=True)
    )


def test_each_int16_layer_is_within_a_step_of_litert(zoo, package):
    """Each gets LiteRT's own inputs. Its TANH interpolates a table, and may be two steps off."""
    peer = Interpreter(
        str(STATEFUL.path(zoo)),
        experimental_op_resolver_type=REFERENCE,
        experimental_preserve_all_tensors=True,
    )
    peer.allocate_tensors()
    for frame in STATEFUL.feeds(zoo):
        for port in peer.get_input_details():
            peer.set_tensor(port["index"], frame[port["name"]])
        peer.invoke()

    model = read_tflite(STATEFUL.path(zoo))
    graph, inputs, steps = model.subgraphs[0], [], {}

    def cut_off(index):
        if index < 0 or model.buffers[graph.tensors[index].buffer].data is not None:
            return index
        graph.inputs.append(len(graph.tensors))
        graph.tensors.append(copy(graph.tensors[index]))
        graph.tensors[-1].name = f"input{len(inputs)}"
        inputs.append(peer.get_tensor(index))
        return graph.inputs[-1]

    def kind(op):
        return model.operatorCodes[op.opcodeIndex].builtinCode

    builtin = schema.BuiltinOperator
    stateful = builtin.CALL_ONCE, builtin.VAR_HANDLE, builtin.READ_VARIABLE, builtin.ASSIGN_VARIABLE
    graph.operators = [op for op in graph.operators if kind(op) not in stateful]
    graph.inputs, model.signatureDefs = [], None
    for op in graph.operators:
        op.inputs = [*map(cut_off, op.inputs)]
        steps |= dict.fromkeys(op.outputs, 2 if kind(op) == builtin.TANH else 1)
    graph.outputs = list(steps)
    for index, actual in zip(steps, package.Session(serialize(model)).run(*inputs), strict=True):
        assert abs(actual.astype(int) - peer.get_tensor(index)).max() <= steps[index], index


def count_operators(path):
    if path.suffix == ".onnx":
        return len(onnx.load(path).graph.node)
    model = schema.Model.GetRootAs(path.read_bytes())
    return sum(model.Subgraphs(i).OperatorsLength() for i in range(model.SubgraphsLength()))


@pytest.mark.parametrize("case", MODELS.values(), ids=str)
def test_profile_has_each_layer_once_and_none_on_a_reference_kernel(ferrule, zoo, tmp_path, case):
    flags = []
    for index, (name, array) in enumerate(case.feeds(zoo, 1)[0].items()):
        flags += ["--input", f"{name}={save_array(tmp_path / f'{index}.npy', array)}"]
    layers = report(ferrule, "profile", case.path(zoo), *flags, "--seconds", 0.01)["layers"]
    assert [layer["index"] for layer in layers] == list(range(count_operators(case.path(zoo))))
    assert [layer for layer in layers if layer["backend"] == "reference"] == []


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_outputs_do_not_depend_on_the_thread_count(zoo, name, monkeypatch):
    monkeypatch.setenv("FERRULE_OVERSUBSCRIBE", "1")
    path, feeds = MODELS[name].path(zoo), MODELS[name].feeds(zoo, 1)
    runs = [ours(path, feeds, threads) for threads in (1, 2, 3)]
    assert len({b"".join(x.tobytes() for x in run.values()) for run in runs}) == 1
