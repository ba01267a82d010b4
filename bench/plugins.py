"""Ferrule inside LiteRT and ONNX Runtime, with their Python calls, beside `ferrule bench`."""

import statistics
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.ferrule import BINARY, Ferrule
from bench.isolated import Isolated
from bench.machine import pinned
from bench.peers import LiteRt, OnnxRuntime
from bench.race import Rules
from bench.runtime import Runtime, Tensors
from bench.timed import Timed

LIBRARIES = BINARY.parents[1] / "lib"


class Delegate(LiteRt):
    def __init__(self, model: Path, inputs: Tensors, threads: int, **options: str) -> None:
        delegate = self.library().load_delegate(str(LIBRARIES / "libferrule_delegate.so"), options)
        super().__init__(model, inputs, threads, [delegate])


class Provider(OnnxRuntime):
    def __init__(self, model: Path, inputs: Tensors, threads: int, **options: str) -> None:
        self._options = {"threads": str(threads), **options}
        super().__init__(model, inputs, threads)

    def _open(self, model: Path, options: Any) -> Any:
        ort = self.library()
        ort.register_execution_provider_library("ferrule", str(LIBRARIES / "libferrule_ep.so"))
        devices = [device for device in ort.get_ep_devices() if device.ep_vendor == "Ferrule"]
        options.add_provider_for_devices(devices, self._options)
        return ort.InferenceSession(model, options, enable_fallback=0)


@dataclass(frozen=True)
class Plugged:
    """One model and thread count. Set-up includes loading the plugin, and the host's work."""

    model: str
    threads: int
    command_ms: float
    plugin_ms: float
    ratio: float  # The median over the rounds, in each of which both had a turn.
    set_up_ms: float
    cached_set_up_ms: float


def plugged(path: Path, inputs: Tensors, rules: Rules) -> Plugged:
    def host(**options: str) -> closing[Isolated]:
        kind = Provider if path.suffix == ".onnx" else Delegate
        return closing(Isolated(Timed(kind, path, inputs, rules.threads, options)))

    with pinned(rules.threads), TemporaryDirectory() as cache:
        for _ in range(2):
            with host(cache_dir=cache) as runtime:
                cached, _ = runtime.start()
        with host() as runtime:
            fresh, _ = runtime.start()
            pair: list[Runtime] = [Ferrule(path, inputs, rules.threads), runtime]
            # A difference of a few percent takes more rounds to see than a race does.
            rounds = [[x.latency(rules.seconds) for x in pair] for _ in range(3 * rules.rounds)]
    command_ms, plugin_ms = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(plugin / command for command, plugin in rounds)
    return Plugged(
        path.name, rules.threads, command_ms, plugin_ms, ratio, fresh.load_ms, cached.load_ms
    )
