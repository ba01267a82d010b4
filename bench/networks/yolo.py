"""The architectures of YOLOv5 and YOLOv8 with seeded weights, and their decoding heads.

`scale` multiplies the channels, which are then rounded up to a `multiple`: 0.25 gives the n size
and 0.5 the s size. Each side of the image is a multiple of 32.
"""

import math
from collections.abc import Callable

import numpy as np
import onnx

from bench.networks.seeded import INPUT, OUTPUT, Seeded
from examples.demo.builder import Array

CLASSES = 80
STRIDES = 8, 16, 32
# Of each stride, in pixels.
ANCHORS = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
BINS = 16  # Of the distribution of each side's distance, in the head without anchors.
RARE = -7  # The logit of a score, so that few pass a threshold.

# Takes a tensor, the channels of the result, a count of bottlenecks, and whether they are residual.
Stage = Callable[[Seeded, str, int, int, bool], str]


def v5(
    height: int, width: int, scale: float, multiple: int = 8, anchors: bool = True
) -> onnx.ModelProto:
    """Without anchors it is YOLOv5u, which has YOLOv8's head."""
    net = Seeded(height, width)
    channels = _channels(scale, multiple)
    stem = _conv(net, INPUT, channels[0], kernel=6, stride=2)
    maps = _backbone(net, stem, channels[1:], _c3, depths=(1, 2, 3, 1))
    (_anchor_head if anchors else _distance_head)(net, _neck(net, maps, _c3, narrow=True))
    return net.finish("yolov5")


def v8(height: int, width: int, scale: float, multiple: int = 8) -> onnx.ModelProto:
    net = Seeded(height, width)
    channels = _channels(scale, multiple)
    stem = _conv(net, INPUT, channels[0], kernel=3, stride=2)
    maps = _backbone(net, stem, channels[1:], _c2f, depths=(1, 2, 2, 1))
    _distance_head(net, _neck(net, maps, _c2f, narrow=False))
    return net.finish("yolov8")


def _channels(scale: float, multiple: int) -> list[int]:
    return [math.ceil((64 << level) * scale / multiple) * multiple for level in range(5)]


def _conv(net: Seeded, x: str, channels: int, kernel: int = 1, stride: int = 1) -> str:
    x = net.drawn_conv(x, channels, kernel, stride)
    return net.op("Mul", x, net.op("Sigmoid", x))


def _bottleneck(net: Seeded, x: str, kernel: int, residual: bool) -> str:
    y = _conv(net, _conv(net, x, net.channels(x), kernel), net.channels(x), 3)
    return net.op("Add", x, y) if residual else y


