"""What the benchmark asks of a runtime."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
Tensors = dict[str, Array]  # By the model's own names.


@dataclass(frozen=True)
class Port:
    """An input or output. An extent that the file leaves open is 0."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    scale: float = 1
    zero_point: int = 0


@dataclass(frozen=True)
class Startup:
    """What opening a model costs a fresh process that has loaded the runtime's library."""

    load_ms: float
    first_run_ms: float
    peak_memory_mb: float

    @property
    def total_ms(self) -> float:
        return self.load_ms + self.first_run_ms


class Runtime(Protocol):
    """A model with its inputs and thread count."""

    def start(self) -> tuple[Startup, Tensors]:
        """Loads the model, and gives the outputs of its first run."""

    def latency(self, seconds: float) -> float:
        """The median milliseconds of a warm run, over about this long."""


class UnsupportedError(Exception):
    """The runtime could not open or run the model."""
