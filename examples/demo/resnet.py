"""ResNet of any depth, from weights with torchvision's and timm's names."""

from itertools import count, takewhile

from examples.demo.builder import Builder

STRIDE = 32


def features(net: Builder, image: str, prefix: str = "") -> str:
    """The last stage's feature map, STRIDE times smaller than `image`."""
    x = net.op("Relu", net.conv_norm(image, f"{prefix}conv1", f"{prefix}bn1", stride=2))
    x = net.max_pool(x, size=3, stride=2)
    for stage in 1, 2, 3, 4:
        names = (f"{prefix}layer{stage}.{index}" for index in count())
        for index, name in enumerate(takewhile(lambda n: net.has(f"{n}.conv1"), names)):
            x = _block(net, x, name, stride=2 if stage > 1 and index == 0 else 1)
    return x


def _block(net: Builder, x: str, name: str, stride: int) -> str:
    # Both kinds of block, bottleneck and basic, stride in their first 3x3 convolution.
    strides = (1, stride, 1) if net.has(f"{name}.conv3") else (stride, 1)
    y = x
    for index, step in enumerate(strides, start=1):
        if index > 1:
            y = net.op("Relu", y)
        y = net.conv_norm(y, f"{name}.conv{index}", f"{name}.bn{index}", step)
    if net.has(f"{name}.downsample.0"):
        x = net.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return net.op("Relu", net.op("Add", y, x))
