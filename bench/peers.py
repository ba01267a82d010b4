"""The other runtimes, each through its fastest call, with nothing copied during a run.

Each imports its library only when it is used, so that a process holds just the one it is timing.
"""

import json
from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bench.runtime import Tensors, UnsupportedError


class Peer(ABC):
    name: ClassVar[str]
    package: ClassVar[str]
    module: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    @classmethod
    def installed(cls) -> bool:
        return find_spec(cls.module.partition(".")[0]) is not None

    @classmethod
    def library(cls) -> Any:
        """Loads all of its code, so that none of that counts as loading a model."""
        return import_module(cls.module)

    @abstractmethod
    def __init__(self, model: Path, inputs: Tensors, threads: int) -> None: ...

    @abstractmethod
    def write(self, inputs: Tensors) -> None:
        """Gives later runs other inputs of the same shapes."""

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def read(self) -> Tensors:
        """The last run's outputs, which the next may overwrite."""

    def outputs(self) -> Tensors:
        """Runs once."""
        self.run()
        return {name: array.copy() for name, array in self.read().items()}


class LiteRt(Peer):
    """With XNNPACK."""

    name, package, module = "LiteRT", "ai-edge-litert", "ai_edge_litert.interpreter"
    suffixes = (".tflite",)

    def __init__(
        self, model: Path, inputs: Tensors, threads: int, delegates: list[Any] | None = None
    ) -> None:
        self._interpreter = self.library().Interpreter(
            str(model), num_threads=threads, experimental_delegates=delegates
        )
        self._interpreter.allocate_tensors()
        self._inputs = {x["name"]: x["index"] for x in self._interpreter.get_input_details()}
        self._outputs = {x["name"]: x["index"] for x in self._interpreter.get_output_details()}
        self.write(inputs)

    def write(self, inputs: Tensors) -> None:
        for name, array in inputs.items():
            self._interpreter.set_tensor(self._inputs[name], array)

    def run(self) -> None:
        self._interpreter.invoke()

    def read(self) -> Tensors:
        return {name: self._interpreter.get_tensor(index) for name, index in self._outputs.items()}


class OnnxRuntime(Peer):
    """Fully optimized, or node by node as the file is written."""

    name, package, module = "ONNX Runtime", "onnxruntime", "onnxruntime"
    suffixes = (".onnx",)
    settings: ClassVar[dict[str, str]] = {}

    def __init__(self, model: Path, inputs: Tensors, threads: int, reference: bool = False) -> None:
        ort = self.library()
        options = ort.SessionOptions()
        for key, value in self.settings.items():
            options.add_session_config_entry(key, value)
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if reference:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = self._open(model, options)
        self._names = [port.name for port in self._session.get_outputs()]
        self._binding = self._session.io_binding()
        for name in self._names:
            self._binding.bind_output(name)  # The first run allocates it, and the others reuse it.
        self.write(inputs)

    def _open(self, model: Path, options: Any) -> Any:
        return self.library().InferenceSession(model, options, ["CPUExecutionProvider"])

    def write(self, inputs: Tensors) -> None:
        self._inputs = inputs  # The binding only points to them.
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def read(self) -> Tensors:
        values = self._binding.get_outputs()
        return {name: value.numpy() for name, value in zip(self._names, values, strict=True)}


class ExactOnnxRuntime(OnnxRuntime):
    """With AVX2 its integer sums otherwise saturate."""

    settings: ClassVar = {"session.x64quantprecision": "1"}


