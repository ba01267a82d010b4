"""The peer benchmark, on a model small enough to take no time."""

import json
import math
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

from bench import groups, report
from bench.cache import cached
from bench.inputs import plain_feed
from bench.isolated import Isolated
from bench.machine import pinned
from bench.models import Model
from bench.networks import catalogue, classifiers, yolo
from bench.peers import LiteRt, Mnn, Ncnn, OnnxRuntime, OpenVino
from bench.race import Race, Rules, race
from bench.runtime import UnsupportedError
from bench.timed import Timed


def save_relu(path, shape):
    text = f"""<ir_version: 8, opset_import: ["": 17]>
        relu (float[{shape}] x) => (float[{shape}] y) {{ y = Relu(x) }}"""
    onnx.save(onnx.parser.parse_model(text), path)
    return Model(path)


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FERRULE_BENCH_CACHE", str(tmp_path / "cache"))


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
    Image.new("RGB", (40, 20), (255, 0, 51)).save(photo)
    expected = np.broadcast_to(np.float32([1, 0, 0.2]).reshape(3, 1, 1), (1, 3, 4, 8))
    np.testing.assert_array_equal(plain_feed(model, photo)["x"], expected, strict=True)

    other = save_relu(tmp_path / "other.onnx", "1, 40")
    assert plain_feed(other, photo)["x"].std() > 0
    np.testing.assert_array_equal(plain_feed(other, photo)["x"], plain_feed(other, None)["x"])


def test_only_the_batch_may_be_open(tmp_path):
    with pytest.raises(ValueError, match="'x' has no fixed shape"):
        plain_feed(save_relu(tmp_path / "open.onnx", "1, 3, H, W"), None)


@pytest.mark.parametrize("peer", [OnnxRuntime, OpenVino])
def test_a_peer_is_pinned_and_frozen_between_calls(model, peer):
    inputs = {"x": plain_feed(model, None)["x"] - 0.5}
    with pinned(1), closing(Isolated(Timed(peer, model.path, inputs, 1))) as runtime:
        startup, outputs = runtime.start()
        assert min(startup.load_ms, startup.first_run_ms, startup.peak_memory_mb) > 0
        assert runtime.latency(0.01) > 0
        assert "T (stopped)" in Path(f"/proc/{runtime.pid}/status").read_text()
        assert len(os.sched_getaffinity(runtime.pid)) == 1
        np.testing.assert_array_equal(outputs["y"], np.maximum(inputs["x"], 0))


def test_a_peer_that_refuses_or_dies_is_reported(tmp_path):
    with closing(Isolated(Timed(OnnxRuntime, tmp_path / "absent.onnx", {}, 1))) as runtime:
        with pytest.raises(UnsupportedError, match=r"absent\.onnx"):
            runtime.start()
        os.kill(runtime.pid, signal.SIGKILL)
        with pytest.raises(UnsupportedError, match="died"):
            runtime.start()


def test_speedups_are_against_the_fastest_peer_that_ran():
    races = [
        Race("a", 1, {"Ferrule": [1, 2, 9], "LiteRT": [16], "OpenVINO": [20]}),
        Race("b", 1, {"Ferrule": [4], "OpenVINO": [2]}, failures={"LiteRT": "no such operator"}),
        Race("c", 1, {"Ferrule": [4]}),
        Race("a", 2, {"Ferrule": [1], "LiteRT": [3]}),
    ]
    assert [race.speedup for race in races] == [8, 0.5, None, 3]
    results = report.Results(races=races)
    one, two = report.summaries(results)
    assert (one.models, one.mean, one.worst, one.worst_model) == (2, pytest.approx(2), 0.5, "b")
    assert (two.threads, two.mean) == (2, pytest.approx(3))
    assert "LiteRT cannot run b: no such operator" in report.as_text(results)


def test_a_group_is_averaged_only_when_it_was_timed_whole():
    races = [Race(x, 1, {"Ferrule": [1], "LiteRT": [2]}) for x in groups.GROUPS["int8-yolo"]]
    for count, group in (len(races), "int8-yolo"), (len(races) - 1, "all"):
        assert [x.group for x in report.summaries(report.Results(races=races[:count]))] == [group]


def test_models_are_chosen_by_group_or_name_and_held_out_ones_only_on_purpose():
    assert groups.select("zoo") == groups.ZOO
    assert groups.select("resnet50") == ["resnet50_224_fp32.onnx"]
    assert groups.select(groups.HELD_OUT[0]) == groups.HELD_OUT[:1]
    assert all(groups.GROUPS.values())


