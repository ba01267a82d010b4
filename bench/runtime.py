"""What the benchmark asks of a runtime."""

from typing import Any, Protocol

from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]  # By the model's own names.


class Runtime(Protocol):
    """A model with its inputs and thread count."""

    def outputs(self) -> Tensors:
        """Runs once."""

    def latency(self, seconds: float) -> float:
        """The median milliseconds of a warm run, over about this long."""


class UnsupportedError(Exception):
    """The runtime could not open or run the model."""
