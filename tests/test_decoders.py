"""SSD, NMS-free and segmentation heads, from an image to what is reported and drawn."""

import numpy as np
import pytest
from PIL import Image

from tests.cli_support import (
    assert_fails,
    report,
    save_constant_model,
    save_image,
    save_preset,
    save_text,
)


def f32(values):
    return np.array(values, np.float32)


@pytest.fixture
def run(tmp_path):
    """Arguments that show a 200x100 image to a 64x64 model with these outputs."""
    image = save_image(tmp_path / "a.png", size=(200, 100))

    def arguments(preset, *outputs):
        model = save_constant_model(tmp_path / "m.onnx", *outputs)
        return ["run", model, image, "--preset", preset]

    return arguments


def detections(ferrule, *args):
    (result,) = report(ferrule, *args)["results"]
    return [(d["label"], d["score"], np.round(d["box"]).tolist()) for d in result["detections"]]


POST_PROCESSED = {
    "b": f32([[[0.1, 0.2, 0.5, 0.6], [0.1, 0.2, 0.5, 0.6], [0, 0, 1, 1]]]),
    "c": f32([[12, 12, 0]]),
    "s": f32([[0.75, 0.5, 0.9]]),
    "n": f32([2]),
}


@pytest.mark.parametrize("order", ["bcsn", "sbnc", "ncsb", "bscn"])
def test_post_processed_ssd_in_any_order(ferrule, run, order):
    found = detections(ferrule, *run("ssd", *(POST_PROCESSED[key] for key in order)))
    assert found == [("class 12", score, [40, 10, 120, 50]) for score in (0.75, 0.5)]


@pytest.mark.parametrize(
    "names",
    [
        [*"abcdefghijkl", "stop sign"],
        ["???", *"abcdefghijkl", "stop sign"],
        ["person", *"bcdefghijk", "stop sign", *["other"] * 67, "toothbrush"],
    ],
)
def test_ssd_labels_lose_a_background_and_gain_cocos_gaps(ferrule, run, tmp_path, names):
    labels = save_text(tmp_path / "labels.txt", "\n".join(names))
    ssd = [*run("ssd", *POST_PROCESSED.values()), "--labels", labels]
    assert detections(ferrule, *ssd)[0][0] == "stop sign"


@pytest.mark.parametrize("order", ["sb", "bs", "soa", "aos"])
def test_raw_ssd_heads(ferrule, run, order):
    anchors = f32([[[0.1, 0.1, 0.5, 0.3]] * 3])
    offsets = f32([[[0.25, 0, 0.25, 1], [0.25, 0, 0.2, 1], [0.1, 0.1, -0.1, -0.1]]])
    scores = f32([[[0.25, 0, 0.75], [0.5, 0, 0.5], [1, 0, 0]]])
    boxes = anchors + offsets * f32([0.4, 0.2, 0.4, 0.2])
    outputs = {"s": scores, "b": boxes, "o": offsets, "a": anchors}
    found = detections(ferrule, *run("ssd", *(outputs[key] for key in order)))
    assert found == [("class 1", 0.75, [40, 10, 120, 50])]


@pytest.mark.parametrize("preset", ["yolo26", "yolov10", "yolov8"])
@pytest.mark.parametrize("unit", [1, 64])
def test_boxes_that_need_no_nms(ferrule, run, preset, unit):
    rows = np.zeros((1, 300, 6), np.float32)
    rows[0, :2] = [[16, 24, 48, 40, 0.5, 7], [16, 24, 48, 40, 0.75, 7]]
    rows[..., :4] /= unit
    found = detections(ferrule, *run(preset, rows))
    assert found == [("class 7", score, [50, 25, 150, 75]) for score in (0.75, 0.5)]


def test_yolo26_exported_with_a_raw_head(ferrule, run):
    head = np.zeros((1, 7, 84), np.float32)
    head[0, :, 0] = [32, 32, 32, 16, 0, 0.5, 0]
    assert detections(ferrule, *run("yolo26", head)) == [("class 1", 0.5, [50, 25, 150, 75])]
    assert "needs NMS" in ferrule(*run("yolo26", head)).stderr


