"""Runs ONNX and TFLite models on NumPy arrays.

>>> session = ferrule.Session("model.onnx")
>>> [scores] = session.run(image)
"""

from ferrule import ort, tflite
from ferrule._errors import (
    ArgumentError,
    Error,
    FileError,
    ModelError,
    OutOfMemoryError,
    ResourceError,
    UnsupportedError,
)
from ferrule._native import VERSION
from ferrule._session import Model, Session, ThreadPool
from ferrule._types import Layer, Placement, Port, Quantization, Shares

__version__ = VERSION

__all__ = [
    "ArgumentError",
    "Error",
    "FileError",
    "Layer",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Placement",
    "Port",
    "Quantization",
    "ResourceError",
    "Session",
    "Shares",
    "ThreadPool",
    "UnsupportedError",
    "ort",
    "tflite",
]
