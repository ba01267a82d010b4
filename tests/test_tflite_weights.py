"""The compact forms in which TFLite files store weights, against LiteRT."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_models import Tensor, given, op, options
from tflite_support import (
    OPTIMIZED,
    RANDOM,
    SAME,
    assert_matches,
    assert_refused,
    f32,
    i8,
    name_of,
    reseed,
    u8,
    values,
    weights_and_bias,
    window,
)

reseed()
setup_function = reseed


def narrow(weights, kind="INT4"):
    """The same scales over random integers that share their bytes."""
    bits = int(kind[-1])
    array = RANDOM.integers(1 - 2 ** (bits - 1), 2 ** (bits - 1), weights.array.shape, i8)
    fields = np.pad(array.ravel() % 2**bits, (0, -array.size % (8 // bits))).reshape(-1, 8 // bits)
    stored = (fields << np.arange(0, 8, bits)).sum(axis=1).astype(u8)
    return replace(weights, array=array, type=kind, stored=stored)


def sparse(weights, block=None, index_type="Int32"):
    """Drops half of the blocks along the last axis, and compresses that axis."""
    shape = weights.array.shape
    rows, columns = block or (1, 1)
    cut = weights.array.reshape(-1, rows, shape[-1] // columns, columns).transpose(0, 2, 1, 3)
    kept = RANDOM.random(cut.shape[:2]) < 0.5
    array = (cut * kept[..., None, None]).transpose(0, 2, 1, 3).reshape(shape)

    vector = getattr(schema, f"{index_type}VectorT")
    kind = getattr(schema.SparseIndexVector, f"{index_type}Vector")
    segments, indices = vector([0, *np.cumsum(kept.sum(axis=1))]), vector(list(kept.nonzero()[1]))
    compressed = schema.DimensionMetadataT(1, 0, kind, segments, kind, indices)
    blocked = [(len(shape) - 2 + i, size) for i, size in enumerate((rows, columns)) if size > 1]
    levels = [
        *(schema.DimensionMetadataT(0, extent) for extent in (*shape[:-2], shape[-2] // rows)),
        compressed,
        *(schema.DimensionMetadataT(0, size) for _, size in blocked),
    ]
    sparsity = schema.SparsityParametersT(range(len(levels)), [a for a, _ in blocked], levels)
    return replace(weights, array=array, stored=cut[kept], sparsity=sparsity)


def dense_layer(x, weights, bias=None, **more):
    return op("FULLY_CONNECTED", x, weights, bias, options=options("FullyConnected"), **more)


def conv(x, weights, bias):
    return op("CONV_2D", x, weights, bias, options=window("Conv2D", SAME))


def int4_layers():
    image = given(values(i8, 1, 5, 5, 3))
    weights, bias = weights_and_bias(i8, 5, 3, 3, 3)
    yield conv(image, narrow(weights), bias)
    weights, bias = weights_and_bias(i8, 1, 3, 3, 3, axis=3)
    how = window("DepthwiseConv2D", SAME, depthMultiplier=1)
    yield op("DEPTHWISE_CONV_2D", image, narrow(weights), bias, options=how)
    weights, bias = weights_and_bias(i8, 7, 32)
    for kind in "INT4", "INT2":
        yield dense_layer(given(values(i8, 3, 32)), narrow(weights, kind), bias)
    yield op("ADD", given(values(f32, 7, 32)), op("DEQUANTIZE", narrow(weights), like=f32(0)))


def tables():
    ids = given([4, 0, 4, 2])
    per_row, _ = weights_and_bias(i8, 5, 8)
    for table in per_row, replace(per_row, scale=0.1), narrow(per_row):
        yield op("EMBEDDING_LOOKUP", ids, table, like=f32(0))


def sparse_layers():
    x, image = given(values(f32, 3, 16)), given(values(f32, 1, 4, 4, 8))
    yield from (
        dense_layer(x, sparse(values(f32, 6, 16), b), values(f32, 6)) for b in [None, (1, 4)]
    )
    for block, index_type in (None, "Uint8"), ((2, 4), "Uint16"), ((2, 1), "Int32"):
        yield dense_layer(x, op("DENSIFY", sparse(values(f32, 6, 16), block, index_type)))
    half = sparse(Tensor(values(f32, 5, 1, 2, 8).array.astype(np.float16)))
    yield conv(image, op("DEQUANTIZE", op("DENSIFY", half), like=image), values(f32, 5))
    weights, bias = weights_and_bias(i8, 5, 3, 3, 8)
    yield conv(given(values(i8, 1, 4, 4, 8)), op("DENSIFY", sparse(weights)), bias)


@pytest.mark.parametrize("root", [*int4_layers(), *tables(), *sparse_layers()], ids=name_of)
def test_matches_litert(ferrule, tmp_path, root):
    assert_matches(ferrule, tmp_path, root, steps=1)


def test_sparse_int8_matches_the_optimized_kernel(ferrule, tmp_path):
    weights = sparse(values(i8, 8, 64, scale=0.002, offset=0), (1, 16))
    bias = Tensor(RANDOM.integers(-9000, 9000, 8, np.int32), 0.03 * 0.002)
    root = dense_layer(given(values(i8, 3, 64)), weights, bias)
    assert_matches(ferrule, tmp_path, root, steps=1, kernels=OPTIMIZED)


def exactly_quantizable(*shape):
    """Activations that LiteRT's dynamic-range kernels round without loss."""
    array = RANDOM.integers(-127, 128, shape).astype(f32)
    array[..., 0] = 127
    return given(array / 64)


