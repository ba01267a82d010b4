"""What a model file takes and gives, and a realistic input for it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image, ImageOps

from bench.runtime import Array, Tensors

# Between them: both formats, float and each kind of 8-bit quantization, dense and depthwise.
STANDARD_MODELS = (
    "yolov8n_640_int8.tflite",
    "yolov5n_640_int8.tflite",
    "yolov5n_640_fp16.onnx",
    "yolox_nano_416_fp32.onnx",
    "mobilenet_v2_224_int8.tflite",
    "mobilenet_v2_224_qdq_int8.onnx",
)


@dataclass(frozen=True)
class Port:
    """An input or output. An extent that the file leaves open is 0."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    zero_point: int = 0


class Model:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.inputs, self.outputs = (_onnx_ports if path.suffix == ".onnx" else _tflite_ports)(path)

    def feed(self, photo: Path | None) -> Tensors:
        """`photo` for each input that takes an RGB image, and seeded noise for the others."""
        random = np.random.default_rng(0)
        feed = {}
        for port in self.inputs:
            shape = tuple(n or int(axis == 0) for axis, n in enumerate(port.shape))
            if 0 in shape:
                raise ValueError(f"input '{port.name}' has no fixed shape")
            if photo and len(shape) == 4 and 3 in (shape[1], shape[3]):
                pixels = self._pixels(photo, shape)
            else:
                pixels = random.integers(256, size=shape)
            feed[port.name] = np.asarray(self._encode(pixels, port.dtype), port.dtype, order="C")
        return feed

    def centred(self, outputs: Tensors) -> list[Array]:
        """The outputs in order, less their zero points: in proportion to what they stand for."""
        return [outputs[port.name].astype(np.float64) - port.zero_point for port in self.outputs]

    def error(self, outputs: Tensors, reference: Tensors) -> float:
        """The relative L2 error of the worst output."""
        pairs = zip(self.centred(outputs), self.centred(reference), strict=True)
        return float(np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) or 1) for a, b in pairs]))

    def _pixels(self, photo: Path, shape: tuple[int, ...]) -> Array:
        planar = shape[3] != 3
        height, width = shape[2:] if planar else shape[1:3]
        image = Image.open(photo).convert("RGB")
        if self.path.name.startswith("yolo"):
            image = ImageOps.pad(image, (width, height), color=(114, 114, 114))
        else:
            image = ImageOps.fit(image, (width, height))
        pixels = np.asarray(image, np.int64)[..., :: -1 if self._takes_raw_bgr else 1]
        return np.broadcast_to(pixels.transpose(2, 0, 1) if planar else pixels, shape)

    def _encode(self, pixels: Array, dtype: np.dtype[Any]) -> Array:
        if dtype == np.int8:
            return pixels - 128
        return pixels / 255 if dtype.kind == "f" and not self._takes_raw_bgr else pixels

    @property
    def _takes_raw_bgr(self) -> bool:
        return self.path.name.startswith("yolox")


def _onnx_ports(path: Path) -> tuple[list[Port], list[Port]]:
    def port(value: onnx.ValueInfoProto) -> Port:
        tensor = value.type.tensor_type
        shape = tuple(max(dim.dim_value, 0) for dim in tensor.shape.dim)
        return Port(value.name, shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))

    graph = onnx.load(path, load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    return [port(x) for x in graph.input if x.name not in constants], [*map(port, graph.output)]


def _tflite_ports(path: Path) -> tuple[list[Port], list[Port]]:
    def port(details: dict[str, Any]) -> Port:
        shape, (_, zero_point) = tuple(details["shape"].tolist()), details["quantization"]
        return Port(details["name"], shape, np.dtype(details["dtype"]), zero_point)

    model = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    return [*map(port, model.get_input_details())], [*map(port, model.get_output_details())]
