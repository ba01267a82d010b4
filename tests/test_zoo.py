"""Real models on real photos, against the runtimes that they were made for."""

import json
from typing import ClassVar

import numpy as np
import onnx
import pytest
from ai_edge_litert.schema_py_generated import Model as TfliteModel
from onnx import numpy_helper

from bench.ferrule import Ferrule
from bench.models import STANDARD_MODELS, Model
from bench.peers import LiteRt, OnnxRuntime

pytestmark = pytest.mark.peers

# How much further from a runtime's reference kernels we may be than its own optimized kernels are.
MARGIN = 1.1
# The one known excess. LiteRT's reference rounds twice in MUL and QUANTIZE, which biases these
# boxes' sizes, and XNNPACK happens to share part of it. Exact arithmetic is 1.12 times as far.
YOLOV5N_BOX_MARGIN = 1.15


class IntegerOnnxRuntime(OnnxRuntime):
    """On x86 it otherwise leaves many layers of an int8 model in float, as in its reference run."""

    settings: ClassVar = {"session.qdqisint8allowed": "1"}


def open_model(zoo, name):
    return Model(zoo / "models" / name)


def photos(zoo, count, dataset="coco_val128"):
    """Spread evenly over the data set."""
    paths = sorted((zoo / "data" / dataset / "images").iterdir())
    return paths[:: len(paths) // count][:count]


def only(outputs):
    (output,) = outputs.values()
    return output


def float_error(actual, exact):
    """The worst error as a multiple of what is allowed, with channels on the last axis."""
    assert actual.shape == exact.shape
    largest = np.abs(exact).max(axis=(0, 1))
    allowed = 1e-4 * largest + np.spacing(np.abs(exact).astype(actual.dtype))
    return (np.abs(actual - exact) / allowed).max()


def widen(source, target):
    """Saves a float16 model as float32."""
    model = onnx.load(source)
    graph = model.graph
    for tensor in *graph.initializer, *(x.t for node in graph.node for x in node.attribute):
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for value in *graph.input, *graph.output:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    graph.ClearField("value_info")
    onnx.save(model, target)
    return Model(target)


def test_float32_matches_onnx_runtime(zoo):
    model = open_model(zoo, "yolox_nano_416_fp32.onnx")
    for photo in photos(zoo, 3):
        inputs = model.feed(photo)
        ours, theirs = (only(r(model.path, inputs, 2).outputs()) for r in (Ferrule, OnnxRuntime))
        assert ours.dtype == theirs.dtype
        assert float_error(ours, theirs) <= 1, photo.name


def test_float16_matches_onnx_runtime_computing_in_float32(zoo, tmp_path):
    """On the file as it is, ONNX Runtime rounds some intermediates to float16, and we do not."""
    model = open_model(zoo, "yolov5n_640_fp16.onnx")
    wide = widen(model.path, tmp_path / "wide.onnx")
    for photo in photos(zoo, 3):
        inputs = model.feed(photo)
        wide_inputs = {name: array.astype(np.float32) for name, array in inputs.items()}
        exact = only(OnnxRuntime(wide.path, wide_inputs, 2).outputs())
        ours, theirs = (only(r(model.path, inputs, 2).outputs()) for r in (Ferrule, OnnxRuntime))
        assert ours.dtype == theirs.dtype
        assert float_error(ours, exact) <= 1, photo.name
        assert float_error(ours, exact) <= float_error(theirs, exact), photo.name


# Boxes and scores are also judged apart, so that neither hides the other. A classifier gives so few
# numbers for each photo that it takes many photos to measure a distance.
@pytest.mark.parametrize(
    ("name", "peer", "dataset", "count", "parts"),
    [
        (
            "yolov8n_640_int8.tflite",
            LiteRt,
            "coco_val128",
            8,
            [(np.s_[:, :4], MARGIN), (np.s_[:, 4:], MARGIN)],
        ),
        (
            "yolov5n_640_int8.tflite",
            LiteRt,
            "coco_val128",
            8,
            [(np.s_[..., :4], YOLOV5N_BOX_MARGIN), (np.s_[..., 4:], MARGIN)],
        ),
        ("mobilenet_v2_224_int8.tflite", LiteRt, "imagenet_500", 100, []),
        ("mobilenet_v2_224_qdq_int8.onnx", IntegerOnnxRuntime, "imagenet_500", 100, []),
    ],
    ids=["yolov8n", "yolov5n", "mobilenet_v2", "mobilenet_v2_qdq"],
)
def test_quantized_is_as_near_the_reference_kernels_as_the_optimized_ones_are(
    zoo, name, peer, dataset, count, parts
):
    model = open_model(zoo, name)
    feeds = [model.feed(photo) for photo in photos(zoo, count, dataset)]

    def results(runtime, **options):
        outputs = (runtime(model.path, inputs, 1, **options).outputs() for inputs in feeds)
        return np.concatenate([only(output) for output in outputs])

    ours, theirs, reference = results(Ferrule), results(peer), results(peer, reference=True)
    assert (ours.dtype, ours.shape) == (reference.dtype, reference.shape)
    for part, margin in (np.s_[:], MARGIN), *parts:
        exact = reference[part].astype(np.float32)
        assert np.linalg.norm(ours[part] - exact) <= margin * np.linalg.norm(theirs[part] - exact)


def count_operators(path):
    if path.suffix == ".onnx":
        return len(onnx.load(path).graph.node)
    return TfliteModel.GetRootAs(path.read_bytes()).Subgraphs(0).OperatorsLength()


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_profile_has_each_layer_once_and_none_on_a_reference_kernel(ferrule, zoo, name):
    path = zoo / "models" / name
    layers = json.loads(ferrule("profile", path, "--seconds", 0.1, "--json").stdout)["layers"]
    assert [layer["index"] for layer in layers] == list(range(count_operators(path)))
    assert [layer for layer in layers if layer["backend"] == "reference"] == []


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_outputs_do_not_depend_on_the_thread_count(zoo, name):
    model = open_model(zoo, name)
    inputs = model.feed(*photos(zoo, 1))
    one, two, three = (only(Ferrule(model.path, inputs, n).outputs()) for n in (1, 2, 3))
    assert len({one.tobytes(), two.tobytes(), three.tobytes()}) == 1
