"""Random operands for TFLite operators, and the comparison of a model with LiteRT."""

import hosts
import numpy as np
from agreement import BACKENDS, assert_agrees, assert_near, refusal
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from tflite_models import Tensor, build, litert, options, serialize

RANDOM = np.random.default_rng(2)
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
ACTIVATION = schema.ActivationFunctionType
REFERENCE, XNNPACK = OpResolverType.BUILTIN_REF, OpResolverType.AUTO
OPTIMIZED = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
f32, i8, u8, i16 = np.float32, np.int8, np.uint8, np.int16


def reseed():
    """Before each file's cases and each test, so that none depends on which others run."""
    RANDOM.bit_generator.state = np.random.default_rng(2).bit_generator.state


def values(dtype, *shape, scale=0.03, offset=5):
    """Random numbers. 8-bit ones have the zero point `offset` above the middle.

    16-bit ones are symmetric, and have the range that `scale` gives to 8 bits.
    """
    if dtype == f32:
        return Tensor(RANDOM.normal(0, 2, shape).astype(f32))
    limits = np.iinfo(dtype)
    array = RANDOM.integers(limits.min, limits.max + 1, shape, dtype)
    if dtype == i16:
        return Tensor(array, scale / 256)
    return Tensor(array, scale, offset + (128 if dtype == u8 else 0))


def weights_and_bias(dtype, *shape, axis=0):
    """For an input of the default scale. int8 has a scale for each index along `axis`."""
    count = shape[axis]
    if dtype == f32:
        return values(f32, *shape), values(f32, count)
    if dtype == i16:
        weights, bias = weights_and_bias(i8, *shape, axis=axis)
        return weights, Tensor(bias.array.astype(np.int64) * 256, bias.scale / 256)
    scale = RANDOM.uniform(0.001, 0.004, count) if dtype == i8 else 0.003
    weights = values(dtype, *shape, scale=scale, offset=0 if dtype == i8 else -9)
    weights.array[weights.array == -128] = 0  # The specification keeps int8 weights symmetric.
    weights.axis = axis
    return weights, Tensor(RANDOM.integers(-9000, 9000, count, np.int32), 0.03 * scale)


def window(kind, padding, y=1, x=1, **fields):
    return options(kind, padding=padding, strideH=y, strideW=x, **fields)


def name_of(root):
    return f"{root.kind}-{root.like.array.dtype}"


def assert_gives(ferrule, folder, root, arrays, steps=0):
    """On both backends and through the delegate, the outputs of `root` are `arrays`."""
    model, inputs = build(root)
    graph = model.subgraphs[0]
    expected = dict(zip((graph.tensors[i].name for i in graph.outputs), arrays, strict=True))
    for backend in BACKENDS:
        assert_agrees(ferrule, folder, serialize(model), inputs, backend, expected, steps)
    if hosts.LIBRARIES:
        delegate = hosts.delegate(report=folder / "report.json")
        outputs = litert(model, OPTIMIZED, [delegate])(inputs)
        reasons = hosts.reasons(folder / "report.json")
        assert reasons <= hosts.ALWAYS_LEFT
        if not reasons & {hosts.STATE, hosts.BLOCKS}:  # LiteRT may round those layers' inputs.
            assert_near(outputs, expected, steps)


def assert_matches(ferrule, folder, root, steps=0, oracle=None, kernels=REFERENCE):
    """`root` gives what LiteRT's `kernels` give for `oracle`, or for itself."""
    model, inputs = build(oracle or root)
    assert_gives(ferrule, folder, root, litert(model, kernels)(inputs).values(), steps)


def assert_refused(ferrule, folder, root, cause):
    model, inputs = build(root)
    line = refusal(ferrule, folder, serialize(model), inputs)
    assert f"{root.kind})" in line
    assert cause in line