def _c3(net: Seeded, x: str, channels: int, depth: int, residual: bool) -> str:
    y = _conv(net, x, channels // 2)
    for _ in range(depth):
        y = _bottleneck(net, y, 1, residual)
    return _conv(net, net.op("Concat", y, _conv(net, x, channels // 2), axis=1), channels)


def _c2f(net: Seeded, x: str, channels: int, depth: int, residual: bool) -> str:
    half = channels // 2
    parts = net.split(_conv(net, x, 2 * half), [half, half], axis=1)
    for _ in range(depth):
        parts.append(_bottleneck(net, parts[-1], 3, residual))
    return _conv(net, net.op("Concat", *parts, axis=1), channels)


def _backbone(
    net: Seeded, x: str, channels: list[int], stage: Stage, depths: tuple[int, ...]
) -> list[str]:
    """The feature map of each stride."""
    maps = []
    for count, depth in zip(channels, depths, strict=True):
        x = stage(net, _conv(net, x, count, kernel=3, stride=2), count, depth, True)
        maps.append(x)
    pyramid = [_conv(net, x, channels[-1] // 2)]
    for _ in range(3):
        pyramid.append(net.max_pool(pyramid[-1], size=5, stride=1))
    return [*maps[1:-1], _conv(net, net.op("Concat", *pyramid, axis=1), channels[-1])]


def _neck(net: Seeded, maps: list[str], stage: Stage, narrow: bool) -> list[str]:
    """Passes features to the finest map and back. `narrow` halves them before each upsampling."""
    *finer, x = maps
    laterals = []
    for fine in reversed(finer):
        laterals.append(_conv(net, x, net.channels(fine)) if narrow else x)
        x = net.op("Concat", _upsample(net, laterals[-1]), fine, axis=1)
        x = stage(net, x, net.channels(fine), 1, False)
    results = [x]
    for lateral, coarse in zip(reversed(laterals), maps[1:], strict=True):
        x = net.op("Concat", _conv(net, x, net.channels(x), kernel=3, stride=2), lateral, axis=1)
        x = stage(net, x, net.channels(coarse), 1, False)
        results.append(x)
    return results


def _upsample(net: Seeded, x: str) -> str:
    rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return net.op("Resize", x, "", _floats([1, 1, 2, 2]), mode="nearest", **rule)


def _anchor_head(net: Seeded, maps: list[str]) -> None:
    """[1, boxes, 5 + CLASSES]: the centre and size in pixels, the objectness, and the classes."""
    two, fields = _floats(2), 5 + CLASSES
    found = []
    for x, stride, anchors in zip(maps, STRIDES, ANCHORS, strict=True):
        rows, columns = net.values[x].shape[2:]
        shape = 1, len(anchors), rows, columns, 2
        grid = np.broadcast_to(_cells(rows, columns).transpose(1, 2, 0) - 0.5, shape)
        sizes = np.broadcast_to(np.reshape(anchors, (-1, 1, 1, 2)), shape)

        x = net.drawn_conv(x, len(anchors) * fields, offset=RARE / 2)
        x = net.transpose(net.reshape(x, 1, len(anchors), fields, rows, columns), 0, 1, 3, 4, 2)
        centre, size, scores = net.split(net.op("Sigmoid", x), [2, 2, fields - 4], axis=4)
        centre = net.op("Add", net.op("Mul", centre, two), _floats(grid))
        centre = net.op("Mul", centre, _floats(stride))
        size = net.op("Mul", net.op("Pow", net.op("Mul", size, two), two), _floats(sizes))
        x = net.op("Concat", centre, size, scores, axis=4)
        found.append(net.reshape(x, 1, len(anchors) * rows * columns, fields))
    net.op("Concat", *found, axis=1, name=OUTPUT)


def _distance_head(net: Seeded, maps: list[str]) -> None:
    """[1, 4 + CLASSES, boxes]: the centre and size in pixels, and the classes."""

    def branch(x: str, inner: int, channels: int, offset: float) -> str:
        x = _conv(net, _conv(net, x, inner, kernel=3), inner, kernel=3)
        return net.drawn_conv(x, channels, offset=offset)

    finest = net.channels(maps[0])
    levels = []
    for x in maps:
        sides = branch(x, max(finest // 4, 4 * BINS), 4 * BINS, 0)
        levels.append(
            net.op("Concat", sides, branch(x, max(finest, CLASSES), CLASSES, RARE), axis=1)
        )
    x = net.op("Concat", *(net.reshape(x, 1, 4 * BINS + CLASSES, -1) for x in levels), axis=2)
    sides, logits = net.split(x, [4 * BINS, CLASSES], axis=1)

    cells = [_cells(*net.values[x].shape[2:]).reshape(1, 2, -1) + 0.5 for x in maps]
    points = _floats(np.concatenate(cells, axis=2))
    strides = _floats(np.repeat(STRIDES, [level.shape[2] for level in cells])[np.newaxis])
    boxes = net.op("Mul", _boxes(net, sides, points), strides)
    net.op("Concat", boxes, net.op("Sigmoid", logits), axis=1, name=OUTPUT)


def _boxes(net: Seeded, sides: str, points: Array) -> str:
    """Centres and sizes, from the distributions of the distances from `points` to each side."""
    count = points.shape[2]
    x = net.op("Softmax", net.transpose(net.reshape(sides, 1, 4, BINS, count), 0, 2, 1, 3), axis=1)
    x = net.op("Conv", x, _floats(range(BINS)).reshape(1, BINS, 1, 1), kernel_shape=[1, 1])
    x = net.reshape(x, 1, 4, count)
    before, after = (net.op("Slice", x, *np.array([[i], [i + 2], [1]], np.int64)) for i in (0, 2))
    first, last = net.op("Sub", points, before), net.op("Add", points, after)
    centre = net.op("Div", net.op("Add", first, last), _floats(2))
    return net.op("Concat", centre, net.op("Sub", last, first), axis=1)


def _cells(rows: int, columns: int) -> Array:
    """[2, rows, columns]: each cell's x, then its y."""
    return np.indices((rows, columns))[::-1]


def _floats(values: object) -> Array:
    return np.array(values, np.float32)
