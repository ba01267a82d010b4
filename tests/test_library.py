"""The libraries as they are installed, and the example for each language."""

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


def needed_by(library):
    return set(re.findall(r"NEEDED.*\[lib(.+?)\.so", output("readelf", "--dynamic", library)))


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


@pytest.mark.parametrize(
    ("name", "entry_points"),
    [
        ("libferrule_ep.so", {"CreateEpFactories", "ReleaseEpFactory"}),
        (
            "libferrule_delegate.so",
            {"tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"}
            | {f"ferrule_delegate_{verb}" for verb in ("options_default", "create", "delete")},
        ),
    ],
)
def test_a_plugin_exports_its_entry_points_and_links_no_host(library, name, entry_points):
    plugin = library.with_name(name)
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", plugin).split()
    assert set(exported) == entry_points
    assert needed_by(plugin) <= needed_by(library)


def test_the_delegates_header_is_c99_and_needs_no_other_library(prefix, library, tmp_path):
    (source := tmp_path / "main.c").write_text("""#include <ferrule/delegate.h>
        int main(void) {
          ferrule_delegate_options options = ferrule_delegate_options_default();
          struct TfLiteDelegate* delegate = ferrule_delegate_create(&options);
          ferrule_delegate_delete(delegate);
          options.backend = "none";
          return !delegate || ferrule_delegate_create(&options);
        }
    """)
    flags = [f"-I{prefix}/include", f"-L{library.parent}", f"-Wl,-rpath,{library.parent}"]
    output("cc", source, "-o", tmp_path / "main", "-std=c99", *STRICT, *flags, "-lferrule_delegate")
    assert output(tmp_path / "main") == ""


def test_has_a_versioned_name_and_needs_no_image_library(library):
    assert re.search(r"SONAME.*\[libferrule\.so\.0\]", output("readelf", "--dynamic", library))
    needed = needed_by(library)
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
