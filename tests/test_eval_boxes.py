"""`ferrule eval` on detectors: against pycocotools, and on the layouts that boxes come in."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.cli_support import (
    assert_fails,
    report,
    save_constant_model,
    save_image,
    save_playback_model,
    save_preset,
    save_text,
)

SIDE = 256
CATEGORIES = [{"id": 2 * i + 1, "name": name} for i, name in enumerate("abcde")]


def save_playback(folder, rows):
    """Arguments for a detector that gives `rows[n]` for an image of grey level n."""
    model = save_playback_model(folder / "m.onnx", rows, SIDE)
    preset = save_preset(folder / "p.toml", "yolo-end2end", scale=1, boxes="pixels")
    return [model, "--preset", preset, "--labels", save_text(folder / "names", "a\nb\nc\nd\ne")]


def random_scenes(folder, seed, images=24, detections=130):
    """Coarse boxes and scores, so that overlaps tie, and land on thresholds and size limits."""
    random = np.random.default_rng(seed)
    rows = np.zeros((images, detections, 6))
    coco = {"info": {}, "images": [], "annotations": [], "categories": CATEGORIES}

    def box():
        return np.r_[random.integers(0, 8, 2) * 8, random.choice([16, 24, 32, 64, 96, 128], 2)]

    for level, image_id in enumerate(random.permutation(images).tolist()):
        save_image(folder / f"images/{level}.png", (level,) * 3, (SIDE, SIDE))
        coco["images"].append({"id": image_id, "file_name": f"{level}.png"})
        objects = [(box(), random.integers(4)) for _ in range(random.choice([0, 3, 12]))]
        for bbox, kind in objects:
            annotation = {"id": len(coco["annotations"]) + 1, "image_id": image_id}
            annotation |= {"category_id": CATEGORIES[kind]["id"], "bbox": bbox.tolist()}
            annotation["area"] = bbox[2] * bbox[3] * random.choice([1, 0.6])
            coco["annotations"].append({**annotation, "iscrowd": int(random.random() < 0.15)})
        for row in rows[level, : random.choice([0, 10, 30, detections])]:
            near = objects and random.random() < 0.7
            bbox, kind = objects[random.integers(len(objects))] if near else (box(), 4)
            corners = np.r_[bbox[:2], bbox[:2] + bbox[2:]] + random.choice([0, 0, 0, 2, 4, 8], 4)
            row[:] = [*corners, random.integers(1, 9) / 8, 0 if level % 4 == 0 else kind]
    return rows, save_text(folder / "annotations/instances_val.json", json.dumps(coco))


def assert_as_pycocotools(result, annotations, detections):
    truth = COCO(annotations)
    judge = COCOeval(truth, truth.loadRes(str(detections)), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    sizes = result["sizes"].values()
    ours = [result[key] for key in ("map50_95", "map50", "map75")]
    ours += [*(s["map50_95"] for s in sizes), result["recall"], *(s["recall"] for s in sizes)]
    assert ours == pytest.approx(100 * np.delete(judge.stats, [6, 7]), abs=1e-9)
    recall, precision = judge.eval["recall"][..., 0, -1], judge.eval["precision"][..., 0, -1]
    present = recall[0] >= 0
    for key, theirs in [
        ("class", np.array(judge.params.catIds)),
        ("recall", 100 * recall.mean(axis=0)),
        ("recall50", 100 * recall[0]),
        ("map50_95", 100 * precision.mean(axis=(0, 1))),
    ]:
        assert [c[key] for c in result["classes"]] == pytest.approx(theirs[present], abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_map_equals_pycocotools(ferrule, tmp_path, seed):
    rows, annotations = random_scenes(tmp_path / "data", seed)
    saved = tmp_path / "detections.json"
    options = ["--max-detections", 200, "--detections", saved, "--threads", 1 + seed]
    model = save_playback(tmp_path, rows)
    result = report(ferrule, "eval", *model, "--data", tmp_path / "data", *options)
    assert len(json.loads(saved.read_text())) == np.count_nonzero(rows[..., 4])
    assert 2 < result["map50_95"] < 98
    assert_as_pycocotools(result, annotations, saved)


@pytest.fixture
def evaluate(tmp_path):
    """Arguments for a detector of `classes` that always finds the classes `found` in the middle."""
    save_image(tmp_path / "data/images/7.JPG", size=(128, 128))

    def arguments(classes=3, found=(1,)):
        head = np.zeros((1, 4 + classes, 84), np.float32)
        for i, kind in enumerate(found):
            head[0, [0, 1, 2, 3, 4 + kind], i] = [32, 32, 32, 16, 0.01]
        model = save_constant_model(tmp_path / "m.onnx", head)
        return ["eval", model, "--preset", "yolov8", "--data", tmp_path / "data"]

    return arguments


def save_coco(path, names, *shown, **changes):
    coco = {
        "images": [{"id": 7, "file_name": "7.JPG", "width": 128, "height": 128}],
        "annotations": [{"image_id": 7, "category_id": i, "bbox": [32, 48, 64, 32]} for i in shown],
        "categories": [{"id": id_, "name": name} for id_, name in names.items()],
    }
    return save_text(path, json.dumps({**coco, **changes}))


@pytest.mark.parametrize(
    "text",
    [
        "1 0.5 0.5 0.5 0.25",
        "\ufeff\r\n1.0\t.5  0.5 5e-1 0.25 \r\n\r\n",
        "1 0.25 0.375 0.75 0.5 0.5 0.625\n",
    ],
    ids=["plain", "Windows", "outline"],
)
@pytest.mark.parametrize("folder", ["labels", "images"])
def test_yolo_labels(ferrule, evaluate, tmp_path, text, folder):
    save_text(tmp_path / "data" / folder / "7.txt", text)
    result = report(ferrule, *evaluate())
    assert (result["format"], result["map50_95"]) == ("YOLO labels", pytest.approx(100))
    assert [s["objects"] for s in result["sizes"].values()] == [0, 1, 0]
    assert result["sizes"]["small"]["recall"] is None


def test_an_image_without_labels_shows_no_object(ferrule, evaluate, tmp_path):
    save_text(tmp_path / "data/labels/7.txt", "1 0.5 0.5 0.5 0.25")
    save_image(tmp_path / "data/images/6.png")
    result = ferrule(*evaluate())
    assert "want of a label file: 1" in result.stderr
    assert "mAP50-95  50.0%" in result.stdout


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
def test_the_validation_split_and_its_names(ferrule, evaluate, tmp_path, layout):
    root = tmp_path / "set"
    for split in "train", "valid":
        save_image(root / layout.format(kind="images", split=split) / "a.b.png")
        save_text(root / layout.format(kind="labels", split=split) / "a.b.txt", "0 .5 .5 .5 .25")
    save_text(root / "data.yaml", "names: ['Traffic_Light', 'cone']")
    result = report(ferrule, *evaluate(80, [9])[:-1], root)
    assert (result["images"], result["matching"]) == (1, "by name")
    assert result["map50"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n1 64 64 64 32", "line 2: '64' is not a fraction"),
        ("1 0,5 0,5 0,5 0,25", "'0,5'"),
        ("cat 0.5 0.5 0.5 0.25", "class number"),
        ("1 0.5 0.5 0.5 0.25 0.9", "5 numbers"),
        ("1 0.5 nan 0.5 0.25", "'nan'"),
        ("8 0.5 0.5 0.5 0.25", "class 8, but the model has 3"),
        ("", "needs COCO's JSON"),
    ],
)
def test_bad_yolo_labels(ferrule, evaluate, tmp_path, text, cause):
    save_text(tmp_path / "data/labels/7.txt", text)
    assert_fails(ferrule, evaluate(), cause)


@pytest.mark.parametrize("model", [80, 90, 91])
@pytest.mark.parametrize("data", ["JSON", 80, 91])
def test_80_classes_and_91_ids(ferrule, evaluate, tmp_path, model, data):
    names = ["stop sign", "cup", "chair"]
    ids = {80: [11, 41, 56], 90: [12, 46, 61], 91: [13, 47, 62]}
    if data == "JSON":
        save_coco(tmp_path / "data/coco.json", dict(zip(ids[91], names, strict=True)), *ids[91])
    else:
        save_text(tmp_path / "data/labels/7.txt", "".join(f"{i} .5 .5 .5 .25\n" for i in ids[data]))
    result = report(ferrule, *evaluate(model, ids[model]))
    assert [c["label"] for c in result["classes"]] == names
    assert result["map50"] == pytest.approx(100)


@pytest.mark.parametrize("names", [{1: "a", 2: "b", 5: "c"}, {0: "all", 1: "a", 2: "b", 3: "c"}])
def test_an_unlabelled_model_takes_categories_in_order(ferrule, evaluate, tmp_path, names):
    file = save_coco(tmp_path / "elsewhere.json", names, 2)
    assert report(ferrule, *evaluate(), "--annotations", file)["map50"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"categories": [{"id": 2, "name": "forklift"}]}, "'forklift'"),
        ({"categories": []}, "annotations[0]: no category"),
        ({"images": [{"id": 8, "file_name": "7.JPG"}]}, "no image has"),
        ({"images": [{"id": 7, "file_name": "8.JPG"}]}, "none of its 1 images"),
        ({"images": [{"id": 7}]}, "images[0]: key 'file_name'"),
        ({"images": None}, "no list of 'images'"),
        ({"annotations": [{"image_id": 7, "category_id": 2, "bbox": [1, 2]}]}, "annotations[0]"),
    ],
)
def test_bad_coco_json(ferrule, evaluate, tmp_path, changes, cause):
    save_coco(tmp_path / "data/coco.json", {1: "a", 2: "b", 3: "c"}, 2, **changes)
    assert_fails(ferrule, evaluate(), cause)


def test_annotations_for_another_size_or_several_are_refused(ferrule, evaluate, tmp_path):
    save_coco(tmp_path / "data/a.json", {1: "a", 2: "b", 3: "c"}, 2)
    save_image(tmp_path / "data/images/7.JPG", size=(64, 128))
    result = ferrule(*evaluate(), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "is for 128x128 pixels" in result.stderr
    save_coco(tmp_path / "data/b.json", {}, 2)
    assert_fails(ferrule, evaluate(), "a.json", "b.json")


def test_detections_replace_no_annotations(ferrule, evaluate, tmp_path):
    names = {1: "a", 2: "b", 3: "c"}
    used, other = (save_coco(tmp_path / name, names, 2) for name in ["data/a.json", "b.json"])
    assert_fails(ferrule, [*evaluate(), "--detections", used, "--overwrite"], "the input")
    assert_fails(ferrule, [*evaluate(), "--detections", other], "--overwrite")
    for _ in range(2):
        ferrule(*evaluate(), "--detections", tmp_path / "data/found.json")


@pytest.mark.peers
@pytest.mark.parametrize(
    ("model", "options", "known"),
    [
        ("yolov8n_640_int8.tflite", [], {"map50_95": 38.3, "map50": 55.5}),
        # Its mAP50 depends on rounding by more than 0.7: see docs/evaluation.md.
        ("yolov5n_640_int8.tflite", ["--preset", "yolov5"], {"map50_95": 29.9}),
        ("yolov5n_640_fp16.onnx", [], {"map50_95": 33.4, "map50": 51.7}),
    ],
)
def test_known_answers(ferrule, zoo, model, options, known):
    data = zoo / "data/coco_val128"
    result = report(ferrule, "eval", zoo / "models" / model, "--data", data, *options)
    assert {key: result[key] for key in known} == pytest.approx(known, abs=0.7)
