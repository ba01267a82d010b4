"""TFLite's common custom operators and audio front ends, against LiteRT where it has them."""

import struct

import numpy as np
import pytest
from agreement import refusal
from flatbuffers import flexbuffers
from tflite_models import Tensor, build, given, litert, op, serialize
from tflite_support import (
    OPTIMIZED,
    RANDOM,
    XNNPACK,
    assert_gives,
    assert_matches,
    assert_refused,
    f32,
    name_of,
    reseed,
    u8,
    values,
)

reseed()
setup_function = reseed

SAME, VALID = 1, 2  # As TFLite's C structs number them.
COMPLEX = np.complex64(0)


def flex(**fields):
    return bytes(flexbuffers.Dumps(fields))


def ssd(dtype, count=200, scores=6, **changes):
    """Few distinct scores if they are quantized, so that the order among equals matters."""
    anchors = np.hstack([RANDOM.uniform(0, 1, (count, 2)), RANDOM.uniform(0.3, 0.6, (count, 2))])
    if dtype == f32:
        boxes, anchors = values(f32, 1, count, 6), anchors.astype(f32)
        scores = RANDOM.random((1, count, scores), f32) ** 4
    else:
        boxes, anchors = values(u8, 1, count, 4), Tensor((anchors * 255).astype(u8), 1 / 255)
        scores = Tensor(RANDOM.integers(0, 130, (1, count, scores), u8), 1 / 256)
    fields = {
        "max_detections": 20,
        "max_classes_per_detection": 1,
        "num_classes": 5,
        "nms_score_threshold": 0.25,
        "nms_iou_threshold": 0.4,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4,
    }
    how = flex(**fields | changes)
    kind = "TFLite_Detection_PostProcess"
    return op(kind, given(boxes), given(scores), anchors, options=how, like=f32(0), outputs=4)


@pytest.mark.parametrize("dtype", [f32, u8])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"scores": 5},
        {"max_detections": 300},
        {"nms_score_threshold": 2.0},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 2},
        {"use_regular_nms": True, "max_detections": 900},
    ],
    ids=str,
)
def test_detections_match_litert(ferrule, tmp_path, dtype, changes):
    assert_detects(ferrule, tmp_path, ssd(dtype, **changes))


def test_a_box_can_be_listed_with_several_classes(ferrule, tmp_path):
    assert_detects(ferrule, tmp_path, ssd(f32, max_classes_per_detection=3), rows_each=3)


def assert_detects(ferrule, folder, root, rows_each=1):
    model, inputs = build(root)
    expected = litert(model)(inputs)
    *listed, count = expected.values()
    for array in listed:
        array[:, int(count[0]) * rows_each :] = 0  # LiteRT leaves what was there before.
    assert_gives(ferrule, folder, root, expected.values())


@pytest.mark.parametrize("limit", [5, 90])
@pytest.mark.parametrize("sigma", [None, 0, 0.3])
def test_suppression_matches_litert(ferrule, tmp_path, limit, sigma):
    operands = (
        given(RANDOM.random((60, 4), f32)),
        given(RANDOM.random(60, f32)),
        limit,
        f32(0.4),
        f32(0.2),
    )
    if sigma is None:
        root = op("NON_MAX_SUPPRESSION_V4", *operands, like=(0, 0))
    else:
        root = op("NON_MAX_SUPPRESSION_V5", *operands, f32(sigma), like=(0, f32(0), 0))
    assert_matches(ferrule, tmp_path, root)


def assert_matches_xnnpack(ferrule, folder, root, *shapes):
    """Only XNNPACK has MediaPipe's operators, and it takes the results' `shapes` from the file."""
    model, inputs = build(root)
    graph = model.subgraphs[0]
    for operator, shape in zip(graph.operators, shapes, strict=True):
        for index in operator.outputs:
            graph.tensors[index].shape = shape
    expected = litert(model, XNNPACK)(inputs)
    assert_gives(ferrule, folder, root, expected.values())


@pytest.mark.parametrize(
    ("padding", "size", "shape"),
    [(SAME, 2, (8, 12)), (SAME, 3, (8, 12)), (SAME, 4, (8, 12)), (VALID, 3, (9, 13))],
)
def test_transposed_convolution_with_bias(ferrule, tmp_path, padding, size, shape):
    operands = given(values(f32, 1, 4, 6, 3)), values(f32, 5, size, size, 3), values(f32, 5)
    root = op("Convolution2DTransposeBias", *operands, options=struct.pack("3i", padding, 2, 2))
    assert_matches_xnnpack(ferrule, tmp_path, root, (1, *shape, 5))


def pooling(padding, size, stride=None):
    return struct.pack("10i", padding, *(stride or size)[::-1], *size[::-1], 0, 0, 0, 0, 0)


def argmax_pool(image, *window):
    return op("MaxPoolingWithArgmax2D", image, options=pooling(*window), outputs=2)


@pytest.mark.parametrize("size", [(2, 2), (3, 3)])
def test_unpooling_undoes_pooling(ferrule, tmp_path, size):
    pooled = argmax_pool(given(values(f32, 1, 6, 12, 5)), SAME, size)
    root = op("MaxUnpooling2D", pooled, pooled[1], options=pooling(VALID, size))
    assert_matches_xnnpack(
        ferrule, tmp_path, root, (1, 6 // size[0], 12 // size[1], 5), (1, 6, 12, 5)
    )


def test_pooling_gives_the_first_best_tap(ferrule, tmp_path):
    """XNNPACK keeps its indices in a form of its own, so NumPy is the oracle."""
    image = RANDOM.integers(-5, 0, (2, 5, 7, 3)).astype(f32)
    padded = np.pad(image, [(0, 0), (0, 1), (1, 1), (0, 0)], constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 3), (1, 2))[:, ::2, ::3]
    taps = windows.reshape(*windows.shape[:4], -1)
    root = argmax_pool(given(image), SAME, (2, 3))
    assert_gives(ferrule, tmp_path, root, [taps.max(-1), f32(taps.argmax(-1) + 0.1)])


