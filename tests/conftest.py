"""Fixtures for the tests that drive the ferrule command and the Python package."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def ferrule():
    """Runs the command named by FERRULE_BIN. With `check`, any exit code but 0 fails the test."""
    binary = Path(os.environ.get("FERRULE_BIN", ROOT / "build/bin/ferrule")).resolve()

    def run(*args, check=True, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        result = subprocess.run(
            [binary, *map(str, args)], check=False, encoding="utf-8", errors="replace", **options
        )
        if check and result.returncode != 0:
            pytest.fail(f"{result.args} exited with {result.returncode}:\n{result.stderr}")
        return result

    return run


@pytest.fixture
def report(tmp_path):
    """A path for a plugin's report."""
    return tmp_path / "report.json"


def missing(what):
    """Skips the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(scope="session")
def package():
    """The installed Python package."""
    if importlib.util.find_spec("ferrule") is None:
        missing("the ferrule package is not installed: run `pip install .`")
    return importlib.import_module("ferrule")


@pytest.fixture(scope="session")
def zoo():
    """The folder of real models and images named by FERRULE_ZOO."""
    if not os.environ.get("FERRULE_ZOO"):
        missing("FERRULE_ZOO is not set")
    return Path(os.environ["FERRULE_ZOO"]).resolve()
