"""Each TFLite operator, in a small generated model, against LiteRT's reference kernels."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from ai_edge_litert import schema_py_generated as schema
from tflite_models import Tensor, build, given, op, options, run_litert, serialize

RANDOM = np.random.default_rng(2)
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
ACTIVATION = schema.ActivationFunctionType
f32, i8, u8 = np.float32, np.int8, np.uint8


def values(dtype, *shape, scale=0.03, offset=5):
    """Random numbers. If they are quantized, the zero point is `offset` above the middle."""
    if dtype == f32:
        return Tensor(RANDOM.normal(0, 2, shape).astype(f32))
    limits = np.iinfo(dtype)
    array = RANDOM.integers(limits.min, limits.max + 1, shape, dtype)
    return Tensor(array, scale, offset + (128 if dtype == u8 else 0))


def weights_and_bias(dtype, *shape, axis=0):
    """For an input of the default scale. int8 has a scale for each index along `axis`."""
    count = shape[axis]
    if dtype == f32:
        return values(f32, *shape), values(f32, count)
    scale = RANDOM.uniform(0.001, 0.004, count) if dtype == i8 else 0.003
    weights = values(dtype, *shape, scale=scale, offset=0 if dtype == i8 else -9)
    weights.array[weights.array == -128] = 0  # The specification keeps int8 weights symmetric.
    weights.axis = axis
    return weights, Tensor(RANDOM.integers(-9000, 9000, count, np.int32), 0.03 * scale)


def window(kind, padding, y=1, x=1, **fields):
    return options(kind, padding=padding, strideH=y, strideW=x, **fields)


def case(root, steps=0):
    return pytest.param(root, steps, id=f"{root.kind}-{root.like.array.dtype}")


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
    wide = given(values(np.int16, 3, 20, scale=1e-4, offset=0))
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
    weights, bias = weights_and_bias(i8, 5, 20)
    bias = Tensor(bias.array.astype(np.int64) * 100, 1e-4 * weights.scale)
    yield op(
        "FULLY_CONNECTED",
        wide,
        weights,
        bias,
        options=options("FullyConnected"),
        like=replace(wide, scale=5e-4),
    )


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
    relabelled = op("RESHAPE", image, [-1], like=values(dtype, scale=0.5, offset=-40))
    yield relabelled if dtype == f32 else op("DEQUANTIZE", relabelled, like=f32(0))


CASES = [
    *(case(root, steps=1) for dtype in (f32, i8, u8) for root in arithmetic(dtype)),
    *(case(root, steps=1) for root in conversions()),
    *map(case, float_only()),
    *(case(root) for dtype in (f32, i8) for root in movement(dtype)),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("root", "steps"), CASES)
def test_matches_litert(ferrule, tmp_path, root, steps, backend):
    model, inputs = build(root)
    expected = run_litert(model, inputs)
    assert_agrees(ferrule, tmp_path, serialize(model), inputs, backend, expected, steps)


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
        (convolution(fusedActivationFunction=ACTIVATION.SIGN_BIT), "activation 5 is not supported"),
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
        (op("GATHER", IMAGE, [[0]], options=options("Gather", axis=1, batchDims=1)), "batch_dims"),
        (op("RESHAPE", IMAGE, given([-1])), "input 1 is computed at run time"),
        (op("RESHAPE", IMAGE, [-1], like=f32(0)), "gives int8, but declares float32"),
        (op("SLICE", IMAGE, [0, 3, 0, 0], [1, 3, 1, 1]), "outside an axis of 5"),
        (op("ADD", IMAGE, np.uint32([1])), "the tensor type 15 is not supported"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_refuses_with_the_layer_and_cause(ferrule, tmp_path, root, cause):
    model, inputs = build(root)
    line = refusal(ferrule, tmp_path, serialize(model), inputs)
    assert f"layer 0 '{model.subgraphs[0].tensors[-1].name}' ({root.kind})" in line
    assert cause in line