class OpenVino(Peer):
    name, package, module = "OpenVINO", "openvino", "openvino"
    suffixes = ".onnx", ".tflite"

    @classmethod
    @cache
    def library(cls) -> Any:
        """Its core, with the CPU plugin and the readers, which it would load at their first use."""
        core = super().library().Core()
        core.get_property("CPU", "FULL_DEVICE_NAME")
        readers = import_module("openvino.frontend").FrontEndManager()
        return core, [readers.load_by_framework(suffix[1:]) for suffix in cls.suffixes]

    def __init__(self, model: Path, inputs: Tensors, threads: int) -> None:
        core, _ = self.library()
        graph = core.read_model(model)
        if any(port.partial_shape.is_dynamic for port in graph.inputs):
            graph.reshape({name: list(array.shape) for name, array in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            # Otherwise it takes fewer threads than asked where they would share a core.
            "ENABLE_HYPER_THREADING": True,
            # Otherwise it lowers float layers to 16 or 8 bits where the CPU can.
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }
        compiled = core.compile_model(graph, "CPU", settings)
        self._outputs = {name: port for port in compiled.outputs for name in port.names}
        self._request = compiled.create_infer_request()
        self.write(inputs)

    def write(self, inputs: Tensors) -> None:
        for name, array in inputs.items():
            self._request.get_tensor(name).data[...] = array

    def run(self) -> None:
        self._request.infer(share_outputs=True)

    def read(self) -> Tensors:
        return {name: self._request.get_tensor(port).data for name, port in self._outputs.items()}


class Ncnn(Peer):
    """Takes what `converters.to_ncnn` makes. Its tensors have no batch axis."""

    name = package = module = "ncnn"
    suffixes = (".onnx",)

    def __init__(self, model: Path, inputs: Tensors, threads: int) -> None:
        self._net = self.library().Net()
        options = self._net.opt
        options.num_threads = threads
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_packed = options.use_bf16_storage = False
        if self._net.load_param(str(model)) or self._net.load_model(str(model.with_suffix(".bin"))):
            raise UnsupportedError("it lacks a layer of the converted model")
        self._names = json.loads(model.with_suffix(".json").read_text())
        self._blobs = [f"out{index}" for index in range(len(self._names))]
        self.write(inputs)

    def write(self, inputs: Tensors) -> None:
        arrays = [np.asarray(x[0] if x.ndim > 1 else x, np.float32) for x in inputs.values()]
        mats = (self.library().Mat(array).clone() for array in arrays)  # It must own its inputs.
        self._inputs = {f"in{index}": mat for index, mat in enumerate(mats)}

    def run(self) -> None:
        self._results = []
        with self._net.create_extractor() as extractor:
            for blob, mat in self._inputs.items():
                extractor.input(blob, mat)
            for blob in self._blobs:
                failed, result = extractor.extract(blob)
                if failed:
                    raise UnsupportedError("the converted model fails")
                self._results.append(result)

    def read(self) -> Tensors:
        return {name: np.array(x)[None] for name, x in zip(self._names, self._results, strict=True)}


class Mnn(Peer):
    """Takes what `converters.to_mnn` makes. A session is as fast as a module, in less memory."""

    name = package = module = "MNN"
    suffixes = ".onnx", ".tflite"

    def __init__(self, model: Path, inputs: Tensors, threads: int) -> None:
        self._interpreter = self.library().Interpreter(str(model))
        settings = {"backend": "CPU", "numThread": threads, "precision": "high"}
        self._session = self._interpreter.createSession(settings)
        self._inputs = self._interpreter.getSessionInputAll(self._session)
        if not self._inputs.keys() >= inputs.keys():
            raise UnsupportedError("the converted model lacks an input")
        if any(self._inputs[name].getShape() != x.shape for name, x in inputs.items()):
            for name, array in inputs.items():
                self._interpreter.resizeTensor(self._inputs[name], array.shape)
            self._interpreter.resizeSession(self._session)
        self.write(inputs)

    def write(self, inputs: Tensors) -> None:
        for name, array in inputs.items():
            tensor = self._inputs[name]
            host = self._like(tensor)
            host.getNumpyData()[...] = array
            tensor.copyFrom(host)

    def run(self) -> None:
        if self._interpreter.runSession(self._session):
            raise UnsupportedError("the converted model fails")

    def read(self) -> Tensors:
        outputs = {}
        for name, tensor in self._interpreter.getSessionOutputAll(self._session).items():
            host = self._like(tensor)
            tensor.copyToHostTensor(host)
            outputs[name] = host.getNumpyData().copy()
        return outputs

    def _like(self, tensor: Any) -> Any:
        """A dense tensor of the same shape and type."""
        if tensor.getDataType() is None:
            raise UnsupportedError("its Python package has no int8 tensors")
        return self.library().Tensor(tensor, tensor.getDimensionType())


PEERS: tuple[type[Peer], ...] = (LiteRt, OnnxRuntime, OpenVino, Ncnn, Mnn)
