"""Files that are not models, or are damaged ones, get one clear line and never a crash."""

import numpy as np
import onnx
import onnx_models
import pytest
import tflite_models
from agreement import refusal, run
from ai_edge_litert import schema_py_generated as schema

f32 = np.float32


def onnx_network():
    op = onnx_models.op
    x = op("Conv", onnx_models.given(np.ones((1, 2, 4, 4), f32)), np.ones((2, 2, 1, 1), f32))
    x = op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    x = op("DequantizeLinear", op("QuantizeLinear", x, f32(0.1), np.int8(1)), f32(0.1), np.int8(1))
    x = op("Slice", op("Resize", x, None, f32([1, 1, 2, 2])), [1], [3], [2])
    return onnx_models.build(op("Softmax", op("Reshape", op("Concat", x, x, axis=1), [0, -1])))


def tflite_network():
    op, options = tflite_models.op, tflite_models.options
    x = tflite_models.Tensor(np.ones((1, 4, 4, 2), np.int8), 0.1, is_input=True)
    weights = tflite_models.Tensor(np.ones((2, 1, 1, 2), np.int8), np.array([0.1, 0.2]))
    x = op("CONV_2D", x, weights, [1, 2], options=options("Conv2D", strideW=1, strideH=1))
    x = op("PAD", op("RESIZE_BILINEAR", x, [3, 5]), [[0, 0], [1, 1], [1, 1], [0, 0]])
    x = op("STRIDED_SLICE", x, [0, 1], [1, 4], [1, 2], options=options("StridedSlice", endMask=1))
    return tflite_models.build(op("RESHAPE", op("ADD", x, x), [1, -1]))


def file_of(kind):
    """The bytes of a sound model, and its inputs."""
    model, inputs = onnx_network() if kind == "ONNX" else tflite_network()
    return model.SerializeToString() if kind == "ONNX" else tflite_models.serialize(model), inputs


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "is a Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html></html>", "is a web page"),
        (b"\x89PNG\r\n\x1a\n" + bytes(64), "is not an ONNX or TFLite model"),
        (b" ", "is not an ONNX or TFLite model"),
    ],
    ids=["empty", "lfs", "html", "png", "blank"],
)
def test_a_foreign_file_is_called_what_it_is(ferrule, tmp_path, content, cause):
    assert cause in refusal(ferrule, tmp_path, content)


@pytest.mark.parametrize("kind", ["ONNX", "TFLite"])
def test_a_truncated_file_is_called_truncated(ferrule, tmp_path, kind):
    content, inputs = file_of(kind)
    run(ferrule, tmp_path, content, inputs)
    # The last bytes may be padding, or an opset that the model does not use.
    for size in np.linspace(8, len(content) - 24, 40, dtype=int):
        line = refusal(ferrule, tmp_path, content[:size], inputs)
        assert f"is a truncated or damaged {kind} model" in line


@pytest.mark.parametrize("kind", ["ONNX", "TFLite"])
def test_a_flipped_bit_gives_a_result_or_one_line(ferrule, tmp_path, kind):
    content, inputs = file_of(kind)
    outcomes = set()
    for bit in np.random.default_rng(3).choice(8 * len(content), 150, replace=False):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << int(bit % 8)
        result = run(ferrule, tmp_path, damaged, inputs, backend="cpu", check=False)
        outcomes.add(result.returncode)
        assert result.returncode == 0 or result.stderr.count("\n") == 1, (bit, result.stderr)
    assert outcomes == {0, 1}


def test_all_unsupported_onnx_operators_are_listed_at_once(ferrule, tmp_path):
    op = onnx_models.op
    x = op("Relu", onnx_models.given(f32([1])))
    model, inputs = onnx_models.build(
        op("vendor:Magic", op("SequenceLength", op("SequenceLength", x)))
    )
    assert refusal(ferrule, tmp_path, model.SerializeToString(), inputs).endswith(
        "unsupported operators: SequenceLength (layer 1 'SequenceLength1'), "
        "vendor:Magic (layer 3 'Magic3')"
    )


