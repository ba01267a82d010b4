"""Times every runtime on one model, in turns, so that a change in the machine's speed hits all."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bench import converters
from bench.cache import cached
from bench.ferrule import Ferrule
from bench.isolated import Isolated
from bench.machine import pinned
from bench.models import Model
from bench.peers import ExactOnnxRuntime, Mnn, Ncnn, OnnxRuntime, Peer
from bench.runtime import Runtime, Startup, Tensors, UnsupportedError
from bench.timed import Timed

# A peer that takes this many times as long as another, after two rounds, gets no more turns.
OUT_OF_REACH = 1.5


@dataclass
class Race:
    """The results for one model and thread count, by the name of the runtime.

    Only runtimes whose outputs are right have times and startups.
    """

    model: str
    threads: int
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)
    startups: dict[str, Startup] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def median_ms(self) -> dict[str, float]:
        return {name: statistics.median(times) for name, times in self.rounds_ms.items()}

    @property
    def startup_ms(self) -> dict[str, float]:
        return {name: startup.total_ms for name, startup in self.startups.items()}

    @property
    def memory_mb(self) -> dict[str, float]:
        return {name: startup.peak_memory_mb for name, startup in self.startups.items()}

    @property
    def speedup(self) -> float | None:
        return advantage(self.median_ms)


def of_peers(figures: Mapping[str, float]) -> dict[str, float]:
    return {name: figure for name, figure in figures.items() if name != Ferrule.name}


def advantage(costs: Mapping[str, float]) -> float | None:
    """The best peer's cost over Ferrule's, if there are both."""
    ours, theirs = costs.get(Ferrule.name), of_peers(costs)
    return min(theirs.values()) / ours if ours and theirs else None


def file_for(peer: type[Peer], model: Model, inputs: Tensors) -> Path:
    """The model in a format that `peer` reads, and in the page cache."""
    convert = {Ncnn.name: converters.to_ncnn, Mnn.name: converters.to_mnn}.get(peer.name)
    if not convert:
        return model.path
    file = convert(model, inputs)
    for part in file.parent.iterdir():
        part.read_bytes()
    return file


def reference_outputs(model: Model, inputs: Tensors) -> Tensors:
    def save(folder: Path) -> None:
        outputs = Ferrule(model.path, inputs, 1, backend="reference").outputs()
        np.savez(folder / "outputs.npz", *(outputs[port.name] for port in model.outputs))

    with np.load(cached("reference", model.path, inputs, save) / "outputs.npz") as saved:
        return {port.name: x for port, x in zip(model.outputs, saved.values(), strict=True)}


@dataclass(frozen=True)
class Rules:
    """`call_ms` has the peers to race, each with the time of a call that computes nothing."""

    threads: int
    rounds: int
    seconds: float
    call_ms: Mapping[type[Peer], float]


def race(model: Model, inputs: Tensors, rules: Rules) -> Race:
    result = Race(model.path.name, rules.threads)
    reference = reference_outputs(model, inputs)
    runtimes: dict[str, Runtime] = {}
    with pinned(rules.threads), ExitStack() as processes:

        def isolate(peer: type[Peer]) -> Runtime:
            timed = Timed(peer, file_for(peer, model, inputs), inputs, rules.threads)
            return processes.enter_context(closing(Isolated(timed)))

        def enter(name: str, make: Callable[[], Runtime]) -> None:
            try:
                runtime = make()
                startup, outputs = runtime.start()
            except UnsupportedError as error:
                result.failures[name] = str(error)
                return
            result.errors[name] = model.error(outputs, reference)
            if result.errors[name] <= model.tolerance:
                runtimes[name], result.startups[name] = runtime, startup

        enter(Ferrule.name, partial(Ferrule, model.path, inputs, rules.threads))
        for peer in rules.call_ms:
            if model.path.suffix in peer.suffixes:
                enter(peer.name, partial(isolate, peer))
        if result.errors.get(OnnxRuntime.name, 0) > model.tolerance:
            enter(OnnxRuntime.name, partial(isolate, ExactOnnxRuntime))
        _take_turns(runtimes, rules, result)
    return result


def _take_turns(runtimes: Mapping[str, Runtime], rules: Rules, result: Race) -> None:
    call_ms = {peer.name: ms for peer, ms in rules.call_ms.items()}
    names = list(runtimes)
    for turn in range(rules.rounds):
        for name in names[:: -1 if turn % 2 else 1]:
            ms = runtimes[name].latency(rules.seconds)
            # The cap keeps the noise in two like figures from leaving nothing.
            result.rounds_ms.setdefault(name, []).append(ms - min(call_ms.get(name, 0), ms / 2))
        best = of_peers({name: min(times) for name, times in result.rounds_ms.items()})
        if turn > 0 and best:
            names = [x for x in names if best.get(x, 0) <= OUT_OF_REACH * min(best.values())]
