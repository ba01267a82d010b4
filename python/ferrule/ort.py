"""Ferrule inside ONNX Runtime 1.24 or later.

>>> session = ferrule.ort.session("model.onnx")
"""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from ferrule._errors import UnsupportedError
from ferrule._text import Option, settings

if TYPE_CHECKING:
    import onnxruntime

LIBRARY = str(Path(__file__).with_name("libferrule_ep.so"))
"""The path for `onnxruntime.register_execution_provider_library`."""
PROVIDER = "FerruleExecutionProvider"

_registering = threading.Lock()


def register() -> list[onnxruntime.OrtEpDevice]:
    """Loads the provider once. Gives its device, for `SessionOptions.add_provider_for_devices`."""
    import onnxruntime

    def ours() -> list[onnxruntime.OrtEpDevice]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]

    if not hasattr(onnxruntime, "register_execution_provider_library"):
        raise UnsupportedError(f"ONNX Runtime is {onnxruntime.__version__}, not 1.24 or later")
    with _registering:
        if not ours():
            onnxruntime.register_execution_provider_library(PROVIDER, LIBRARY)
        return ours()[:1]


def session(
    model: str | os.PathLike[str] | bytes,
    sess_options: onnxruntime.SessionOptions | None = None,
    **options: Option,
) -> onnxruntime.InferenceSession:
    """An InferenceSession that runs on Ferrule, and on the CPU provider what Ferrule leaves.

    The options are a Session's own, and `enable_fp16`, `verbose` and `report`. Without `threads`,
    it takes the `intra_op_num_threads` of `sess_options`.
    """
    import onnxruntime

    if sess_options is None:
        sess_options = onnxruntime.SessionOptions()
        # Ferrule has passes of its own, and its report can then name every layer of the file.
        sess_options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    texts = {"threads": str(sess_options.intra_op_num_threads)} | settings(options)
    devices, providers = register(), None
    if PROVIDER in onnxruntime.get_available_providers() and not sess_options.has_providers():
        providers = [(PROVIDER, texts), "CPUExecutionProvider"]
    else:  # Early releases do not know a plugin by its name.
        sess_options.add_provider_for_devices(devices, texts)
    # Its fallback would answer a wrong option by running without Ferrule.
    return onnxruntime.InferenceSession(model, sess_options, providers, enable_fallback=0)
