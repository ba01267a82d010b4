"""The demo's exporter, with the real weights from the model hub."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_detr_finds_the_skier_and_the_skis(ferrule, zoo, tmp_path):
    model, labels = tmp_path / "detr.onnx", tmp_path / "labels.txt"
    subprocess.run([sys.executable, "-m", "examples.demo", model, labels], cwd=ROOT, check=True)
    photo = zoo / "data/coco_val128/images/000000000785.jpg"
    preset = ROOT / "examples/demo/detr.toml"
    result = ferrule("run", model, photo, "--preset", preset, "--labels", labels, "--json")
    (image,) = json.loads(result.stdout)["results"]
    # ONNX Runtime's boxes for the same export.
    assert {found["label"]: found["box"] for found in image["detections"]} == {
        "person": pytest.approx([279, 42, 498, 391], abs=3),
        "skis": pytest.approx([207, 365, 607, 398], abs=3),
    }
