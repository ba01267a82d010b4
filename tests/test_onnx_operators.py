"""Each ONNX operator, in a small generated model, against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from onnx import TensorProto, helper, numpy_helper
from onnx_models import build, given, op, run_onnx_runtime

RANDOM = np.random.default_rng(1)
INT64 = np.iinfo(np.int64)
f32, i8, u8 = np.float32, np.int8, np.uint8


def reals(*shape, dtype=f32):
    return RANDOM.normal(0, 2, shape).astype(dtype)


def positive(*shape):
    return RANDOM.uniform(0.2, 3, shape).astype(f32)


def integers(dtype, *shape, bound=np.inf):
    limits = np.iinfo(dtype)
    return RANDOM.integers(max(limits.min, -bound), min(limits.max, bound) + 1, shape, dtype)


def case(root, opset=21, steps=0):
    details = [f"{k}={v}" for k, v in root.attributes.items() if isinstance(v, str | int)]
    return pytest.param(root, opset, steps, id="-".join([root.kind, *details]))


IMAGE = given(reals(2, 4, 7, 9))
LINE = given(reals(2, 4, 9))
MATRIX = given(reals(3, 5))
EMPTY = np.zeros(0, f32)

UNARY = "Abs Ceil Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish Neg Relu"
ARITHMETIC = [
    *(case(op(kind, IMAGE)) for kind in [*UNARY.split(), "Sigmoid", "Softplus", "Tanh"]),
    *(case(op(kind, given(positive(3, 5)))) for kind in ["Log", "Reciprocal", "Sqrt"]),
    case(op("Elu", IMAGE, alpha=0.3)),
    case(op("Gelu", IMAGE, approximate="tanh")),
    case(op("HardSigmoid", IMAGE, alpha=0.4, beta=0.3)),
    case(op("LeakyRelu", IMAGE, alpha=0.2)),
    case(op("Softplus", given(f32([-200, 0, 200])))),
    case(op("Clip", IMAGE, min=-1.0, max=2.0), opset=9),
    case(op("Clip", IMAGE, None, f32(1))),
    case(op("Clip", IMAGE, given(f32(-1)), f32(1))),
    case(op("Clip", given(integers(np.int32, 9)), np.int32(-(2**24) - 1), np.int32(2**24 + 1))),
    *(case(op(kind, IMAGE, given(positive(4, 1, 9)))) for kind in ["Add", "Sub", "Mul", "Div"]),
    case(op("Div", given(integers(np.int64, 9, bound=50)), 7)),
    case(op("Pow", given(positive(3, 5)), reals(5))),
    case(op("Pow", IMAGE, 2)),
    case(op("PRelu", IMAGE, reals(4, 1, 1))),
    *(case(op(kind, IMAGE, reals(9), reals(7, 1))) for kind in ["Max", "Mean", "Min", "Sum"]),
    *(case(op("Cast", IMAGE, to=to)) for to in [TensorProto.INT32, TensorProto.FLOAT16]),
    case(op("CastLike", given(integers(u8, 9)), f32(0))),
    *(
        case(op(kind, IMAGE, **axis), opset)
        for kind, axis, opset in product(["Softmax", "LogSoftmax"], [{}, {"axis": 2}], [11, 13])
    ),
    *(case(op(f"Reduce{kind}", IMAGE, [1, -1])) for kind in ["Max", "Mean", "Min", "Sum"]),
    case(op("ReduceMean", IMAGE, axes=[2, 3], keepdims=0), opset=13),
    case(op("ReduceSum", IMAGE, keepdims=0)),
    case(op("ReduceSum", IMAGE, noop_with_empty_axes=1)),
    case(op("BatchNormalization", IMAGE, reals(4), reals(4), reals(4), positive(4), epsilon=0.1)),
    case(op("BatchNormalization", MATRIX, reals(5), reals(5), reals(5), positive(5)), opset=9),
    case(op("InstanceNormalization", IMAGE, reals(4), reals(4))),
    case(op("LayerNormalization", IMAGE, reals(9))),
    case(op("LayerNormalization", IMAGE, reals(7, 9), reals(7, 9), axis=2, epsilon=0.1)),
    case(op("MatMul", IMAGE, reals(9, 5))),
    case(op("MatMul", IMAGE, given(reals(4, 9, 2)))),
    case(op("MatMul", IMAGE, reals(9))),
    case(op("MatMul", given(reals(7)), IMAGE)),
    case(op("Gemm", MATRIX, reals(5, 4))),
    case(op("Gemm", MATRIX, reals(4, 5), reals(4), transB=1, beta=0.5)),
    case(op("Gemm", MATRIX, reals(3, 4), reals(5, 1), transA=1, alpha=2.0)),
]

COORDINATES = ["asymmetric", "half_pixel", "half_pixel_symmetric", "align_corners"]
ROUNDINGS = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
INTERPOLATIONS = [{"mode": "linear"}, *({"nearest_mode": rounding} for rounding in ROUNDINGS)]
WINDOW = {"kernel_shape": [3, 2], "strides": [3, 2]}
IMAGES = [
    case(op("Conv", IMAGE, reals(6, 4, 3, 3))),
    case(
        op("Conv", IMAGE, reals(6, 2, 3, 2), reals(6), group=2, pads=[1, 0, 2, 1], strides=[2, 1])
    ),
    case(op("Conv", IMAGE, reals(8, 1, 3, 3), reals(8), group=4, dilations=[1, 2])),
    case(op("Conv", IMAGE, given(reals(3, 4, 1, 1)))),
    case(op("Conv", LINE, reals(5, 4, 3), reals(5), pads=[2, 1], strides=[2])),
    *(
        case(op("Conv", IMAGE, reals(3, 4, 2, 4), strides=[2, 2], auto_pad=mode))
        for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]
    ),
    *(case(op("MaxPool", IMAGE, **WINDOW, ceil_mode=ceil)) for ceil in [0, 1]),
    case(op("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)),
    case(op("MaxPool", IMAGE, **WINDOW, dilations=[2, 3])),
    case(op("MaxPool", LINE, kernel_shape=[3], auto_pad="SAME_UPPER")),
    *(
        case(
            op("AveragePool", IMAGE, **WINDOW, pads=[1, 1, 0, 1], ceil_mode=a, count_include_pad=b)
        )
        for a, b in product([0, 1], [0, 1])
    ),
    *(case(op(f"Global{kind}Pool", x)) for kind, x in product(["Average", "Max"], [IMAGE, LINE])),
    *(
        case(op("DepthToSpace", given(reals(1, 8, 2, 3)), blocksize=2, mode=m))
        for m in ["DCR", "CRD"]
    ),
    case(op("SpaceToDepth", given(reals(2, 3, 4, 6)), blocksize=2)),
    *(
        case(
            op("Resize", IMAGE, None, f32([1, 1, 2, 0.5]), coordinate_transformation_mode=c, **how)
        )
        for c, how in product(COORDINATES, INTERPOLATIONS)
    ),
    case(
        op(
            "Resize",
            IMAGE,
            None,
            None,
            [2, 4, 1, 20],
            mode="linear",
            coordinate_transformation_mode="pytorch_half_pixel",
        )
    ),
    case(
        op(
            "Resize",
            IMAGE,
            EMPTY,
            EMPTY,
            [2, 4, 10, 13],
            coordinate_transformation_mode="tf_half_pixel_for_nn",
            nearest_mode="floor",
        ),
        opset=11,
    ),
    case(op("Resize", IMAGE, None, None, [12, 5], axes=[3, 2], mode="linear")),
    case(op("Resize", IMAGE, None, f32([1, 2, 3, 1]), mode="linear")),
    case(op("Resize", LINE, None, f32([1, 1, 1.7]))),
    *(case(op("Resize", IMAGE, f32([1, 1, s, s])), opset=10) for s in [0.6, 1.5]),
    case(op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0]), opset=7),
    case(op("Upsample", IMAGE, f32([1, 1, 2, 1.5]), mode="linear"), opset=9),
]

MOVEMENT = [
    case(op("Reshape", IMAGE, [0, -1, 3])),
    case(op("Reshape", given(reals(0, 3)), [3, 0], allowzero=1)),
    *(case(op("Flatten", IMAGE, axis=axis)) for axis in [0, -1, 2, 4]),
    case(op("Squeeze", given(reals(1, 3, 1, 2)))),
    case(op("Squeeze", given(reals(1, 3, 1, 2)), axes=[-2]), opset=11),
    case(op("Unsqueeze", MATRIX, [-1, 0, 2])),
    case(op("Transpose", IMAGE)),
    case(op("Transpose", IMAGE, perm=[0, 2, 3, 1])),
    case(op("Concat", IMAGE, reals(2, 4, 0, 9), reals(2, 4, 3, 9), IMAGE, axis=-2)),
    case(op("Split", IMAGE, outputs=2, axis=1), opset=13),
    case(op("Split", IMAGE, outputs=3, axis=2, num_outputs=3)),
    case(op("Split", IMAGE, [2, 7], outputs=2, axis=-1)),
    case(op("Split", IMAGE, outputs=2, axis=1, split=[3, 1]), opset=11),
    case(op("Slice", IMAGE, starts=[1, -5], ends=[9, -1], axes=[1, 3]), opset=9),
    case(op("Slice", IMAGE, [1, 1], [INT64.max, 3])),
    case(op("Slice", IMAGE, [-1, 0, -99], [INT64.min, INT64.max, -99], [3, 2, 1], [-2, 3, -1])),
    case(op("Gather", IMAGE, -1, axis=1)),
    case(op("Gather", reals(5, 3), given([[0, -1], [2, 2]]))),
    case(op("Expand", given(reals(3, 1)), [2, 1, 4])),
    case(op("Tile", LINE, [2, 1, 3])),
    case(op("Pad", MATRIX, pads=[1, 0, 2, 3], value=1.5), opset=9),
    case(op("Pad", IMAGE, [2, -1, -3, 1], f32(7), [-1, 2])),
    *(case(op("Pad", MATRIX, [1, 3, 2, 0], mode=mode)) for mode in ["edge", "reflect", "wrap"]),
    case(op("Dropout", IMAGE, f32(0.5), False)),
]

BATCH = op("Unsqueeze", op("Gather", op("Shape", IMAGE), 0), [0])
OPEN = op("Constant", value_ints=[3, -1])
ONES = op("ConstantOfShape", op("Shape", OPEN), value=numpy_helper.from_array(np.int64([1])))
CONSTANTS = [
    case(op("Reshape", IMAGE, op("Concat", BATCH, [-1], axis=0))),
    case(op("Expand", given(reals(1, 4)), op("Where", op("Equal", OPEN, -1), ONES, OPEN))),
    case(op("Add", MATRIX, op("ConstantOfShape", [3, 1]))),
    case(op("Add", MATRIX, op("Range", f32(3), f32(0.6), f32(-0.5)))),
    case(op("Add", MATRIX, op("Constant", value_float=1.5))),
    case(op("Add", MATRIX, op("Constant", value_floats=[1.0, 2.0, 3.0, 4.0, 5.0]))),
    case(op("Mul", op("Size", IMAGE), op("Constant", value_int=2))),
    case(op("Shape", IMAGE, start=1, end=-1)),
    case(op("Concat", given([1]), op("Cast", [INT64.max - 1], to=TensorProto.INT64), axis=0)),
    *(
        case(op("Constant", value=helper.make_tensor("typed", kind, [3], [1, 0, -3])))
        for kind in [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT8]
    ),
]


def quantize(x, scale=0.05, zero_point=3, dtype=i8):
    return op("QuantizeLinear", x, f32(scale), dtype(zero_point))


def dequantize(x, scale=0.05, zero_point=3, dtype=i8):
    return op("DequantizeLinear", x, f32(scale), dtype(zero_point))


SCALES = positive(6) / 200
BYTES = given(integers(u8, 1, 4, 5, 6))
OPERAND = BYTES, f32(0.02), u8(120)
OTHER = given(integers(u8, 1, 4, 5, 6)), f32(0.03), u8(90)
RESULT = f32(0.06), u8(100)
# Seven bits keep ONNX Runtime's AVX2 kernels from saturating.
FILTER = integers(i8, 6, 4, 3, 3, bound=63)
BIAS = integers(np.int32, 6, bound=5000)
WEIGHTS = op("DequantizeLinear", FILTER, SCALES, axis=0)
QUANTIZED = [
    case(op("QuantizeLinear", IMAGE, f32(0.03)), steps=1),
    case(op("QuantizeLinear", IMAGE, positive(4) / 20, integers(i8, 4)), steps=1),
    case(op("QuantizeLinear", IMAGE, f32(0.001), output_dtype=TensorProto.INT16), steps=1),
    case(op("DequantizeLinear", *OPERAND)),
    case(op("DequantizeLinear", BYTES, SCALES, integers(u8, 6), axis=-1)),
    case(
        quantize(
            op(
                "Conv",
                op("DequantizeLinear", *OPERAND),
                WEIGHTS,
                op("DequantizeLinear", BIAS, SCALES * f32(0.02), axis=0),
                pads=[1] * 4,
            )
        ),
        steps=1,
    ),
    case(
        op("Conv", IMAGE, op("DequantizeLinear", FILTER, SCALES * f32([1, 0, 1, 1, 0, 1]), axis=0))
    ),
    case(op("QLinearConv", *OPERAND, FILTER, SCALES, np.zeros(6, i8), *RESULT, BIAS), steps=1),
    case(
        op("QLinearConv", *OPERAND, integers(u8, 4, 1, 3, 3), f32(0.01), u8(130), *RESULT, group=4),
        steps=1,
    ),
    case(
        op(
            "QLinearMatMul",
            *OPERAND,
            integers(i8, 6, 6, bound=63),
            SCALES,
            np.zeros(6, i8),
            *RESULT,
        ),
        steps=1,
    ),
    *(
        case(op(f"com.microsoft:QLinear{kind}", *OPERAND, *OTHER, *RESULT), steps=1)
        for kind in ["Add", "Mul"]
    ),
    *(
        case(op(f"com.microsoft:QLinear{kind}", *OPERAND, f32(0.005), u8(40)), steps=1)
        for kind in ["Sigmoid", "LeakyRelu", "GlobalAveragePool"]
    ),
    case(op("com.microsoft:QLinearConcat", *RESULT, *OPERAND, *OTHER, axis=1), steps=1),
]

# To ONNX, what QuantizeLinear gives is plain integers, and what DequantizeLinear gives is floats.
ON_GRID = given(integers(i8, 1, 2, 4, 4, bound=50).astype(f32))
INTEGERS = quantize(ON_GRID, 1, 20)
TABLE = dequantize(integers(i8, 5, 3))
MEANINGS = [
    case(op("Cast", INTEGERS, to=TensorProto.FLOAT)),
    case(op("Cast", quantize(f32([1, 2, 3]), 0.5), to=TensorProto.FLOAT)),
    case(op("Relu", INTEGERS)),
    case(op("Concat", INTEGERS, quantize(ON_GRID, 0.5, -7), axis=1)),
    case(dequantize(op("Pad", INTEGERS, [0, 0, 1, 1] * 2), 1, 20)),
    case(dequantize(op("MaxPool", INTEGERS, kernel_shape=[2, 2]), 1, 20)),
    case(dequantize(op("Transpose", INTEGERS), 0.25, -4)),
    case(op("Relu", op("Gather", TABLE, given([4, 0])))),
    case(op("Pad", TABLE, [1, 1, 1, 1], f32(99.01))),
    case(op("Concat", TABLE, given(reals(2, 3)), axis=0)),
    case(op("Reshape", WEIGHTS, [4, -1])),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("root", "opset", "steps"), ARITHMETIC + IMAGES + MOVEMENT + CONSTANTS + QUANTIZED + MEANINGS
)
def test_matches_onnx_runtime(ferrule, tmp_path, root, opset, steps, backend):
    model, inputs = build(root, opset)
    expected = run_onnx_runtime(model, inputs)
    assert_agrees(ferrule, tmp_path, model.SerializeToString(), inputs, backend, expected, steps)


@pytest.mark.parametrize("backend", BACKENDS)
def test_float16_computes_in_float32(ferrule, tmp_path, backend):
    image, weights = reals(1, 3, 5, 5, dtype=np.float16), reals(4, 3, 3, 3, dtype=np.float16)

    def network(dtype):
        return build(op("Sigmoid", op("Conv", given(image.astype(dtype)), weights.astype(dtype))))

    exact = {name: y.astype(np.float16) for name, y in run_onnx_runtime(*network(f32)).items()}
    model, inputs = network(np.float16)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    assert_agrees(ferrule, tmp_path, model.SerializeToString(), inputs, backend, exact)


def reverse_nodes(graph):
    graph.node.reverse()


def open_extents(graph):
    for dim in graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = "n"


def list_initializer_as_input(graph):
    graph.input.append(helper.make_tensor_value_info("constant0", TensorProto.FLOAT, [3, 1]))


def name_unused_mask(graph):
    graph.node[-1].output.append("mask")


def expose_input(graph):
    graph.output.append(graph.input[0])


@pytest.mark.parametrize(
    "edit", [reverse_nodes, open_extents, list_initializer_as_input, name_unused_mask, expose_input]
)
def test_accepts_what_exporters_write(ferrule, tmp_path, edit):
    model, inputs = build(op("Dropout", op("Relu", op("Add", MATRIX, reals(3, 1)))), opset=10)
    edit(model.graph)
    expected = run_onnx_runtime(model, inputs)
    assert_agrees(ferrule, tmp_path, model.SerializeToString(), inputs, "cpu", expected)


DOUBLE = f32([1, 1, 2, 2])


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (op("Relu", IMAGE, novelty=1), "the attribute 'novelty' is not supported"),
        (op("Resize", IMAGE, None, DOUBLE, mode="cubic"), "the mode 'cubic' is not supported"),
        (op("Resize", IMAGE, None, DOUBLE, antialias=1), "antialias = 1 is not supported"),
        (op("Resize", IMAGE, None, f32([2, 1, 1, 1])), "only the height and width"),
        (
            op("Resize", IMAGE, None, DOUBLE, coordinate_transformation_mode="tf_crop_and_resize"),
            "'tf_crop_and_resize' is not supported",
        ),
        (op("Conv", given(reals(1, 1, 3, 3, 3)), reals(1, 1, 1, 1, 1)), "1 or 2 spatial axes"),
        (op("Conv", IMAGE, reals(6, 3, 1, 1)), "has 4 channels, but the filter takes 3"),
        (op("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[0, 1], ceil_mode=1), "the stride 0"),
        (op("MaxPool", IMAGE, outputs=2, **WINDOW), "the optional output 'MaxPool0_1'"),
        (op("Reshape", IMAGE, given([-1])), "input 1 is computed at run time"),
        (op("Reshape", IMAGE, [5, -1]), "cannot reshape 2x4x7x9 to 5x-1"),
        (op("Split", IMAGE, [1, 2], outputs=2, axis=1), "do not cover an axis of 4"),
        (op("Dropout", IMAGE, f32(0.5), True), "training mode is not supported"),
        (op("DequantizeLinear", BYTES, f32(1), block_size=2), "block_size = 2 is not supported"),
        (op("Cast", IMAGE, to=TensorProto.STRING), "strings are not supported"),
        (op("Range", 0, 5, 0), "in steps of 0"),
        (op("Add", IMAGE), "input 1 is missing"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_refuses_with_the_layer_and_cause(ferrule, tmp_path, root, cause):
    model, inputs = build(root)
    line = refusal(ferrule, tmp_path, model.SerializeToString(), inputs)
    assert f"layer 0 '{root.kind}0' ({root.kind})" in line
    assert cause in line
