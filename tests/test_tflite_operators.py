"""Each TFLite operator, in a small generated model, against LiteRT's reference kernels."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from ai_edge_litert import schema_py_generated as schema
from tflite_models import Tensor, build, given, op, options, run_litert, serialize
from tflite_support import (
    ACTIVATION,
    OPTIMIZED,
    RANDOM,
    SAME,
    VALID,
    assert_matches,
    f32,
    i8,
    i16,
    name_of,
    reseed,
    u8,
    values,
    weights_and_bias,
    window,
)

reseed()
setup_function = reseed


def arithmetic(dtype):
    """What both float and quantized models compute."""
    image, other = (
        given(values(dtype, 2, 7, 9, 4)),
        given(values(dtype, 9, 1, scale=0.02, offset=-20)),
    )
    result = values(dtype, scale=0.05, offset=-11)
    fraction = values(dtype, scale=1 / 256, offset=-128)
    relu6 = {"fusedActivationFunction": ACTIVATION.RELU6}
    dense = weights_and_bias(dtype, 5, 4)
    for padding in SAME, VALID:
        how = window("Conv2D", padding, 2, 1, **relu6)
        yield op("CONV_2D", image, *weights_and_bias(dtype, 6, 2, 3, 4), options=how, like=result)
        how = window("DepthwiseConv2D", padding, 1, 2, depthMultiplier=2, dilationHFactor=2)
        operands = weights_and_bias(dtype, 1, 3, 3, 8, axis=3)
        yield op("DEPTHWISE_CONV_2D", image, *operands, options=how, like=result)
        how = window("Pool2D", padding, 2, 3, filterHeight=2, filterWidth=4, **relu6)
        yield from (op(f"{kind}_POOL_2D", image, options=how) for kind in ["MAX", "AVERAGE"])
    how = window("Conv2D", SAME, dilationWFactor=2, fusedActivationFunction=ACTIVATION.RELU_N1_TO_1)
    yield op("CONV_2D", image, *weights_and_bias(dtype, 6, 3, 3, 2), options=how, like=result)
    yield op("FULLY_CONNECTED", image, *dense, options=options("FullyConnected", **relu6))
    yield op(
        "FULLY_CONNECTED",
        image,
        dense[0],
        None,
        options=options("FullyConnected", keepNumDims=True),
    )
    for kind in "Add", "Sub", "Mul":
        how = options(kind, fusedActivationFunction=ACTIVATION.RELU)
        yield op(kind.upper(), image, other, options=how, like=result)
    yield from (op(kind, image, values(dtype, 4)) for kind in ["MAXIMUM", "MINIMUM"])
    yield op("PRELU", image, values(dtype, 1, 1, 4, scale=0.005), like=result)
    yield from (
        op(kind, image, like=result)
        for kind in ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"]
    )
    yield op("LEAKY_RELU", image, options=options("LeakyRelu", alpha=0.2), like=result)
    yield op("LOGISTIC", image, like=fraction)
    yield op("TANH", image, like=values(dtype, scale=1 / 128, offset=0))
    yield op("SOFTMAX", image, options=options("Softmax", beta=0.7), like=fraction)
    yield op(
        "L2_NORMALIZATION",
        image,
        options=options("L2Norm"),
        like=values(dtype, scale=1 / 128, offset=0),
    )
    yield from (op("GELU", image, options=options("Gelu", approximate=a)) for a in [False, True])
    yield op("MEAN", image, [1, 2], options=options("Reducer", keepDims=True), like=result)
    for kind in "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN":
        yield op(kind, image, [-1, 0], options=options("Reducer"))
    for corners, centers in (False, False), (True, False), (False, True):
        for kind, table in ("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor"):
            how = options(f"Resize{table}", alignCorners=corners, halfPixelCenters=centers)
            yield op(f"RESIZE_{kind}", image, [14, 4], options=how)


def float_only():
    image, positive = given(values(f32, 2, 3, 5, 4)), given(RANDOM.uniform(0.2, 3, 4).astype(f32))
    yield from (
        op(kind, image)
        for kind in ["ABS", "CEIL", "ELU", "EXP", "FLOOR", "LOG_SOFTMAX", "NEG", "SQUARE"]
    )
    yield from (op(kind, positive) for kind in ["LOG", "RSQRT", "SQRT"])
    yield from (op(kind, image) for kind in ["COS", "SIGN", "SIN"])
    yield op("ROUND", given(np.arange(-3, 3, 0.25, f32)))
    yield from (op(kind, image, values(f32, 4)) for kind in ["FLOOR_DIV", "FLOOR_MOD"])
    yield op("ATAN2", image, values(f32, 2, 3, 5, 4))
    yield op("REDUCE_PROD", image, [1, -1], options=options("Reducer"))
    for exclusive, reverse in product([False, True], repeat=2):
        yield op(
            "CUMSUM", image, -2, options=options("Cumsum", exclusive=exclusive, reverse=reverse)
        )
    yield op("L2_POOL_2D", image, options=window("Pool2D", SAME, 2, filterHeight=2, filterWidth=3))
    for low, high, bits in (-1.3, 2.9, 8), (0.5, 3, 4):
        yield op("FAKE_QUANT", image, options=options("FakeQuant", min=low, max=high, numBits=bits))
    yield op("DIV", image, positive, options=options("Div"))
    yield op("POW", positive, image)
    yield op("SQUARED_DIFFERENCE", image, positive)
    yield op("ADD_N", image, values(f32, 2, 3, 5, 4), image)
    for a, b in product([False, True], repeat=2):
        operands = given(values(f32, 2, 1, 4, 4)), given(values(f32, 3, 4, 4))
        yield op("BATCH_MATMUL", *operands, options=options("BatchMatMul", adjX=a, adjY=b))
    yield op("CAST", image, like=0)
    yield op("CAST", given(values(u8, 9)), like=image)
    yield op("ADD", image, op("DEQUANTIZE", np.float16([1.5, -2, 0.1, 7]), like=image))
    yield op("ADD", image, op("FILL", [5, 1], f32(3), like=image))
    yield op("ADD", image, op("ZEROS_LIKE", image))
    yield op("ADD", image, op("RANGE", f32(1), f32(2.6), f32(0.5)))
    yield op("ADD", given([1, 2]), op("RANK", image, like=0))
    shape = op("SHAPE", image, options=options("Shape", outType=schema.TensorType.INT32), like=0)
    batch = op(
        "STRIDED_SLICE", shape, [0], [1], [1], options=options("StridedSlice", shrinkAxisMask=1)
    )
    yield op("RESHAPE", image, op("PACK", batch, -1, options=options("Pack", valuesCount=2)))


def conversions():
    real, signed, unsigned = (given(values(dtype, 3, 20)) for dtype in (f32, i8, u8))
    wide = given(values(i16, 3, 20))
    for source, target in product([real, signed, unsigned], [i8, u8]):
        yield op("QUANTIZE", source, like=values(target, scale=0.04, offset=-30))
    yield from (op("DEQUANTIZE", source, like=real) for source in (signed, unsigned, wide))
    yield op(
        "CONCATENATION",
        unsigned,
        values(u8, 1, 20, scale=0.02),
        options=options("Concatenation"),
        like=values(u8, scale=0.04),
    )
    how = options("BatchMatMul", adjY=True)
    yield op(
        "BATCH_MATMUL", signed, given(values(i8, 4, 20)), options=how, like=values(i8, scale=0.3)
    )
    yield from (op("QUANTIZE", source, like=values(i16, scale=0.04)) for source in (real, signed))
    yield op("QUANTIZE", wide, like=signed)


def int8_only():
    """What quantized transformers add to the operators of vision models."""
    x, result = given(values(i8, 3, 40)), values(i8, scale=0.05, offset=-11)
    positive = given(Tensor(RANDOM.integers(-120, 128, (3, 40), i8), 0.02, -128))
    yield from (op(kind, x, like=result) for kind in ["ABS", "ELU", "EXP"])
    yield from (op(kind, positive, like=result) for kind in ["LOG", "RSQRT", "SQRT"])
    yield op("SQUARED_DIFFERENCE", x, given(values(i8, 3, 1, scale=0.01)), like=result)
    # LiteRT's DIV overflows where the dividend is a single step.
    yield op(
        "DIV",
        replace(positive, array=positive.array[::-1].copy()),
        positive,
        options=options("Div"),
        like=result,
    )
    yield op("LOG_SOFTMAX", x, like=values(i8, scale=1 / 16, offset=127))


def wide_activations():
    """int16 activations with int8 weights."""
    image, other = given(values(i16, 2, 7, 9, 4)), given(values(i16, 9, 1, scale=0.02))
    result, fraction = values(i16, scale=0.05), values(i16, scale=1 / 128)
    how = window("Conv2D", SAME, 2, 1, fusedActivationFunction=ACTIVATION.RELU6)
    yield op("CONV_2D", image, *weights_and_bias(i16, 6, 2, 3, 4), options=how, like=result)
    how = window("DepthwiseConv2D", VALID, 1, 2, depthMultiplier=1)
    operands = weights_and_bias(i16, 1, 3, 3, 4, axis=3)
    yield op("DEPTHWISE_CONV_2D", image, *operands, options=how, like=result)
    operands = weights_and_bias(i16, 5, 4)
    yield op("FULLY_CONNECTED", image, *operands, options=options("FullyConnected"), like=result)
    how = options("BatchMatMul", adjY=True)
    yield op("BATCH_MATMUL", image, image, options=how, like=values(i16, scale=0.3))
    how = window("Pool2D", SAME, 2, 3, filterHeight=2, filterWidth=4)
    yield from (op(f"{kind}_POOL_2D", image, options=how) for kind in ["MAX", "AVERAGE"])
    for kind in "Add", "Sub", "Mul":
        yield op(kind.upper(), image, other, options=options(kind), like=result)
    yield from (op(kind, image, like=result) for kind in ["RELU", "RELU6", "ABS"])
    yield op("LEAKY_RELU", image, options=options("LeakyRelu", alpha=0.2), like=result)
    yield op("MEAN", image, [1, 2], options=options("Reducer"), like=fraction)


def transposed_convolutions(dtype):
    image = given(values(dtype, 2, 4, 5, 3))
    weights, bias = weights_and_bias(dtype, 5, 3, 2, 3)
    result = values(dtype, scale=0.05)
    for padding, y, x, size in (
        (SAME, 2, 2, [8, 10]),
        (SAME, 2, 3, [7, 13]),
        (SAME, 1, 1, [4, 5]),
        (VALID, 2, 1, [9, 6]),
        (VALID, 4, 3, [17, 16]),
    ):
        how = window("TransposeConv", padding, y, x)
        yield op("TRANSPOSE_CONV", [2, *size, 5], weights, image, bias, options=how, like=result)
    how = window("TransposeConv", SAME, 2, 2, fusedActivationFunction=ACTIVATION.RELU)
    yield op("TRANSPOSE_CONV", [2, 8, 10, 5], weights, image, options=how, like=result)


def volumes():
    volume = given(values(f32, 2, 5, 6, 7, 3))
    strides = {"strideD": 2, "fusedActivationFunction": ACTIVATION.RELU}
    for padding, size in (SAME, [10, 6, 21]), (VALID, [11, 7, 22]):
        how = window("Conv3D", padding, 1, 3, dilationHFactor=2, dilationDFactor=2, **strides)
        yield op("CONV_3D", volume, values(f32, 3, 2, 4, 3, 5), values(f32, 5), options=how)
        operands = [2, *size, 5], values(f32, 3, 2, 4, 5, 3), volume, values(f32, 5)
        how = window("Conv3D", padding, 1, 3, **strides)
        yield op("CONV_3D_TRANSPOSE", *operands, options=how, like=volume)


def integers():
    a, b = given(RANDOM.integers(-99, 99, (3, 8), np.int32)), given([7, -3, 1, 12, -40, 5, 2, 9])
    yield from (op(kind, a, b) for kind in ["FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR", "MAXIMUM"])
    yield from (op(k.upper(), a, b, options=options(k)) for k in ["Add", "Sub", "Mul", "Div"])
    yield op("RIGHT_SHIFT", a, [0, 1, 2, 3, 4, 5, 6, 31])
    yield from (op(kind, a) for kind in ["SIGN", "NEG", "ABS"])
    yield from (op(kind, a, [0], options=options("Reducer")) for kind in ["SUM", "REDUCE_PROD"])
    yield op("CUMSUM", a, 1, options=options("Cumsum", exclusive=True))
    yield from (op("CAST", a, like=np.zeros((), t)) for t in [bool, u8, np.uint32, np.int64])
    yield from (op("BITCAST", a, like=np.zeros((), t)) for t in [np.uint32, u8, i16])
    yield op("BITCAST", given(np.int16([[1, -2], [3, 4]])), like=a)
    yield op("BROADCAST_TO", a, op("BROADCAST_ARGS", [2, 1, 1], [3, 8]))


def movement(dtype):
    image = given(values(dtype, 2, 4, 6, 8))
    thin = given(values(dtype, 1, 3, 1, 2))
    yield op("RESHAPE", image, [4, -1])
    yield op("RESHAPE", image, options=options("Reshape", newShape=[-1, 3]))
    yield op("SQUEEZE", thin, options=options("Squeeze"))
    yield op("SQUEEZE", thin, options=options("Squeeze", squeezeDims=[-2]))
    yield op("EXPAND_DIMS", image, -1)
    yield op("TRANSPOSE", image, [0, 3, 1, 2])
    yield op(
        "CONCATENATION", image, values(dtype, 2, 4, 1, 8), options=options("Concatenation", axis=-2)
    )
    yield op("PACK", image, image, options=options("Pack", valuesCount=2, axis=-2))
    yield op("UNPACK", image, options=options("Unpack", num=4, axis=1), outputs=4)
    yield op("SPLIT", 2, image, options=options("Split", numSplits=3), like=image, outputs=3)
    yield op("SPLIT_V", image, [1, -1, 2], -1, options=options("SplitV", numSplits=3), outputs=3)
    yield op("SLICE", image, [1, 0, 2, 3], [1, -1, 3, -1])
    for masks in (
        {},
        {"beginMask": 0b110, "endMask": 0b101},
        {"shrinkAxisMask": 0b011},
        {"ellipsisMask": 0b010},
        {"ellipsisMask": 0b001, "newAxisMask": 0b010},
    ):
        how = options("StridedSlice", **masks)
        yield op("STRIDED_SLICE", image, [1, -3, 4], [2, 9, 0], [1, 1, -2], options=how)
    how = options("StridedSlice", offset=True)
    yield op("STRIDED_SLICE", image, [0, 1, 2, 3], [1, 2, 3, 4], [1, 1, 1, 2], options=how)
    yield op("REVERSE_V2", image, [2])
    amounts = [[0, 0], [1, 2], [3, 0], [0, 1]]
    yield op("PAD", image, amounts)
    yield op("PADV2", image, amounts, values(dtype, 1))
    yield from (
        op("MIRROR_PAD", image, amounts, options=options("MirrorPad", mode=m)) for m in [0, 1]
    )
    yield op("GATHER", image, given([[3, 0], [1, 1]]), options=options("Gather", axis=1))
    yield op("TILE", thin, [2, 1, 3, 2])
    yield op("BROADCAST_TO", thin, [2, 3, 4, 2])
    yield op("SPACE_TO_DEPTH", image, options=options("SpaceToDepth", blockSize=2))
    yield op("DEPTH_TO_SPACE", image, options=options("DepthToSpace", blockSize=2))
    yield op("SPACE_TO_BATCH_ND", image, [3, 2], [[1, 1], [0, 2]])
    yield op("SPACE_TO_BATCH_ND", given(values(dtype, 2, 5, 3)), [2], [[1, 0]])
    yield op("BATCH_TO_SPACE_ND", given(values(dtype, 12, 2, 3, 5)), [3, 2], [[1, 0], [1, 2]])
    yield op("BATCH_TO_SPACE_ND", given(values(dtype, 4, 3, 5)), [2], [[0, 1]])
    relabelled = op("RESHAPE", image, [-1], like=values(dtype, scale=0.5, offset=-40))
    yield relabelled if dtype == f32 else op("DEQUANTIZE", relabelled, like=f32(0))


ROUNDED = [
    *(root for dtype in (f32, i8, u8) for root in arithmetic(dtype)),
    *(root for dtype in (f32, i8, u8, i16) for root in transposed_convolutions(dtype)),
    *conversions(),
    *int8_only(),
    *wide_activations(),
]


@pytest.mark.parametrize("root", ROUNDED, ids=name_of)
def test_is_within_a_step_of_litert(ferrule, tmp_path, root):
    assert_matches(ferrule, tmp_path, root, steps=1)


@pytest.mark.parametrize(
    "root", [*float_only(), *volumes(), *integers(), *movement(f32), *movement(i8)], ids=name_of
)
def test_matches_litert(ferrule, tmp_path, root):
    assert_matches(ferrule, tmp_path, root)


def test_local_response_matches_the_optimized_kernel(ferrule, tmp_path):
    """LiteRT's reference kernel leaves out the last channel of the window."""
    how = options("LocalResponseNormalization", radius=2, bias=2, alpha=0.3, beta=0.75)
    root = op("LOCAL_RESPONSE_NORMALIZATION", given(values(f32, 2, 3, 5, 7)), options=how)
    assert_matches(ferrule, tmp_path, root, kernels=OPTIMIZED)


