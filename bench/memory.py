"""This process's resident memory, in MiB, measured as `ferrule bench` measures its own."""

import ctypes
from pathlib import Path


def peak_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def reset_peak() -> float:
    """Lowers the peak to what is resident now, and returns that."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_mb()


def release_free_heap() -> None:
    """Otherwise a model could fill what Python has freed, and seem to need nothing."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