@pytest.mark.parametrize(
    ("preset", "outputs", "cause"),
    [
        ("ssd", [[[[0, 1]]]], "two to four outputs"),
        ("ssd", [[[[0, 1]]], [[[0.5, 0, -0.5, 0]]]], "anchors"),
        ("ssd", [[[[0, 1]]], [[[0, 0, 1, 1]] * 2]], "for each row"),
        ("ssd", [[[[0, 9]]], [[[0, 0, 1, 1]]]], "no probability"),
        ("ssd", [[1], [1], [1], [1]], "boxes, classes, scores and count"),
        ("yolo26", [[[[0, 0, 9, 9, 1, 0.5]]]], "no class number"),
        ("yolo26", [[[[0, 0, 9, 9, 1, 1e30]]]], "no class number"),
        ("yolo26", [[1], [1]], "one output"),
        ("deeplab", [[[0, 1, 2]]], "no map"),
    ],
)
def test_other_outputs_are_refused(ferrule, run, preset, outputs, cause):
    result = ferrule(*run(preset, *map(f32, outputs)), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_a_class_beyond_the_labels_is_refused(ferrule, run, tmp_path):
    labels = save_text(tmp_path / "labels.txt", "a\nb\n")
    listed = run("yolo26", f32([[[0, 20, 9, 40, 1, 2]]]))
    assert_fails(ferrule, [*listed, "--labels", labels], "class 2", "2 labels")


RIGHT_QUARTER = np.tile(np.arange(16) >= 12, (16, 1)).astype(np.int64)


@pytest.mark.parametrize(
    "output",
    [
        RIGHT_QUARTER[None],
        RIGHT_QUARTER[None, None].astype(np.uint8),
        f32(RIGHT_QUARTER[None, ..., None] * 0.5 + 0.25),
        f32(RIGHT_QUARTER[None, None] * 6 - 3),
        f32(np.eye(3)[RIGHT_QUARTER][None]),
        np.eye(3, dtype=np.float16)[RIGHT_QUARTER][None].transpose(0, 3, 1, 2),
    ],
    ids=["classes", "bytes", "probabilities", "logits", "NHWC", "NCHW"],
)
def test_a_mask_is_reported_and_drawn(ferrule, run, tmp_path, output):
    segment = [*run("deeplab", output), "--draw", tmp_path / "drawn.png"]
    (result,) = report(ferrule, *segment)["results"]
    assert [(c["class"], c["share"]) for c in result["classes"]] == [(0, 0.75), (1, 0.25)]
    assert "25.0%  class 1" in ferrule(*segment).stdout
    tinted = np.asarray(Image.open(tmp_path / "drawn.png"))[50:].any(axis=2)
    assert tinted[:, 150:].all()
    assert not tinted[:, :150].any()


def test_a_mask_leaves_out_the_letterbox(ferrule, run, tmp_path):
    classes = np.full((1, 64, 64), 9)
    classes[:, 16:48] = 1
    preset = save_preset(tmp_path / "p.toml", "segment", "letterbox")
    (result,) = report(ferrule, *run(preset, classes))["results"]
    assert result["classes"] == [{"class": 1, "label": "class 1", "share": 1}]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("ssd_mobilenet_v1_300_uint8.tflite", []),
        ("ssd_mobilenet_v2_fpnlite_256_int8.tflite", ["--preset", "ssd"]),
    ],
)
def test_real_ssds_find_the_skier(ferrule, zoo, model, options):
    skier = zoo / "data/coco_val128/images/000000000785.jpg"
    label, _, box = detections(ferrule, "run", zoo / "models" / model, skier, *options)[0]
    assert label == "person"
    assert box == pytest.approx([281, 45, 500, 391], abs=25), "as annotated"
