"""Ferrule, through its command line. Its process is gone between calls."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench.runtime import Startup, Tensors, UnsupportedError

BINARY = Path(os.environ.get("FERRULE_BIN", Path(__file__).parents[1] / "build/bin/ferrule"))


def command(*args: object) -> str:
    """What `ferrule ARGS` prints."""
    result = subprocess.run([BINARY, *map(str, args)], capture_output=True, text=True)
    if result.returncode != 0:
        raise UnsupportedError(result.stderr.strip() or f"exit code {result.returncode}")
    return result.stdout


class Ferrule:
    name = "Ferrule"

    def __init__(self, model: Path, inputs: Tensors, threads: int, backend: str = "cpu") -> None:
        self._folder = TemporaryDirectory()
        self._model, self._inputs, self._threads = model, inputs, threads
        self._args = ["--threads", threads, "--backend", backend]
        for index, (name, array) in enumerate(inputs.items()):
            path = Path(self._folder.name, f"{index}.npy")
            np.save(path, array)
            self._args += ["--input", f"{name}={path}"]

    def outputs(self) -> Tensors:
        path = Path(self._folder.name, "outputs.npz")
        command("run", self._model, *self._args, "--output", path)
        with np.load(path) as outputs:
            return dict(outputs)

    def start(self) -> tuple[Startup, Tensors]:
        outputs = self.outputs()
        return self._startup(self._model), outputs

    def start_bundle(self) -> Startup:
        """Compiles the model with no tuning, and loads the result."""
        bundle = Path(self._folder.name, "model.ferrule")
        shapes = (
            f"--shape={name}={'x'.join(map(str, x.shape))}"
            for name, x in self._inputs.items()
            if x.ndim
        )
        command("compile", self._model, "-o", bundle, "--threads", self._threads, *shapes)
        return self._startup(bundle)

    def latency(self, seconds: float) -> float:
        return float(self._bench(self._model, seconds)["latency_ms"]["median"])

    def _startup(self, file: Path) -> Startup:
        report = self._bench(file, 0)
        return Startup(report["load_ms"], report["first_run_ms"], report["peak_memory_mb"])

    def _bench(self, file: Path, seconds: float) -> Any:
        return json.loads(command("bench", file, *self._args, "--seconds", seconds, "--json"))
