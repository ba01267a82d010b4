"""Times every runtime on one model, in turns, so that a change in the machine's speed hits all."""

import statistics
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from bench.ferrule import Ferrule
from bench.isolated import Isolated
from bench.machine import pinned
from bench.models import Model
from bench.peers import PEERS
from bench.runtime import Runtime, Tensors, UnsupportedError


@dataclass
class Race:
    """The results for one model and thread count, by the name of the runtime."""

    model: str
    threads: int
    rounds_ms: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def median_ms(self) -> dict[str, float]:
        return {name: statistics.median(times) for name, times in self.rounds_ms.items()}

    @property
    def speedup(self) -> float | None:
        """The fastest peer's time over Ferrule's, if both ran."""
        times = self.median_ms
        ours = times.pop(Ferrule.name, None)
        return min(times.values()) / ours if ours and times else None


def race(
    model: Model, inputs: Tensors, reference: Tensors, threads: int, rounds: int, seconds: float
) -> Race:
    result = Race(model.path.name, threads)
    with pinned(threads), ExitStack() as processes:
        runtimes: dict[str, Runtime] = {Ferrule.name: Ferrule(model.path, inputs, threads)}
        for peer in PEERS:
            if model.path.suffix in peer.suffixes:
                isolated = Isolated(peer, model.path, inputs, threads)
                runtimes[peer.name] = processes.enter_context(closing(isolated))

        for name, runtime in runtimes.items():
            try:
                result.errors[name] = model.error(runtime.outputs(), reference)
            except UnsupportedError as error:
                result.failures[name] = str(error)

        names = list(result.errors)
        for turn in range(rounds):
            for name in names[:: -1 if turn % 2 else 1]:
                result.rounds_ms.setdefault(name, []).append(runtimes[name].latency(seconds))
    return result
