"""The measurements of a peer, made in the process that runs it."""

import statistics
import time
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from bench import memory
from bench.peers import Peer
from bench.runtime import Startup, Tensors


@dataclass
class Timed:
    """A Runtime. Until `start` it holds no library's objects, and can go to another process."""

    kind: type[Peer]
    file: Path
    inputs: Tensors
    threads: int
    options: dict[str, str] = field(default_factory=dict)  # For a kind that takes any.

    def start(self) -> tuple[Startup, Tensors]:
        self.kind.library()
        memory.release_free_heap()
        baseline = memory.reset_peak()
        begun = time.perf_counter()
        self.peer = self.kind(self.file, self.inputs, self.threads, **self.options)
        loaded = time.perf_counter()
        self.peer.run()
        ran = time.perf_counter()
        peak, held = memory.peak_mb(), memory.reset_peak()

        outputs = {name: array.copy() for name, array in self.peer.read().items()}
        # Some runtimes plan their memory in the second run. Our copies are not theirs.
        with_copies = memory.reset_peak()
        self.peer.run()
        peak = max(peak, held + memory.peak_mb() - with_copies)
        return Startup(1000 * (loaded - begun), 1000 * (ran - loaded), peak - baseline), outputs

    def latency(self, seconds: float) -> float:
        run, clock = self.peer.run, time.perf_counter
        ticks = [clock()]
        while ticks[-1] - ticks[0] < seconds:
            run()
            ticks.append(clock())
        # Whoever ran last has emptied the caches, which only a run as long as a turn does not feel.
        times = [end - start for start, end in pairwise(ticks)]
        return 1000 * statistics.median(times[1:] or times)
