"""Files for the peers that read only their own formats, from their makers' converters."""

import json
import subprocess
import sys
from importlib.metadata import distribution, version
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bench.cache import cached
from bench.models import Model
from bench.runtime import Tensors, UnsupportedError

TIMEOUT_SECONDS = 300


def to_ncnn(model: Model, inputs: Tensors) -> Path:
    """The .param file. Beside it are the .bin, and a .json of the outputs' own names."""
    if model.quantized:
        raise UnsupportedError("pnnx converts float models only")

    def convert(folder: Path) -> None:
        # Float16 weights would become run-time inputs of the convolutions.
        source = widened(model.path, folder / "model.onnx")
        shapes = ",".join(str(list(x.shape)).replace(" ", "") for x in inputs.values())
        # The binary, since its Python wrapper imports PyTorch.
        pnnx = distribution("pnnx").locate_file("pnnx/pnnx")
        _run([pnnx, source.name, "fp16=0", f"inputshape={shapes}"], folder / "model.ncnn.bin")
        for path in folder.iterdir():
            if ".ncnn." not in path.name:
                path.unlink()
        (folder / "model.ncnn.json").write_text(json.dumps([x.name for x in model.outputs]))

    return cached(f"pnnx-{version('pnnx')}", model.path, inputs, convert) / "model.ncnn.param"


def to_mnn(model: Model, inputs: Tensors) -> Path:
    def convert(folder: Path) -> None:
        # The library, since the mnnconvert command installs a logger and reports each conversion.
        program = "import sys, _tools; _tools.mnnconvert(sys.argv)"
        source = "-f", model.path.suffix[1:].upper(), "--modelFile", model.path.resolve()
        flags = *source, "--MNNModel", "model.mnn", "--optimizePrefer", 2
        _run([sys.executable, "-c", program, *flags], folder / "model.mnn")

    return cached(f"MNN-{version('MNN')}", model.path, inputs, convert) / "model.mnn"


def widened(source: Path, target: Path) -> Path:
    """Saves an ONNX model with float32 in place of float16."""
    model = onnx.load(source)
    graph = model.graph
    for tensor in *graph.initializer, *(x.t for node in graph.node for x in node.attribute):
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for value in *graph.input, *graph.output, *graph.value_info:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(model, target)
    return target


def _run(command: list[object], product: Path) -> None:
    """Runs a converter in the folder of the file that it must write."""
    try:
        status = subprocess.run(
            [*map(str, command)], cwd=product.parent, capture_output=True, timeout=TIMEOUT_SECONDS
        ).returncode
    except subprocess.TimeoutExpired as error:
        raise UnsupportedError("its converter does not finish") from error
    if status != 0 or not product.exists():
        raise UnsupportedError(
            "its converter crashes" if status < 0 else "its converter refuses it"
        )