def test_all_unsupported_tflite_operators_are_listed_at_once(ferrule, tmp_path):
    op = tflite_models.op
    x = op("RELU", tflite_models.given(f32([1])))
    model, inputs = tflite_models.build(op("CUSTOM", op("SKIP_GRAM", op("SKIP_GRAM", x))))
    model.operatorCodes[-1].customCode = "Magic"
    assert refusal(ferrule, tmp_path, tflite_models.serialize(model), inputs).endswith(
        "unsupported operators: SKIP_GRAM (layer 1 'skip_gram2'), CUSTOM:Magic (layer 3 'custom4')"
    )


def assign(root, path, value):
    """Sets what `path` leads to: strings in it name attributes, and integers index lists."""
    for step in path[:-1]:
        root = root[step] if isinstance(step, int) else getattr(root, step)
    if isinstance(path[-1], int):
        root[path[-1]] = value
    else:
        setattr(root, path[-1], value)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["graph", "node", 1, "input", 0], "Resize4", "(MaxPool): depends on a cycle"),
        (["graph", "node", 1, "input", 0], "ghost", "the tensor 'ghost' is not defined"),
        (["graph", "node", 1, "input", 0], "two\nlines", "the tensor 'two\\x0alines' is not"),
        (["graph", "node", 1, "output", 0], "Conv0", "the tensor 'Conv0' is written twice"),
        (["graph", "output", 0, "name"], "ghost", "output 'ghost': the tensor 'ghost' is not"),
        (["graph", "output", 0, "type", "tensor_type", "elem_type"], 7, "declared as int64"),
        (["graph", "initializer", 0, "raw_data"], b"ab", "needs 16 bytes of data, but has 2"),
        (["graph", "initializer", 0, "dims", 0], -2, "has a negative extent"),
        (["graph", "initializer", 0, "dims", 0], 2**62, "over the limit"),
        (["graph", "initializer", 0, "data_location"], onnx.TensorProto.EXTERNAL, "external data"),
        (["opset_import", 0, "version"], 6, "opset 6 is not supported"),
    ],
)
def test_an_unsound_onnx_graph_is_refused(ferrule, tmp_path, path, value, cause):
    model, inputs = onnx_network()
    assign(model, path, value)
    assert cause in refusal(ferrule, tmp_path, model.SerializeToString(), inputs)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["operators", 0, "inputs", 0], 5, "(CONV_2D): tensor 'resize_bilinear5': has no data"),
        (["operators", 0, "inputs", 0], 99, "refers to tensor 99"),
        (["operators", 0, "inputs", 0], -1, "input 0 is missing"),
        (["operators", 0, "opcodeIndex"], 99, "refers to operator code 99"),
        (["operators", 0, "outputs", 0], 0, "the tensor 'input0' is written twice"),
        (["operators", 0, "outputs"], [], "has no outputs"),
        (["outputs"], [-1], "refers to tensor -1"),
        (["outputs"], [], "the model has no outputs"),
        (["tensors", 1, "buffer"], 99, "refers to buffer 99"),
        (["tensors", 1, "shape"], [2, 3, 3, 2], "needs 36 bytes of data, but has 4"),
        (["tensors", 1, "sparsity"], schema.SparsityParametersT(), "its sparse levels"),
        (["tensors", 1, "isVariable"], True, "has more than one scale"),
        (["tensors", 3, "quantization", "zeroPoint"], [300], "zero point 300 is outside int8"),
    ],
)
def test_an_unsound_tflite_graph_is_refused(ferrule, tmp_path, path, value, cause):
    model, inputs = tflite_network()
    assign(model.subgraphs[0], path, value)
    assert cause in refusal(ferrule, tmp_path, tflite_models.serialize(model), inputs)
