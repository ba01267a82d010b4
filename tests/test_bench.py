"""The peer benchmark, on a model small enough to take no time."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from bench import report
from bench.isolated import Isolated
from bench.machine import pinned
from bench.models import Model
from bench.peers import OnnxRuntime, OpenVino
from bench.race import Race
from bench.runtime import UnsupportedError


def save_relu(path, shape):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        relu (float[{shape}] x) => (float[{shape}] y) {{ y = Relu(x) }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return Model(path)


@pytest.fixture
def model(tmp_path):
    return save_relu(tmp_path / "relu.onnx", "N, 3, 4, 8")


def bench(*args, **environment):
    return subprocess.run(
        [sys.executable, "-m", "bench", *map(str, args)],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_an_image_input_gets_the_photo_and_others_seeded_noise(model, tmp_path):
    photo = tmp_path / "photo.png"
    Image.new("RGB", (20, 20), (255, 0, 51)).save(photo)
    expected = np.broadcast_to(np.float32([1, 0, 0.2]).reshape(3, 1, 1), (1, 3, 4, 8))
    np.testing.assert_array_equal(model.feed(photo)["x"], expected, strict=True)

    other = save_relu(tmp_path / "other.onnx", "1, 40")
    assert other.feed(photo)["x"].std() > 0
    np.testing.assert_array_equal(other.feed(photo)["x"], other.feed(None)["x"])


def test_only_the_batch_may_be_open(tmp_path):
    with pytest.raises(ValueError, match="'x' has no fixed shape"):
        save_relu(tmp_path / "open.onnx", "1, 3, H, W").feed(None)


@pytest.mark.parametrize("peer", [OnnxRuntime, OpenVino])
def test_a_peer_is_pinned_and_frozen_between_calls(model, peer):
    inputs = {"x": model.feed(None)["x"] - 0.5}
    with pinned(1), closing(Isolated(peer, model.path, inputs, 1)) as runtime:
        assert runtime.latency(0.01) > 0
        assert "T (stopped)" in Path(f"/proc/{runtime.pid}/status").read_text()
        assert len(os.sched_getaffinity(runtime.pid)) == 1
        np.testing.assert_array_equal(runtime.outputs()["y"], np.maximum(inputs["x"], 0))


def test_a_peer_that_refuses_or_dies_is_reported(tmp_path):
    with closing(Isolated(OnnxRuntime, tmp_path / "absent.onnx", {}, 1)) as runtime:
        with pytest.raises(UnsupportedError, match=r"absent\.onnx"):
            runtime.outputs()
        os.kill(runtime.pid, signal.SIGKILL)
        with pytest.raises(UnsupportedError, match="died"):
            runtime.outputs()


def test_speedups_are_against_the_fastest_peer_that_ran():
    races = [
        Race("a", 1, {"Ferrule": [1, 2, 9], "LiteRT": [16], "OpenVINO": [20]}),
        Race("b", 1, {"Ferrule": [4], "OpenVINO": [2]}, failures={"LiteRT": "no such operator"}),
        Race("c", 1, {"Ferrule": [4]}),
        Race("a", 2, {"Ferrule": [1], "LiteRT": [3]}),
    ]
    assert [race.speedup for race in races] == [8, 0.5, None, 3]
    assert report.mean_speedups(races) == pytest.approx({1: 2, 2: 3})
    assert "LiteRT cannot run b: no such operator" in report.as_text(races)


def test_the_command_reports_good_models_and_skips_bad_ones(model, tmp_path):
    saved = tmp_path / "bench.json"
    flags = "--threads", 1, "--rounds", 2, "--seconds", 0.01, "--json", saved
    result = bench(tmp_path / "absent.onnx", model.path, *flags)
    assert result.returncode == 1
    assert "Skipped absent.onnx" in result.stderr
    assert "Geometric mean" in result.stdout
    (race,) = json.loads(saved.read_text())["results"]
    assert race["errors"] == {"Ferrule": 0, "ONNX Runtime": 0, "OpenVINO": 0}
    assert [len(times) for times in race["rounds_ms"].values()] == [2, 2, 2]


def test_the_command_explains_a_missing_zoo(tmp_path):
    result = bench(FERRULE_ZOO=str(tmp_path))
    assert result.returncode == 2
    assert f"no models in {tmp_path}" in result.stderr
