"""TFLite's logic, ranking and indexing, against LiteRT's reference kernels."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_models import Tensor, given, op, options
from tflite_support import (
    RANDOM,
    assert_gives,
    assert_matches,
    assert_refused,
    f32,
    i8,
    name_of,
    reseed,
    u8,
    values,
)

reseed()

i64 = np.int64
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


def flags(*shape):
    return given(RANDOM.random(shape) < 0.5)


def indices(limit, *shape, dtype=np.int32):
    return given(RANDOM.integers(limit, size=shape, dtype=dtype))


def logic():
    a, b = flags(3, 1, 5), flags(4, 5)
    yield from (op(kind, a, b) for kind in ["LOGICAL_AND", "LOGICAL_OR"])
    yield op("LOGICAL_NOT", a)
    for kind in "REDUCE_ALL", "REDUCE_ANY":
        yield op(kind, flags(2, 20), [0], options=options("Reducer"))
    # Few values, so that some are equal.
    for dtype, scale in (f32, None), (i64, None), (i8, 0.25):
        x, y = (Tensor(RANDOM.integers(-2, 3, s).astype(dtype), scale) for s in [(9, 5), 5])
        yield from (op(kind, given(x), given(y), like=a) for kind in COMPARISONS)
    how = options("Bucketize", boundaries=[-1, 0, 2.5])
    yield op("BUCKETIZE", given(f32([[-3, -1, 0.5], [0, 2.5, 9]])), options=how, like=0)
    yield op("MATRIX_DIAG", given(values(f32, 2, 3)))
    for shape in (2, 3, 5), (2, 5, 3):
        yield op("MATRIX_SET_DIAG", given(values(f32, *shape)), given(values(f32, 2, 3)))


def picking(dtype):
    x, y = given(values(dtype, 3, 4, 5, 2)), given(values(dtype, 3, 4, 5, 2))
    yield from (op("SELECT", flags(*shape), x, y, like=x) for shape in [(3,), (3, 4, 5, 2)])
    yield op("SELECT_V2", flags(4, 1, 2), x, values(dtype, 5, 1), like=x)
    for axis, batch, shape in (2, 1, (3, 2, 2)), (2, 2, (3, 4, 6)), (1, -1, (3, 2)):
        how = options("Gather", axis=axis, batchDims=batch)
        yield op("GATHER", x, indices(4, *shape), options=how)
    yield from (op("GATHER_ND", x, indices(2, 6, 2, n, dtype=i64)) for n in [1, 3, 4])
    yield op("EMBEDDING_LOOKUP", indices(3, 7), values(dtype, 3, 4, 2), like=x)
    for kind, table in ("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin"):
        yield op(kind, x, 1, options=options(table, outputType=schema.TensorType.INT32), like=0)
        how = options(table, outputType=schema.TensorType.INT64)
        yield op(kind, given(values(dtype, 5, 700)), [-1], options=how, like=i64(0))
    yield op("TOPK_V2", given(values(dtype, 2, 3, 300)), 9, like=(x, 0))


def writing(dtype):
    x = given(values(dtype, 3, 4, 5, 2))
    for shape, start in (
        ((3, 1, 5, 2), [0, 2, 0, 0]),
        ((2, 2, 3, 1), [9, -1, 1, 1]),
        ((3, 4, 5, 2), [1, 1, 1, 1]),
    ):
        yield op("DYNAMIC_UPDATE_SLICE", x, given(values(dtype, *shape)), given(start))
    updates = given(values(dtype, 3, 5))
    yield op("SCATTER_ND", given([[2, 0], [0, 1], [1, 1]]), updates, [3, 2, 5], like=x)
    blank = values(dtype)
    for places, shape, filling in (
        ([[0, 1], [2, 3]], [3, 4], given(values(dtype, 2))),
        ([4, 1, 0], [6], values(dtype)),
        (2, [3], values(dtype)),
    ):
        how = options("SparseToDense")
        yield op("SPARSE_TO_DENSE", given(places), shape, filling, blank, options=how, like=x)


def others():
    x = given(values(f32, 3, 4, 5))
    for axis in 0, 1, -1:
        how = options("OneHot", axis=axis)
        yield op("ONE_HOT", given([[0, 3], [-1, 4]]), 4, f32(2), f32(-1), options=how, like=x)
    how = options("ReverseSequence", seqDim=2, batchDim=0)
    yield op("REVERSE_SEQUENCE", x, given([5, 1, 3]), options=how)
    yield op("SCATTER_ND", given([[1], [0], [1]]), x, [2, 4, 5], like=x)
    for kind in "MAX", "MIN", "PROD", "SUM":
        yield op(f"UNSORTED_SEGMENT_{kind}", given(values(f32, 4, 5)), given([1, -1, 1, 0]), 2)
    yield op("UNSORTED_SEGMENT_MAX", indices(9, 2, 3), given([[0, 2, 2], [0, 0, -5]]), 4)


def sized_by_values():
    yield from (op("WHERE", x, like=i64(0)) for x in [flags(3, 4, 2), given(f32([0, -0.5, 0, 2]))])
    for x, index in (indices(5, 20), i64(0)), (given(f32([2, 0.5, 2, -1, 0.5])), np.int32(0)):
        how = options("Unique", idxOutType=getattr(schema.TensorType, index.dtype.name.upper()))
        yield op("UNIQUE", x, options=how, like=(x, index))
    for x in given(values(f32, 4, 2, 3)), indices(9, 4):
        yield op("SEGMENT_SUM", x, given([0, 0, 1, 2]))


CASES = [
    *logic(),
    *(root for dtype in (f32, i8, u8) for root in picking(dtype)),
    *(root for dtype in (f32, i8) for root in writing(dtype)),
    *others(),
    *sized_by_values(),
]


@pytest.mark.parametrize("root", CASES, ids=name_of)
def test_matches_litert(ferrule, tmp_path, root):
    assert_matches(ferrule, tmp_path, root)


def test_quantized_scatter_adds_numbers_to_zero(ferrule, tmp_path):
    updates = given(Tensor(i8([7, -20, 9, 100, 100]), 0.03, 5))
    root = op("SCATTER_ND", given([[0], [2], [0], [3], [3]]), updates, [4], like=updates)
    assert_gives(ferrule, tmp_path, root, [i8([11, 5, -20, 127])])


DATA = given(values(f32, 3, 4))


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (op("GATHER", DATA, [[0]], options=options("Gather", axis=1, batchDims=1)), "batch axes"),
        (op("GATHER_ND", DATA, [[0, 4]]), "index 4"),
        (op("SEGMENT_SUM", values(f32, 2), [1, 0]), "the ids do not ascend"),
        (op("TOPK_V2", DATA, 5, like=(DATA, 0)), "the best 5 of 4"),
        (op("DYNAMIC_UPDATE_SLICE", DATA, values(f32, 1, 5), [0, 0]), "does not fit 3x4"),
        (op("UNSORTED_SEGMENT_SUM", DATA, [0, 0, 1], -1), "cannot make -1 segments"),
        (op("ONE_HOT", given([1]), -2, 1, 0), "the depth -2 is negative"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_refuses_with_the_cause(ferrule, tmp_path, root, cause):
    assert_refused(ferrule, tmp_path, root, cause)
