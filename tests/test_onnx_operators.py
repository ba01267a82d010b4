"""Each ONNX operator, in a small generated model, against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest
from agreement import BACKENDS, assert_agrees, refusal
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import assert_matches, case, f32, integers, narrow, positive, reals, u8
from onnx_models import build, given, op, run_onnx_runtime

INT64 = np.iinfo(np.int64)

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
    *(
        case(
            op("Cast", op("Cast", given(f32([0.1, 257, 2049, 1e-3])), to=to), to=TensorProto.INT32)
        )
        for to in [TensorProto.FLOAT16, TensorProto.BFLOAT16]
    ),
    case(op("Cast", given([300, -129, INT64.max]), to=TensorProto.INT8)),
    case(op("Add", given([INT64.max - 3, 2**53]), given([2, 1]))),
    case(op("Mul", given(np.int32([2**30, -3])), np.int32(6))),
    case(op("Mod", given([INT64.max, -7, 7]), given([10, 3, -3]))),
    case(op("Equal", given([2**53 + 1, 5]), [2**53, 5])),
    case(op("Add", MATRIX, op("Cast", narrow(TensorProto.BFLOAT16, reals(5)), to=1))),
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


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("root", "opset", "steps"), ARITHMETIC + IMAGES + MOVEMENT + CONSTANTS)
def test_matches_onnx_runtime(ferrule, tmp_path, root, opset, steps, backend):
    assert_matches(ferrule, tmp_path, root, opset, steps, backend)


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


@pytest.mark.parametrize("indices", [[1, 7, 14], [[0, 1], [1, 2], [2, 4]]])
def test_sparse_initializer(ferrule, tmp_path, indices):
    model, inputs = build(op("Add", MATRIX, reals(3)))
    values = model.graph.initializer.pop()
    places = numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [3, 5]))
    expected = run_onnx_runtime(model, inputs)
    assert_agrees(ferrule, tmp_path, model.SerializeToString(), inputs, "cpu", expected)


DOUBLE = f32([1, 1, 2, 2])


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (op("Relu", IMAGE, novelty=1), "the attribute 'novelty' is not supported"),
        (op("Resize", IMAGE, None, DOUBLE, mode="area"), "the mode 'area' is not supported"),
        (
            op("Conv", given(reals(1, 1, 2, 2, 2, 2)), reals(1, 1, 1, 1, 1, 1)),
            "1 to 3 spatial axes",
        ),
        (op("GatherElements", MATRIX, given([[3]])), "index 3 is outside an axis of 3"),
        (op("ScatterND", MATRIX, given([[0, -6]]), f32([1])), "index -6 is outside an axis of 5"),
        (op("TopK", MATRIX, [6]), "cannot take the best 6 of 5"),
        (op("Einsum", MATRIX, equation="ij->k"), "label 'k' is repeated, or on no operand"),
        (op("RNN", given(reals(4097, 1, 1)), reals(1, 1, 1), reals(1, 1, 1)), "the limit of 4096"),
        (op("RoiAlign", IMAGE, given(f32([[0, 0, 1e9, 1]])), [0]), "is too large"),
        (op("Conv", IMAGE, reals(6, 3, 1, 1)), "has 4 channels, but the filter takes 3"),
        (op("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[0, 1], ceil_mode=1), "the stride 0"),
        (op("Reshape", IMAGE, [5, -1]), "cannot reshape 2x4x7x9 to 5x-1"),
        (op("Split", IMAGE, [1, 2], outputs=2, axis=1), "do not cover an axis of 4"),
        (op("Dropout", IMAGE, f32(0.5), True), "training mode without a seed is not supported"),
        (op("QuantizeLinear", MATRIX, positive(3, 2), block_size=2), "do not fit blocks of 2"),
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