def bilinear(image, points):
    """`image` [N, H, W, C] at `points` [N, I, J, 2], with zeros around it."""
    x, y = (np.maximum(0, 1 - abs(points[..., [i]] - range(image.shape[2 - i]))) for i in (0, 1))
    return np.einsum("nijy,nijx,nyxc->nijc", y, x, image)


def test_resampler_blends_pixels_with_zeros_outside(ferrule, tmp_path):
    image, warp = values(f32, 2, 4, 5, 3).array, RANDOM.uniform(-2, 6, (2, 4, 5, 2)).astype(f32)
    assert_gives(
        ferrule, tmp_path, op("Resampler", given(image), given(warp)), [f32(bilinear(image, warp))]
    )


def test_a_region_follows_its_landmarks(ferrule, tmp_path):
    """LiteRT lacks these operators. The region is a known rectangle, in complex numbers."""
    turn, centre = np.exp(0.6j), 5 + 4j

    def pairs(points):
        return np.stack([points.real, points.imag], axis=-1)

    marks = centre + turn * np.array([-3 - 1j, 3 - 1j, 50, 1 + 1j, 0])
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.TypedVectorFromElements("subset_idxs", [0, 1, 3, 4])
        for key, value in {
            "left_rotation_idx": 0,
            "right_rotation_idx": 1,
            "target_rotation_radians": 0.0,
            "output_width": 6,
            "output_height": 4,
            "scale_x": 2.0,
            "scale_y": 1.5,
        }.items():
            builder.Key(key)
            builder.Add(value)
    landmarks = given(f32(np.c_[pairs(marks), np.ones(5)][None]))
    matrix = op("Landmarks2TransformMatrix", landmarks, options=bytes(builder.Finish()))

    def in_image(x, y):
        """Six by four pixels span 12 by 3."""
        return pairs(centre + turn * ((x - 3) * 2 + (y - 2) * 0.75j))

    points = values(f32, 1, 7, 3).array
    moved = np.dstack([in_image(points[..., 0], points[..., 1]), points[..., 2]])
    assert_gives(ferrule, tmp_path, op("TransformLandmarks", given(points), matrix), [f32(moved)])

    image = values(f32, 1, 9, 10, 3).array
    places = in_image(*np.meshgrid(np.arange(6) + 0.5, np.arange(4) + 0.5))[None] - 0.5
    inside = ((places >= 0) & (places <= [9, 8])).all(axis=-1, keepdims=True)
    assert 0 < inside.mean() < 1
    how = flex(output_width=6, output_height=4)
    root = op("TransformTensorBilinear", given(image), matrix, options=how)
    assert_gives(ferrule, tmp_path, root, [f32(bilinear(image, places) * inside)])


def spectrum(shape, lengths):
    return op("RFFT2D", given(values(f32, *shape)), lengths, like=COMPLEX)


def front_ends():
    for kind in "REAL", "IMAG", "COMPLEX_ABS":
        yield op(kind, spectrum((2, 5, 9), [8, 8]), like=f32(0))
    yield op("COMPLEX_ABS", op("RESHAPE", spectrum((6, 1, 400), [1, 512]), [6, 257]), like=f32(0))
    sound = given(values(f32, 2000, 2))
    for squared in False, True:
        how = flex(window_size=480, stride=160, magnitude_squared=squared)
        yield (power := op("AudioSpectrogram", sound, options=how))
    how = flex(
        upper_frequency_limit=4000.0,
        lower_frequency_limit=20.0,
        filterbank_channel_count=40,
        dct_coefficient_count=13,
    )
    yield op("Mfcc", power, [16000], options=how)


@pytest.mark.parametrize("root", [*front_ends()], ids=name_of)
def test_audio_front_ends_match_litert(ferrule, tmp_path, root):
    assert_matches(ferrule, tmp_path, root, kernels=OPTIMIZED)


def test_complex_numbers_are_never_taken_for_integers(ferrule, tmp_path):
    made = spectrum((1, 8), [1, 8])
    for root in made, op("REAL", op("MUL", made, made), like=f32(0)):
        model, inputs = build(root)
        assert "complex numbers" in refusal(ferrule, tmp_path, serialize(model), inputs)


IMAGE = given(values(f32, 1, 4, 4, 2))


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (ssd(f32, num_classes=4), "6 scores a box for 4 classes"),
        (ssd(f32, max_detections=2**30), "cannot list 1073741824 boxes"),
        (ssd(f32, max_detections=0.5), "not a 32-bit integer"),
        (ssd(f32, y_scale="ten"), "'y_scale' is not a number"),
        (op("AudioSpectrogram", IMAGE, options=flex(stride=1)), "'window_size' is missing"),
        (op("AudioSpectrogram", IMAGE, options=b"\xff\x24\x01"), "not a sound FlexBuffer"),
        (op("Convolution2DTransposeBias", IMAGE, options=b"1234"), "4 bytes, not 12"),
        (argmax_pool(IMAGE, 0, (2, 2)), "the padding 0 is unknown"),
        (argmax_pool(IMAGE, SAME, (2, 2), (0, 1)), "the stride 0"),
        (op("MaxUnpooling2D", IMAGE, IMAGE, options=pooling(SAME, (2, 2), (1, 1))), "a stride"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_refuses_with_the_cause(ferrule, tmp_path, root, cause):
    assert_refused(ferrule, tmp_path, root, cause)