class Mistaken(OnnxRuntime):
    name = "LiteRT"

    def read(self):
        return {name: 1.1 * array for name, array in super().read().items()}


def test_a_wrong_peer_is_shown_as_such_and_not_timed(model):
    result = race(model, plain_feed(model, None), Rules(1, 1, 0.001, {Mistaken: 0}))
    assert result.errors == {"Ferrule": 0, "LiteRT": pytest.approx(0.1)}
    assert list(result.rounds_ms) == list(result.startups) == ["Ferrule"]
    assert "wrong" in report.as_text(report.Results(races=[result]))


def test_malformed_outputs_are_infinitely_wrong(model):
    reference = {"y": np.ones((1, 3, 4, 8))}
    for outputs in {}, {"y": np.ones(3)}, {"y": reference["y"] * np.nan}:
        assert model.error(outputs, reference) == math.inf


def test_the_cache_keeps_results_and_refusals_until_the_model_or_input_changes(model):
    calls = []

    def refuse(folder):
        calls.append(folder)
        raise UnsupportedError("no")

    for x in 1, 1, 2:
        cached("kept", model.path, {"x": np.array(x)}, calls.append)
        with pytest.raises(UnsupportedError, match="no"):
            cached("refused", model.path, {"x": np.array(x)}, refuse)
    assert len(calls) == 4
    save_relu(model.path, "1, 2")
    cached("kept", model.path, {"x": np.array(1)}, calls.append)
    assert len(calls) == 5


@pytest.mark.peers
@pytest.mark.parametrize(
    "make",
    [
        lambda: yolo.v5(64, 96, 0.07, multiple=1),
        lambda: yolo.v8(96, 64, 0.07, multiple=1),
        lambda: classifiers.mobilenet_v2(50, 70, 0.2, multiple=1),
    ],
    ids=["yolov5", "yolov8", "mobilenet"],
)
def test_generated_networks_run_alike_in_every_runtime(make, tmp_path):
    onnx.save(make(), tmp_path / "net.onnx")
    model = Model(tmp_path / "net.onnx")
    peers = {peer: 0 for peer in (OnnxRuntime, Ncnn, Mnn) if peer.installed()}
    result = race(model, plain_feed(model, None), Rules(1, 1, 0.001, peers))
    assert list(result.rounds_ms) == ["Ferrule", *(peer.name for peer in peers)]


@pytest.mark.peers
def test_a_generated_network_can_be_quantized(tmp_path):
    onnx.save(classifiers.mobilenet_v2(32, 32, 0.1), tmp_path / "float.onnx")
    catalogue.quantize(tmp_path / "float.onnx", tmp_path / "int8.onnx")
    assert not Model(tmp_path / "float.onnx").quantized
    assert Model(tmp_path / "int8.onnx").quantized


@pytest.mark.installed
def test_the_command_times_a_model_through_its_plugin(model, tmp_path):
    flags = "--plugins", "only", "--threads", 1, "--rounds", 1, "--seconds", 0.001
    result = bench(model.path, *flags, "--json", saved := tmp_path / "bench.json")
    assert "Longer by" in result.stdout
    (figures,) = json.loads(saved.read_text())["plugins"]
    assert min(figures[key] for key in ("command_ms", "plugin_ms", "cached_set_up_ms")) > 0


def test_the_command_reports_good_models_and_skips_bad_ones(model, tmp_path):
    saved = tmp_path / "bench.json"
    flags = "--threads", 1, "--rounds", 2, "--seconds", 0.01, "--json", saved
    flags += "--peer", LiteRt.name, "--peer", OnnxRuntime.name, "--plugins", "no"
    result = bench(tmp_path / "absent.onnx", model.path, *flags)
    assert result.returncode == 1
    assert "Skipped absent.onnx" in result.stderr
    assert "Geometric mean" in result.stdout
    assert json.loads(saved.read_text())["bundles"]["relu.onnx"]["load_ms"] > 0
    (saved_race,) = json.loads(saved.read_text())["results"]
    assert saved_race["errors"] == {"Ferrule": 0, "ONNX Runtime": 0}
    assert [len(times) for times in saved_race["rounds_ms"].values()] == [2, 2]


def test_the_command_explains_a_missing_zoo(tmp_path):
    result = bench(FERRULE_ZOO=str(tmp_path))
    assert result.returncode == 2
    assert f"no models in {tmp_path}" in result.stderr
