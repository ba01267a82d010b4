"""Small models and shared assertions for the tests of the command line."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image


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


def save_constant_model(path, *outputs, metadata=None, shape=(1, 3, 64, 64)):
    """A model that gives `outputs` for any image."""
    arrays = {f"c{i}": np.asarray(output) for i, output in enumerate(outputs)}
    nodes = [helper.make_node("Identity", [name], [f"y{name}"]) for name in arrays]
    ports = [tensor(f"y{name}", array.shape, array.dtype) for name, array in arrays.items()]
    model = onnx.load(save_model(path, nodes, [tensor("x", shape)], ports, **arrays))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def save_playback_model(path, answers, side=8):
    """A model that gives `answers[n]` for an input whose highest value is n."""
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["level"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("Cast", ["level"], ["index"], to=onnx.TensorProto.INT64),
        helper.make_node("Gather", ["answers", "index"], ["y"]),
    ]
    ports = [tensor("x", [1, 3, side, side])], [tensor("y", [1, *answers.shape[1:]])]
    return save_model(path, nodes, *ports, answers=answers.astype(np.float32))


def save_image(path, colour="black", size=(64, 64)):
    """Lossless, whatever its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path, "PNG")
    return path


def save_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def save_preset(path, decoder, resize="stretch", **keys):
    keys = {"version": 1, "decoder": decoder, "resize": resize, **keys}
    return save_text(path, "".join(f"{key} = {value!r}\n" for key, value in keys.items()))
