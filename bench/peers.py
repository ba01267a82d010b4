"""The other runtimes, each through its fastest call, with nothing copied during a run.

Each imports its library only when made, so that a process holds just the one it is timing.
"""

import statistics
import time
from abc import ABC, abstractmethod
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

from bench.runtime import Tensors


class Peer(ABC):
    name: ClassVar[str]
    package: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __init__(self, model: Path, inputs: Tensors, threads: int) -> None: ...

    @abstractmethod
    def _run(self) -> None: ...

    @abstractmethod
    def _read(self) -> Tensors: ...

    def outputs(self) -> Tensors:
        self._run()
        return self._read()

    def latency(self, seconds: float) -> float:
        self._run()  # Whoever ran last has emptied the caches.
        ticks = [time.perf_counter()]
        while ticks[-1] - ticks[0] < seconds:
            self._run()
            ticks.append(time.perf_counter())
        return 1000 * statistics.median(end - start for start, end in pairwise(ticks))


class LiteRt(Peer):
    """With XNNPACK, or on its reference kernels."""

    name, package, suffixes = "LiteRT", "ai-edge-litert", (".tflite",)

    def __init__(self, model: Path, inputs: Tensors, threads: int, reference: bool = False) -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
        self._interpreter = Interpreter(
            str(model), num_threads=threads, experimental_op_resolver_type=kernels
        )
        self._interpreter.allocate_tensors()
        for port in self._interpreter.get_input_details():
            self._interpreter.set_tensor(port["index"], inputs[port["name"]])

    def _run(self) -> None:
        self._interpreter.invoke()

    def _read(self) -> Tensors:
        ports = self._interpreter.get_output_details()
        return {port["name"]: self._interpreter.get_tensor(port["index"]) for port in ports}


class OnnxRuntime(Peer):
    """Fully optimized, or node by node as the file is written."""

    name, package, suffixes = "ONNX Runtime", "onnxruntime", (".onnx",)
    settings: ClassVar[dict[str, str]] = {}

    def __init__(self, model: Path, inputs: Tensors, threads: int, reference: bool = False) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        for key, value in self.settings.items():
            options.add_session_config_entry(key, value)
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if reference:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [port.name for port in self._session.get_outputs()]
        self._inputs = inputs  # The binding only points to them.
        self._outputs = dict(zip(names, self._session.run(names, inputs), strict=True))
        self._binding = self._session.io_binding()
        for name, array in self._inputs.items():
            self._binding.bind_cpu_input(name, array)
        for name, array in self._outputs.items():
            self._binding.bind_ortvalue_output(name, ort.OrtValue.ortvalue_from_numpy(array))

    def _run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def _read(self) -> Tensors:
        return {name: array.copy() for name, array in self._outputs.items()}


class OpenVino(Peer):
    name, package, suffixes = "OpenVINO", "openvino", (".onnx", ".tflite")

    def __init__(self, model: Path, inputs: Tensors, threads: int) -> None:
        import openvino as ov

        core = ov.Core()
        graph = core.read_model(model)
        if graph.is_dynamic():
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
        self._request = core.compile_model(graph, "CPU", settings).create_infer_request()
        for name, array in inputs.items():
            self._request.get_tensor(name).data[...] = array

    def _run(self) -> None:
        self._request.infer(share_outputs=True)

    def _read(self) -> Tensors:
        results = self._request.results.items()
        return {name: array.copy() for port, array in results for name in port.names}


PEERS: tuple[type[Peer], ...] = (LiteRt, OnnxRuntime, OpenVino)
