"""Runs a generated model through the ferrule command, and judges its outputs."""

import numpy as np

BACKENDS = ["reference", "cpu"]


def run(ferrule, folder, model, inputs, backend="reference", check=True):
    """Writes the bytes of `model` and the named `inputs` to `folder`, and runs them."""
    (folder / "model").write_bytes(model)
    flags = ["--backend", backend, "--output", folder / "outputs.npz"]
    for index, (name, array) in enumerate(inputs.items()):
        np.save(folder / f"{index}.npy", array)
        flags += ["--input", f"{name}={folder / f'{index}.npy'}"]
    return ferrule("run", folder / "model", *flags, check=check, timeout=60)


def assert_near(outputs, expected, steps=0):
    """Floats must be within 1e-4 of the largest magnitude, and integers within `steps`."""
    assert list(outputs) == list(expected)
    for name, wanted in expected.items():
        actual = outputs[name]
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            allowed = 1e-4 * np.abs(wanted).max(initial=0) + np.spacing(np.abs(wanted))
            assert np.all(np.abs(actual.astype(float) - wanted) <= allowed), (actual, wanted)
        elif steps:
            np.testing.assert_allclose(actual.astype(int), wanted, rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(actual, wanted)


def assert_agrees(ferrule, folder, model, inputs, backend, expected, steps=0):
    run(ferrule, folder, model, inputs, backend)
    with np.load(folder / "outputs.npz") as outputs:
        assert_near(outputs, expected, steps)


def refusal(ferrule, folder, model, inputs=None):
    """The one line with which the command must refuse `model`."""
    result = run(ferrule, folder, model, inputs or {}, check=False)
    assert result.returncode == 1, result.stderr
    (line,) = result.stderr.splitlines()
    assert str(folder / "model") in line
    return line
