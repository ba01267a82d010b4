"""ONNX's forms of quantization, and ONNX Runtime's own, against ONNX Runtime."""

import numpy as np
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from onnx import TensorProto
from onnx_cases import assert_matches, case, f32, i8, integers, narrow, positive, reals, u8
from onnx_models import build, given, op, run_onnx_runtime

IMAGE = given(reals(2, 4, 7, 9))
MATRIX = given(reals(3, 5))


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


def int4(*shape):
    return narrow(TensorProto.INT4, integers(i8, *shape, bound=7))


def round_trip(x, scale, zero_point, domain="", **attributes):
    steps = op(f"{domain}QuantizeLinear", x, scale, zero_point, **attributes)
    return op(f"{domain}DequantizeLinear", steps, scale, zero_point, **attributes)


def at_run_time(operand):
    x, scale, zero_point = operand
    return x, given(scale), given(zero_point)


FORMS = [
    case(round_trip(IMAGE, f32(0.25), narrow(TensorProto.INT4, -2))),
    case(round_trip(IMAGE, f32(0.25), narrow(TensorProto.UINT4, 9))),
    case(round_trip(IMAGE, positive(4), int4(4))),
    case(round_trip(IMAGE, f32(2**-12), np.uint16(30000))),
    case(round_trip(IMAGE, f32(2**-12), np.int16(-5), "com.microsoft:")),
    case(round_trip(IMAGE, positive(2, 4, 3, 9), integers(i8, 2, 4, 3, 9), axis=2, block_size=3)),
    case(round_trip(IMAGE, given(positive(7)), given(integers(u8, 7)), axis=2)),
    case(op("MatMul", MATRIX, op("DequantizeLinear", int4(5, 3), positive(3), int4(3)))),
    case(
        op("MatMul", MATRIX, op("DequantizeLinear", int4(5, 3), reals(3, 3), axis=0, block_size=2))
    ),
    case(op("DequantizeLinear", FILTER, given(f32(0.5)))),
    case(
        op(
            "QLinearConv",
            *at_run_time(OPERAND),
            FILTER,
            SCALES,
            np.zeros(6, i8),
            *map(given, RESULT),
            BIAS,
        ),
        steps=1,
    ),
    case(op("com.microsoft:QLinearAdd", *at_run_time(OPERAND), *OTHER, *RESULT), steps=1),
    case(
        op(
            "QLinearConv",
            given(integers(u8, 1, 4, 4, 3, 5)),
            *OPERAND[1:],
            integers(i8, 6, 2, 2, 3, 1, bound=63),
            SCALES,
            np.zeros(6, i8),
            *RESULT,
            BIAS,
            group=2,
            pads=[1] * 6,
        ),
        steps=1,
    ),
]

ROWS = given(integers(u8, 3, 5))
COLUMNS = integers(i8, 5, 6, bound=63)
ZEROS = integers(i8, 6, bound=9)
DYNAMIC = [
    *(
        case(op("DynamicQuantizeLinear", given(x), outputs=3))
        for x in [reals(3, 50), positive(9), np.zeros(4, f32)]
    ),
    case(op("ConvInteger", BYTES, integers(u8, 6, 4, 3, 3), given(u8(7)), u8(130), pads=[1] * 4)),
    case(op("ConvInteger", BYTES, integers(u8, 4, 1, 3, 2), group=4, strides=[2, 1])),
    case(op("MatMulInteger", ROWS, COLUMNS, given(u8(200)), ZEROS)),
    case(op("MatMulInteger", BYTES, given(integers(u8, 4, 6, 2)), u8(1), given(u8(77)))),
    case(op("com.microsoft:DynamicQuantizeMatMul", MATRIX, COLUMNS, SCALES, ZEROS, reals(6))),
    case(
        op(
            "com.microsoft:MatMulIntegerToFloat",
            ROWS,
            COLUMNS,
            given(f32(0.1)),
            SCALES,
            given(u8(3)),
            ZEROS,
            reals(6),
        )
    ),
    *(
        case(
            op(
                "com.microsoft:MatMulNBits",
                given(reals(2, 3, 40)),
                integers(u8, 5, 3, 2 * bits),
                reals(15),
                zero_points,
                None,
                reals(5),
                K=40,
                N=5,
                bits=bits,
                block_size=16,
            )
        )
        for bits, zero_points in [
            (4, None),
            (4, integers(u8, 10)),
            (4, reals(15)),
            (8, integers(u8, 15)),
        ]
    ),
]

PRODUCT = ROWS, f32(0.02), u8(120)
RUNTIME = [
    case(
        op("com.microsoft:QGemm", *PRODUCT, COLUMNS, SCALES, np.zeros(6, i8), BIAS, *RESULT),
        steps=1,
    ),
    case(
        op("com.microsoft:QGemm", *PRODUCT, COLUMNS.T, f32(0.01), i8(2), BIAS, transB=1, alpha=0.5)
    ),
    case(op("com.microsoft:QGemm", *PRODUCT, COLUMNS[:3], f32(0.01), i8(0), transA=1)),
    *(
        case(
            op(
                "com.microsoft:QLinearAveragePool",
                *OPERAND,
                f32(0.01),
                u8(99),
                kernel_shape=[3, 2],
                strides=[2, 2],
                pads=[1, 0, 1, 1],
                **how,
            ),
            steps=1,
        )
        for how in [{}, {"count_include_pad": 1}, {"channels_last": 1}]
    ),
    case(
        op("com.microsoft:QLinearGlobalAveragePool", *OPERAND, f32(0.005), u8(99), channels_last=1),
        steps=1,
    ),
    *(
        case(
            op("com.microsoft:QLinearSoftmax", *OPERAND, f32(1 / 256), u8(0), axis=2, opset=opset),
            steps=1,
        )
        for opset in [11, 13]
    ),
    case(
        op("com.microsoft:QLinearWhere", given(reals(5, 6) > 0), *OPERAND, *OTHER, *RESULT), steps=1
    ),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("root", "opset", "steps"), QUANTIZED + MEANINGS + FORMS + DYNAMIC + RUNTIME
)
def test_matches_onnx_runtime(ferrule, tmp_path, root, opset, steps, backend):
    assert_matches(ferrule, tmp_path, root, opset, steps, backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_quantized_mean_is_the_mean_between_conversions(ferrule, tmp_path, backend):
    """ONNX Runtime defines QLinearReduceMean, but has no kernel for it."""
    mean = op("ReduceMean", op("DequantizeLinear", *OPERAND), [1, -1], keepdims=0)
    (wanted,) = run_onnx_runtime(*build(op("QuantizeLinear", mean, *RESULT))).values()
    model, inputs = build(
        op("com.microsoft:QLinearReduceMean", *OPERAND, *RESULT, axes=[1, -1], keepdims=0)
    )
    expected = {model.graph.output[0].name: wanted}
    assert_agrees(ferrule, tmp_path, model.SerializeToString(), inputs, backend, expected, steps=1)


def test_refuses_a_packed_zero_point_whose_range_would_be_lost(ferrule, tmp_path):
    model, inputs = build(op("QuantizeLinear", MATRIX, f32(1), op("Identity", int4())))
    assert "narrower than a byte" in refusal(ferrule, tmp_path, model.SerializeToString(), inputs)