def test_a_fused_tanh_is_applied(ferrule, tmp_path):
    """LiteRT's own kernel ignores it."""
    a, b = given(values(f32, 9)), given(values(f32, 9))
    fused = op("ADD", a, b, options=options("Add", fusedActivationFunction=ACTIVATION.TANH))
    assert_matches(ferrule, tmp_path, fused, oracle=op("TANH", op("ADD", a, b)))


IMAGE = given(values(i8, 1, 5, 5, 4))
WEIGHTS, BIAS = weights_and_bias(i8, 6, 3, 3, 4)


def convolution(image=IMAGE, weights=WEIGHTS, bias=BIAS, stride=1, **fields):
    return op("CONV_2D", image, weights, bias, options=window("Conv2D", SAME, stride, **fields))


def with_dead_channel(scale):
    return replace(WEIGHTS, scale=np.concatenate([[scale], WEIGHTS.scale[1:]]))


REAL_IMAGE, REAL_BIAS = given(values(f32, 1, 5, 5, 4)), values(f32, 6)
REAL_WEIGHTS = (WEIGHTS.array * WEIGHTS.scale.reshape(-1, 1, 1, 1)).astype(f32)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        pytest.param(convolution(bias=replace(BIAS, scale=None)), convolution(), id="bare-bias"),
        pytest.param(convolution(bias=replace(BIAS, axis=3)), convolution(), id="bias-axis"),
        *(
            pytest.param(
                convolution(weights=with_dead_channel(scale)),
                convolution(weights=with_dead_channel(1e-9)),
                id=f"scale-{scale}",
            )
            for scale in [0, 1e-44]
        ),
        pytest.param(
            convolution(
                replace(REAL_IMAGE, scale=np.zeros(0)), REAL_WEIGHTS, replace(REAL_BIAS, scale=0.5)
            ),
            convolution(REAL_IMAGE, REAL_WEIGHTS, REAL_BIAS),
            id="quantized-floats",
        ),
        # LiteRT would round the activations to 8 bits here.
        pytest.param(
            convolution(REAL_IMAGE, WEIGHTS, REAL_BIAS),
            convolution(REAL_IMAGE, REAL_WEIGHTS, REAL_BIAS),
            id="dynamic-range",
        ),
    ],
)
def test_accepts_what_converters_write(ferrule, tmp_path, odd, plain, backend):
    model, inputs = build(odd)
    expected = run_litert(*build(plain))
    assert_agrees(ferrule, tmp_path, serialize(model), inputs, backend, expected, steps=1)


