"""Small models and shared assertions for the tests of the command line."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper


def tensor(name, shape, dtype=np.float32):
    """A model's input or output; a string in `shape` is an open dimension."""
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def save_model(path, nodes, inputs, outputs, **constants):
    initializers = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def save_array(path, array):
    np.save(path, array)
    return path


def report(ferrule, *args):
    """What a successful command prints with --json."""
    return json.loads(ferrule(*args, "--json").stdout)


def assert_fails(ferrule, args, *causes, code=1, **options):
    """The command gives no results, and one line that mentions each of `causes`."""
    result = ferrule(*args, check=False, **options)
    assert result.returncode == code, result.stderr
    assert not result.stdout
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    for cause in causes:
        assert str(cause) in line
