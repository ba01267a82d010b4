"""libferrule.so as it is installed, and the example for each language."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx_models import build, given, op

pytestmark = pytest.mark.installed

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def output(*command, **variables):
    return subprocess.check_output(command, text=True, env=os.environ | variables)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", ROOT / "build", "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def library(prefix):
    [library] = prefix.rglob("libferrule.so")
    return library


@pytest.fixture
def check_example(tmp_path):
    x = given(np.ones((1, 2, 3, 3), np.float32))
    model, _ = build(op("Relu", op("Conv", x, np.full((4, 2, 3, 3), 0.25, np.float32))))
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())

    def check(*command):
        assert output(*command, path).splitlines() == [
            f"{model.graph.output[0].name} starts with 4.5",
            "Conv ran on cpu",
            "Relu fused on cpu",
        ]

    return check


def test_exports_what_the_header_declares_and_nothing_else(prefix, library):
    header = (prefix / "include/ferrule/ferrule.h").read_text()
    declared = re.findall(r"^FERRULE_API .*?(\w+)\(", header, re.M)
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert set(exported) == {"FERRULE_0", *(f"{name}@@FERRULE_0" for name in declared)}


def test_has_a_versioned_name_and_needs_no_image_library(library):
    section = output("readelf", "--dynamic", library)
    assert re.search(r"SONAME.*\[libferrule\.so\.0\]", section)
    needed = set(re.findall(r"NEEDED.*\[lib(.+?)\.so", section))
    assert "c" in needed
    assert needed <= {"c", "fmt", "gcc_s", "m", "stdc++"}


def test_the_c_example_builds_with_pkg_config(library, check_example, tmp_path):
    folder = library.parent
    flags = output("pkg-config", "--cflags", "--libs", folder / "pkgconfig/ferrule.pc").split()
    flags += [f"-Wl,-rpath,{folder}", "-std=c99", *STRICT]
    output("cc", EXAMPLES / "c/run.c", "-o", tmp_path / "run", *flags)
    check_example(tmp_path / "run")


def test_the_cpp_example_builds_with_cmake(prefix, check_example, tmp_path):
    where = f"-DCMAKE_PREFIX_PATH={prefix}"
    output("cmake", "-GNinja", EXAMPLES / "cpp", "-B", tmp_path, where, CXXFLAGS=" ".join(STRICT))
    output("cmake", "--build", tmp_path)
    check_example(tmp_path / "run")


@pytest.mark.usefixtures("package")
def test_the_python_example(check_example):
    check_example(sys.executable, EXAMPLES / "python/run.py")
