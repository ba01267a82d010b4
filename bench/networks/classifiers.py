"""ResNet (He et al., 2016) and MobileNetV2 (Sandler et al., 2018), for ImageNet's classes."""

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from bench.networks.seeded import INPUT, OUTPUT, Seeded
from examples.demo import resnet as backbone
from examples.demo.builder import Array, Builder

CLASSES = 1000
# The expansion, channels, blocks and stride of each stage.
MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def resnet(height: int, width: int, depth: int) -> onnx.ModelProto:
    """With timm's trained weights (Apache-2.0), from the model hub."""
    net = Builder(_trained_resnet(depth))
    _classify(net, backbone.features(net, INPUT), *net.parameters("fc", "weight", "bias"))
    return net.model("resnet", {INPUT: [1, 3, height, width]}, {OUTPUT: [1, CLASSES]})


def scaled_resnet(height: int, width: int, depth: int, scale: float) -> onnx.ModelProto:
    """With `scale` times the channels, and seeded weights."""

    class Scaled(Seeded):
        def conv_norm(self, x: str, module: str, norm: str, stride: int = 1) -> str:
            channels, _, kernel, _ = self.weights[f"{module}.weight"].shape
            return self.drawn_conv(x, round(channels * scale), kernel, stride)

    net = Scaled(height, width, _trained_resnet(depth))
    return _with_drawn_classifier(net, backbone.features(net, INPUT), "resnet")


def mobilenet_v2(height: int, width: int, scale: float = 1, multiple: int = 8) -> onnx.ModelProto:
    """With `scale` times the channels, to the nearest `multiple`, and seeded weights."""
    net = Seeded(height, width)

    def scaled(channels: int) -> int:
        return max(1, round(channels * scale / multiple)) * multiple

    def relu6(x: str) -> str:
        return net.op("Clip", x, np.array(0, np.float32), np.array(6, np.float32))

    x = relu6(net.drawn_conv(INPUT, scaled(32), kernel=3, stride=2))
    for expansion, channels, blocks, stride in MOBILENET_STAGES:
        for index in range(blocks):
            inner = net.channels(x) * expansion
            y = relu6(net.drawn_conv(x, inner)) if expansion > 1 else x
            y = relu6(net.drawn_conv(y, inner, 3, 1 if index else stride, groups=inner))
            y = net.drawn_conv(y, scaled(channels))
            x = net.op("Add", x, y) if index else y
    x = relu6(net.drawn_conv(x, max(1280, scaled(1280))))
    return _with_drawn_classifier(net, x, "mobilenet_v2")


def _trained_resnet(depth: int) -> dict[str, Array]:
    return load_file(hf_hub_download(f"timm/resnet{depth}.a1_in1k", "model.safetensors"))


def _with_drawn_classifier(net: Seeded, features: str, name: str) -> onnx.ModelProto:
    channels = net.channels(features)
    weight = net.random.laplace(0, channels**-0.5, (CLASSES, channels)).astype(np.float32)
    _classify(net, features, weight, np.zeros(CLASSES, np.float32))
    return net.finish(name)


def _classify(net: Builder, features: str, weight: Array, bias: Array) -> None:
    pooled = net.op("Flatten", net.op("GlobalAveragePool", features), axis=1)
    net.op("Gemm", pooled, weight, bias, name=OUTPUT, alpha=1.0, beta=1.0, transB=1)
