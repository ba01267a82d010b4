"""Models and sessions, over the C API."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import ArrayLike, NDArray

from ferrule import _native
from ferrule._errors import ArgumentError
from ferrule._text import c_string
from ferrule._types import Placement, Port, Quantization

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
T = TypeVar("T")


def _ports(ports: Iterable[_native._Port]) -> tuple[Port, ...]:
    return tuple(
        Port(
            name,
            dtype,
            None if dtype is None else tuple(None if n < 0 else n for n in shape),
            Quantization(tuple(scales), tuple(zero_points), axis) if scales else None,
        )
        for name, dtype, shape, scales, zero_points, axis in ports
    )


class Model:
    """An ONNX or TFLite model or a bundle, from its path or its bytes.

    Its sessions share packed weights. `signature` chooses one of a TFLite file's entry points.
    """

    def __init__(self, source: Source, *, signature: str | None = None) -> None:
        if isinstance(source, bytes | bytearray | memoryview):
            self._native = _native.Model.from_bytes(bytes(source))
        else:
            self._native = _native.Model.from_file(c_string(source))
        if signature is not None:
            self._native = self._native.with_signature(c_string(signature))
        self.format: str = self._native.format()
        self.inputs: tuple[Port, ...] = _ports(self._native.inputs())
        self.output_names: tuple[str, ...] = tuple(self._native.output_names())
        self.signatures: tuple[str, ...] = tuple(self._native.signatures())


class ThreadPool:
    """Threads for several sessions, whose runs take turns on them.

    `threads` counts the one that calls a run, and is cut to the CPUs, within a container's quota.
    0 means all of them but little cores. `cpus` are dealt out to the threads in turn.
    """

    def __init__(self, threads: int = 0, *, cpus: Iterable[int] = ()) -> None:
        self._native = _native.ThreadPool(threads, list(cpus))


class Session:
    """Runs a model. Threads that share a session take turns; separate sessions run at once.

    It runs on `pool`, or else on a ThreadPool of its own with `threads` and `cpus`. `lock_memory`
    locks its packed weights and working memory in RAM. `cache_dir` keeps plans and packed weights
    from one process to the next. `max_workspace` bounds scratch memory, in bytes. `tuning`, from 0
    to 3, measures kernels on this machine. `fast_math` lets floats round more loosely, and `fp16`
    lets convolutions multiply in float16 on a CPU that can.
    """

    def __init__(
        self,
        model: Model | Source,
        *,
        backend: str = "cpu",
        threads: int = 0,
        cpus: Iterable[int] = (),
        pool: ThreadPool | None = None,
        lock_memory: bool = False,
        cache_dir: str | os.PathLike[str] | None = None,
        max_workspace: int = 0,
        tuning: int = 0,
        fast_math: bool = False,
        fp16: bool = False,
    ) -> None:
        self.model: Model = model if isinstance(model, Model) else Model(model)
        self._input_names = [port.name for port in self.model.inputs]
        self._native = _native.Session(
            self.model._native,
            c_string(backend),
            threads,
            list(cpus),
            None if pool is None else pool._native,
            lock_memory,
            c_string(cache_dir or ""),
            max_workspace,
            tuning,
            fast_math,
            fp16,
        )

    def run(
        self, /, *inputs: ArrayLike | Mapping[str, ArrayLike], **named: ArrayLike
    ) -> list[NDArray[Any]]:
        """The outputs in the model's order, which no later run overwrites.

        Inputs go by position, by keyword, or in one mapping by name. Each must have the model's
        dtype, and is read in place if it is C-contiguous and aligned. The GIL is released.
        """
        return self._native.run(self._in_order(inputs, named))

    def profile(self, *inputs: ArrayLike | Mapping[str, ArrayLike], runs: int = 20) -> Placement:
        """The placement, with each layer's median time over `runs` runs."""
        report: Placement = json.loads(self._native.profile(self._in_order(inputs, {}), runs))
        return report

    def prepare(
        self, /, *shapes: Sequence[int] | Mapping[str, Sequence[int]], **named: Sequence[int]
    ) -> None:
        """Compiles for these input shapes ahead of a run, and makes them the current ones."""
        self._native.prepare(self._in_order(shapes, named))

    def reset_state(self) -> None:
        """Returns a stateful model's variables to their first values."""
        self._native.reset_state()

    def copy_state(self, source: Session) -> None:
        """Takes the variables that `source` has too, as from another signature of the same file."""
        self._native.copy_state(source._native)

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The inputs, as the file declares them."""
        return self.model.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The outputs at the shapes of the latest `run` or `prepare`, or else at the model's."""
        return _ports(self._native.outputs())

    @property
    def placement(self) -> Placement:
        """Where each layer runs, at the same shapes as `outputs`."""
        report: Placement = json.loads(self._native.placement())
        return report

    def _in_order(
        self, given: tuple[T | Mapping[str, T], ...], named: Mapping[str, T]
    ) -> tuple[T, ...]:
        if len(given) == 1 and isinstance(given[0], Mapping) and not named:
            named = given[0]
            given = ()
        by_position = cast("tuple[T, ...]", given)
        if not named:
            return by_position
        wanted = self._input_names[len(given) :]
        if named.keys() != set(wanted):
            raise ArgumentError(f"expected inputs named {wanted}, but got {list(named)}")
        return by_position + tuple(named[name] for name in wanted)
