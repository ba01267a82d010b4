"""The processor that the benchmark runs on."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cpu_name() -> str:
    match = re.search(r"^(?:model name|Model)\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M)
    return match[1] if match else platform.machine()


@contextmanager
def pinned(count: int) -> Iterator[None]:
    """Confines new processes to `count` of the allowed CPUs, on separate cores if there are any."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed, key=lambda cpu: (_is_sibling(cpu), cpu))[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _is_sibling(cpu: int) -> bool:
    """Whether this is a second or later hardware thread of its core."""
    path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return path.exists() and int(re.split("[,-]", path.read_text())[0]) != cpu