def dynamic_range():
    x, image = exactly_quantizable(3, 32), exactly_quantizable(1, 4, 4, 8)
    weights = values(i8, 8, 32, offset=0)
    mislabelled = replace(weights, array=weights.array.view(u8))
    yield from (dense_layer(x, w, values(f32, 8)) for w in [weights, mislabelled])
    yield op("EMBEDDING_LOOKUP", given([7, 0]), mislabelled, like=x)
    filters = replace(mislabelled, array=mislabelled.array.reshape(8, 2, 2, 8))
    yield conv(image, filters, values(f32, 8))
    yield op("BATCH_MATMUL", x, weights, options=options("BatchMatMul", adjY=True))


@pytest.mark.parametrize("root", [*dynamic_range()], ids=name_of)
def test_dynamic_range_matches_litert_where_it_does_not_round(ferrule, tmp_path, root):
    assert_matches(ferrule, tmp_path, root, kernels=OPTIMIZED)


def in_blocks(rows, columns, size):
    """int4 weights with a float16 scale for each block, and the same as float32."""
    scales = np.float16(2.0 ** RANDOM.integers(-6, 0, (rows, columns // size)))
    weights = narrow(Tensor(np.zeros((rows, columns), i8)))
    real = weights.array * np.repeat(scales, size, axis=1).astype(f32)
    return replace(weights, blocks=(size, Tensor(scales))), real


def test_blocks_have_scales_of_their_own(ferrule, tmp_path):
    weights, real = in_blocks(8, 96, 32)
    lookup = op("EMBEDDING_LOOKUP", given([7, 0, 3]), weights, like=f32(0))
    assert_matches(ferrule, tmp_path, lookup)
    # LiteRT would round the activations here.
    x = given(values(f32, 3, 96))
    assert_matches(ferrule, tmp_path, dense_layer(x, weights), oracle=dense_layer(x, real))


def damaged(level, **fields):
    weights = sparse(values(f32, 2, 16), (1, 4))
    levels = weights.sparsity.dimMetadata
    vars(weights.sparsity if level is None else levels[level]).update(fields)
    return weights


def compressed(segments, indices):
    vector = schema.Int32VectorT
    return damaged(1, arraySegments=vector(segments), arrayIndices=vector(indices))


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (damaged(None, traversalOrder=[0, 1, 1]), "do not list each axis once"),
        (damaged(None, blockMap=[2]), "do not fit axis 2"),
        (damaged(2, denseSize=0), "blocks of 0"),
        (damaged(2, denseSize=5), "blocks of 5"),
        (damaged(0, denseSize=3), "a dense level of 3 spans an axis of 2"),
        (compressed([0, 2, 1], [0, 1]), "segments do not fit"),
        (compressed([0, 1, 3], [0, 1]), "segments do not fit"),
        (compressed([0, 1, 2], [0, 4]), "the sparse index 4"),
        (replace(compressed([0, 1, 2], [0, 1]), stored=np.zeros(7, f32)), "needs 32 bytes"),
        (replace(narrow(values(i8, 2, 16)), stored=np.zeros(15, u8)), "need 16 bytes"),
        (replace(in_blocks(2, 16, 8)[0], blocks=(0, Tensor(f32([1])))), "blocks of 0"),
        (replace(in_blocks(2, 16, 8)[0], blocks=(8, Tensor(f32([1])))), "its scales"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_damaged_weights(ferrule, tmp_path, weights, cause):
    assert_refused(ferrule, tmp_path, dense_layer(given(values(f32, 1, 16)), weights), cause)
