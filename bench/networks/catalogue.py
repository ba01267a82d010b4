"""The generated models by name, and where they are kept."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import onnx
from onnxruntime import quantization

from bench.networks import yolo
from bench.networks.classifiers import mobilenet_v2, resnet, scaled_resnet
from bench.networks.seeded import INPUT, scenes
from bench.runtime import Tensors

FOLDER = Path(__file__).parents[2] / "build/models"

_LARGE: dict[str, Callable[[], onnx.ModelProto]] = {
    "yolov5s_640": partial(yolo.v5, 640, 640, 0.5),
    "yolov5su_640": partial(yolo.v5, 640, 640, 0.5, anchors=False),
    "yolov8n_640": partial(yolo.v8, 640, 640, 0.25),
    "resnet18_224": partial(resnet, 224, 224, 18),
    "resnet50_224": partial(resnet, 224, 224, 50),
    "mobilenet_v2_224": partial(mobilenet_v2, 224, 224),
}
# Sizes, widths and channel counts that no kernel was tuned on. `w` is the width in percent.
_HELD_OUT: dict[str, Callable[[], onnx.ModelProto]] = {
    "yolov8n_416": partial(yolo.v8, 416, 416, 0.25),
    "yolov8_w37_320x544": partial(yolo.v8, 320, 544, 0.375),
    "yolov8_w21_480x352": partial(yolo.v8, 480, 352, 0.21, multiple=1),
    "yolov5s_320x544": partial(yolo.v5, 320, 544, 0.5),
    "yolov5_w33_416": partial(yolo.v5, 416, 416, 0.33, multiple=1),
    "resnet18_200": partial(resnet, 200, 200, 18),
    "resnet18_w70_176x288": partial(scaled_resnet, 176, 288, 18, 0.7),
    "resnet50_w60_256": partial(scaled_resnet, 256, 256, 50, 0.6),
    "mobilenet_v2_w140_200": partial(mobilenet_v2, 200, 200, 1.4),
    "mobilenet_v2_w65_160x272": partial(mobilenet_v2, 160, 272, 0.65, multiple=1),
}
_FLOAT, _INT8 = "_fp32.onnx", "_qdq_int8.onnx"

LARGE = [FOLDER / f"{name}{_FLOAT}" for name in _LARGE]
HELD_OUT = [FOLDER / "held_out" / f"{name}{end}" for end in (_FLOAT, _INT8) for name in _HELD_OUT]


def make(path: Path) -> Path:
    """Writes one of LARGE or HELD_OUT, unless it is there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        if path.name.endswith(_INT8):
            quantize(make(path.with_name(path.name.replace(_INT8, _FLOAT))), draft)
        else:
            onnx.save((_LARGE | _HELD_OUT)[path.name.removesuffix(_FLOAT)](), draft)
        draft.replace(path)
    return path


def quantize(source: Path, target: Path) -> None:
    """Writes QDQ with ONNX Runtime's quantizer, in the form that its x86 kernels run fastest."""
    model = onnx.load(source)
    height, width = (size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim[2:])
    feeds = ({INPUT: scene} for scene in islice(scenes(height, width), 4))

    class Scenes:
        def get_next(self) -> Tensors | None:
            return next(feeds, None)

    logging.disable(logging.WARNING)  # It advises a step that these models do not need.
    quantization.quantize_static(
        model,
        target,
        Scenes(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