def test_an_open_extent_takes_the_size_of_the_input(ferrule, tmp_path):
    model, inputs = build(convolution())
    expected = run_litert(model, inputs)
    declared = model.subgraphs[0].tensors[0]
    declared.shape, declared.shapeSignature = [1, 1, 1, 4], [1, -1, -1, 4]
    assert_agrees(ferrule, tmp_path, serialize(model), inputs, "cpu", expected, steps=1)


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (convolution(stride=0), "the stride 0"),
        (convolution(fusedActivationFunction=ACTIVATION.SIGN_BIT), "activation 5 needs floats"),
        (convolution(weights=with_dead_channel(-1)), "the scale -1 is not a positive number"),
        (convolution(weights=replace(WEIGHTS, axis=1)), "6 scales do not fit axis 1"),
        (convolution(bias=[1, 2]), "the bias is 2, for 6 outputs"),
        (
            op(
                "FULLY_CONNECTED",
                IMAGE,
                values(i8, 4, 4),
                options=options("FullyConnected", weightsFormat=1),
            ),
            "shuffled weights",
        ),
        (op("SPACE_TO_BATCH_ND", IMAGE, [2, 0], [[0, 1], [0, 1]]), "blocks of 2x0"),
        (op("BATCH_TO_SPACE_ND", IMAGE, [1, 1], [[0, -1], [0, 0]]), "a margin is negative"),
        (op("TRANSPOSE_CONV", [1, 5], WEIGHTS, IMAGE), "cannot give the shape 1x5"),
        (op("FAKE_QUANT", REAL_IMAGE, options=options("FakeQuant", max=1)), "2 to 16 bits"),
        (op("RESHAPE", IMAGE, [-1], like=f32(0)), "gives int8, but declares float32"),
        (op("SLICE", IMAGE, [0, 3, 0, 0], [1, 3, 1, 1]), "outside an axis of 5"),
        (op("ADD", IMAGE, np.complex128([1])), "the tensor type 11 is not supported"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_refuses_with_the_layer_and_cause(ferrule, tmp_path, root, cause):
    model, inputs = build(root)
    line = refusal(ferrule, tmp_path, serialize(model), inputs)
    assert f"layer 0 '{model.subgraphs[0].tensors[-1].name}' ({root.kind})" in line
    assert cause in line
