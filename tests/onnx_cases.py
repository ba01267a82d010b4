"""Seeded values for generated ONNX models, and the comparison of a case with ONNX Runtime."""

import hosts
import numpy as np
import pytest
from agreement import assert_agrees, assert_near
from onnx import helper
from onnx_models import build, run_onnx_runtime

RANDOM = np.random.default_rng(1)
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


def narrow(data_type, values):
    """An array of a type that NumPy lacks, such as int4."""
    return np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(data_type))


def assert_matches(ferrule, folder, root, opset, steps, backend):
    model, inputs = build(root, opset)
    expected = run_onnx_runtime(model, inputs)
    assert_agrees(ferrule, folder, model.SerializeToString(), inputs, backend, expected, steps)
    if backend == "cpu" and hosts.LIBRARIES:
        session = hosts.session(model, report=folder / "report.json")
        assert_near(hosts.outputs(session, inputs), expected, steps)
        assert hosts.reasons(folder / "report.json") <= hosts.ALWAYS_LEFT
