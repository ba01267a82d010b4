"""The plugins as they were built, each loaded by its real host."""

import json
import os
from functools import cache
from pathlib import Path

import onnxruntime
from ai_edge_litert.interpreter import load_delegate

# Empty where this process cannot load them, as under a sanitizer that it did not start with.
LIBRARIES = os.environ.get("FERRULE_PLUGINS", str(Path(__file__).parents[1] / "build/lib"))
DELEGATE = f"{LIBRARIES}/libferrule_delegate.so"
PROVIDER = f"{LIBRARIES}/libferrule_ep.so"

NO_SUCH_OPERATOR = "Ferrule does not have this operator"
STATE = "the host owns a model's state"
CONTROL_FLOW = "the host calls subgraphs, which are claimed apart"
CONSTANT = "it makes a constant that the host needs"
BLOCKS = "the delegate cannot read quantization in blocks"
FLOAT64 = "Ferrule would compute float64 in float32"
# Why the host may keep a layer that Ferrule runs from a file.
ALWAYS_LEFT = {STATE, CONTROL_FLOW, CONSTANT, BLOCKS, FLOAT64}

LEVEL = onnxruntime.GraphOptimizationLevel


def delegate(**options):
    return load_delegate(DELEGATE, options)


@cache
def devices():
    """The last to be registered, since the package's copy may have come first."""
    onnxruntime.register_execution_provider_library("ferrule", PROVIDER)
    return [x for x in onnxruntime.get_ep_devices() if x.ep_vendor == "Ferrule"][-1:]


def session(model, level=LEVEL.ORT_DISABLE_ALL, plugged=True, **options):
    """`model` is a path or an onnx.ModelProto."""
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = level
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    if plugged:
        settings.add_provider_for_devices(devices(), {k: str(v) for k, v in options.items()})
    source = model if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, settings, enable_fallback=0)


def outputs(session, inputs):
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def read(report):
    return json.loads(report.read_text())


def left(report):
    """The operator and reason of each layer that stays with the host."""
    return [(x["op"], x["reason"]) for x in read(report)["layers"] if x["backend"] == "host"]


def reasons(report):
    return {reason for _, reason in left(report)}


def log_lines(capfd):
    return [line for line in capfd.readouterr().err.splitlines() if line.startswith("ferrule: ")]
