"""What models and sessions say about themselves."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np


@dataclass(frozen=True)
class Quantization:
    """A stored integer q means (q - zero_point) * scale.

    There is one pair for the whole tensor, or one for each index along `axis`.
    """

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class Port:
    """An input or output. An extent is None if the file leaves it open.

    Where shapes or control flow depend on the inputs' values, only a run tells an output's dtype
    and shape, and both are None here.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None
    quantization: Quantization | None


class Layer(TypedDict):
    """Where one layer of the model's file ran."""

    index: int
    name: str
    op: str
    backend: str
    device: str
    state: str
    evidence: str
    reason: str
    kernel: str
    layout: str
    fused_into: int | None
    macs: int
    ms: float
    gmacs_per_s: float
    peak_share: float


class Shares(TypedDict):
    """The layers, arithmetic and time on each device."""

    layers: dict[str, int]
    mac_share: dict[str, float]
    time_share: dict[str, float]
    partitions: int
    boundary_bytes: int


class Placement(TypedDict):
    """The report of `ferrule profile --json`."""

    model: str
    backend: str
    isa: str
    threads: int
    verdict: str
    fast_math: bool
    fp16: str
    plan_source: str
    total_ms: float
    runs: int
    reference_time_share: float
    peak_gmacs_per_s: dict[str, float]
    gmacs_per_s: float
    peak_share: float
    placement: Shares
    layers: list[Layer]
