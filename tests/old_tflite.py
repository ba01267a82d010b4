"""Runs models in tflite-runtime through the delegate, as a script: that needs another NumPy.

Its arguments are the delegate, and then folders. Each has `model.tflite` and inputs `0.npz`,
`1.npz` and so on, and gets `outputs.npz`, in which their results are joined, and `report.json`.
"""

import sys
from pathlib import Path

import numpy as np
from interpreters import resize_and_invoke
from tflite_runtime.interpreter import Interpreter, load_delegate

for folder in map(Path, sys.argv[2:]):
    delegate = load_delegate(sys.argv[1], {"report": folder / "report.json", "threads": 2})
    interpreter = Interpreter(str(folder / "model.tflite"), experimental_delegates=[delegate])
    interpreter.allocate_tensors()
    runs = [resize_and_invoke(interpreter, np.load(x)) for x in sorted(folder.glob("[0-9].npz"))]
    outputs = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    np.savez(folder / "outputs.npz", **outputs)
