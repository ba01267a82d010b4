"""ResNet of any depth, from weights with torchvision's and timm's names."""

from itertools import count, takewhile

from examples.demo.builder import Builder

STRIDE = 32


def features(net: Builder, image: str, prefix: str = "") -> str:
    """The last stage's feature map, STRIDE times smaller than `image`."""
    x = net.conv(image, f"{prefix}conv1", stride=2)
    x = net.op("Relu", net.batch_norm(x, f"{prefix}bn1"))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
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
        y = net.batch_norm(net.conv(y, f"{name}.conv{index}", step), f"{name}.bn{index}")
    if net.has(f"{name}.downsample.0"):
        x = net.batch_norm(net.conv(x, f"{name}.downsample.0", stride), f"{name}.downsample.1")
    return net.op("Relu", net.op("Add", y, x))
