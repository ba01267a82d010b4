"""A builder that draws its weights, and runs each layer to keep the activations in range."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

from examples.demo.builder import OPSET, Array, Builder, Value

INPUT, OUTPUT = "images", "output"


def scenes(height: int, width: int) -> Iterator[Array]:
    """Seeded images [1, 3, height, width] from 0 to 1, with the spectrum and contrast of photos."""
    random = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(height)[:, np.newaxis], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    while True:
        noise = random.normal(size=(height, width)) + 0.4 * random.normal(size=(3, height, width))
        image = np.fft.irfft2(np.fft.rfft2(noise) / frequency, (height, width))
        yield np.clip(0.45 + 0.27 * image / image.std(), 0, 1)[np.newaxis].astype(np.float32)


class Seeded(Builder):
    """Knows the value of every tensor for one image, and so its shape."""

    def __init__(self, height: int, width: int, weights: Mapping[str, Array] | None = None) -> None:
        super().__init__(weights or {})
        self.random = np.random.default_rng(0)
        self.values = {INPUT: next(scenes(height, width))}

    def channels(self, x: str) -> int:
        return int(self.values[x].shape[1])

    def drawn_conv(
        self,
        x: str,
        channels: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        offset: float = 0,
    ) -> str:
        """A convolution whose channels are spread by one or two around `offset`.

        Its weights have the long tails of trained ones, on which 8-bit kernels' speed depends.
        """
        shape = channels, self.channels(x) // groups, kernel, kernel
        weight = self.random.laplace(size=shape).astype(np.float32)
        result = self.convolve(x, "", weight, np.zeros(channels, np.float32), stride, groups)
        sums = self.values[result]
        # Taking away the whole mean, as batch norm does, makes an untrained network chaotic.
        centre = sums.mean(axis=(0, 2, 3), keepdims=True) / 2
        spread = np.sqrt(np.square(sums - centre).mean(axis=(0, 2, 3), keepdims=True))
        scale = self.random.uniform(1, 2, spread.shape) / (spread + spread.mean() / 4)
        bias = offset + self.random.normal(0, 0.3, spread.shape) - centre * scale
        weight *= scale.reshape(-1, 1, 1, 1)
        for constant, array in zip(self._constants[-2:], (weight, bias), strict=True):
            constant.raw_data = array.astype("<f4").tobytes()
        self.values[result] = (sums * scale + bias).astype(np.float32)
        return result

    def finish(self, name: str) -> onnx.ModelProto:
        inputs, outputs = ({x: self.values[x].shape} for x in (INPUT, OUTPUT))
        return self.model(name, inputs, outputs)

    def _add(
        self, kind: str, inputs: Sequence[Value], results: list[str], attributes: Mapping[str, Any]
    ) -> None:
        super()._add(kind, inputs, results, attributes)
        node = self._nodes[-1]
        arrays = (self.values.get(x) if isinstance(x, str) else x for x in inputs)
        feed = {name: array for name, array in zip(node.input, arrays, strict=True) if name}
        self.values |= zip(results, _evaluate(node, feed), strict=True)


def _evaluate(node: onnx.NodeProto, feed: Mapping[str, Any]) -> list[Array]:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], "layer", inputs, outputs)
    model = helper.make_model_gen_version(graph, opset_imports=[OPSET])
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return list(ort.InferenceSession(model.SerializeToString(), options).run(None, feed))
