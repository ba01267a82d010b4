"""`ferrule eval` on classifiers and segmenters."""

import json
import os
import pty

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from tests.cli_support import (
    assert_fails,
    report,
    save_constant_model,
    save_image,
    save_model,
    save_playback_model,
    save_preset,
    save_text,
    tensor,
)

# By file: its colour, and the class that the data gives it, of which the last is wrong.
PHOTOS = {"a 1.png": ("red", 0), "b.JPEG": ("lime", 1), "c.png": ("blue", 2), "d.png": ("red", 2)}


@pytest.fixture
def classify(tmp_path):
    """Arguments for a model whose classes are red, green and blue."""
    ports = [tensor("x", [1, 3, 4, 4])], [tensor("y", [1, 3, 1, 1])]
    model = save_model(tmp_path / "m.onnx", [make_node("GlobalAveragePool", ["x"], ["y"])], *ports)
    preset = save_preset(tmp_path / "p.toml", "classify")
    return ["eval", model, "--preset", preset, "--data", tmp_path / "data"]


def save_folders(root, folders):
    for name, (colour, kind) in PHOTOS.items():
        save_image(root / "data" / folders[kind] / name, colour)


@pytest.mark.parametrize(
    ("folders", "labels", "matching"),
    [
        (["x", "y", "z"], None, "in order"),
        (["0", "1", "2"], None, "by number"),
        (["1", "2", "3"], None, "from 1"),
        (["Red", "light_green", "blue"], "red\nlight green, lime\nblue", "by name"),
        (["n00000003", "n00000002", "sky"], "n00000003 a\nn00000002 b\nn00000001 sky", "by name"),
    ],
)
def test_class_folders(ferrule, classify, tmp_path, folders, labels, matching):
    save_folders(tmp_path, folders)
    for stray in ["README.txt", ".DS_Store", f"{folders[0]}/._a.png", ".ipynb_checkpoints/a.png"]:
        save_text(tmp_path / "data" / stray, "stray words")
    options = ["--labels", save_text(tmp_path / "names", labels)] if labels else []
    result = report(ferrule, *classify, *options)
    assert (result["images"], result["top1"], result["top5"]) == (4, 75, 100)
    assert matching in result["matching"]


def test_folders_that_match_no_classes(ferrule, classify, tmp_path):
    save_folders(tmp_path, ["cat", "dog", "dog"])
    assert_fails(ferrule, classify, "2 classes", "model's 3", "--labels")
    save_folders(tmp_path, ["cat", "dog", "elk"])
    labels = save_text(tmp_path / "names", "dog\ncat\nmoose")
    assert_fails(ferrule, [*classify, "--labels", labels], "'elk'")


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("labels.tsv", "", "{name}\t{kind}\n"),
        ("val.txt", "", "images/{name} {kind}\n"),
        ("val.txt", "# A comment\n", "C:\\data\\images\\{name}  {letter} class\r\n\r\n"),
        ("Labels.CSV", "\ufeffTitle,\r\nfile,class\r\n", '"{name}","{letter}, ""q""",\r\n,,\r\n'),
        ("labels.csv", ",Label,note,filename\n", "7,{kind},,{name}\n"),
        ("labels.csv", "id;class\n", "{stem}; {kind}.0\n"),
    ],
)
def test_labels_files(ferrule, classify, tmp_path, name, header, row):
    save_folders(tmp_path, ["images"] * 3)
    rows = [
        row.format(name=file, stem=file.split(".")[0], kind=kind, letter="xyz"[kind])
        for file, (_, kind) in PHOTOS.items()
    ]
    save_text(tmp_path / "data" / name, header + "".join(rows))
    result = report(ferrule, *classify)
    assert (result["format"], result["images"], result["top1"]) == ("labels file", 4, 75)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("c.png,2\nd.png", "line 2: is not an image and its class"),
        ("d.png,\nc.png,2", "line 1: is not an image and its class"),
        ("c.png,640,2", "line 1: is not an image and its class"),
        ("c.png,2\nc.png,1", "has a class already"),
        ("e.png,2", "no line with one of the images"),
        ("c.png,0\nd.png,3", "class 3, but the model has 3"),
    ],
)
def test_bad_labels_files(ferrule, classify, tmp_path, text, cause):
    save_folders(tmp_path, ["images"] * 3)
    save_text(tmp_path / "data/labels.csv", text)
    assert_fails(ferrule, classify, cause)


def save_oracle(root, classes, answers, folders):
    """Arguments for a model that gives `answers[n]` for the image in `folders[n]`."""
    for level, folder in enumerate(folders):
        save_image(root / f"data/{folder}/a.png", (level,) * 3)
    model = save_playback_model(root / "m.onnx", np.eye(classes)[list(answers)])
    preset = save_preset(root / "p.toml", "classify", scale=1)
    return ["eval", model, "--preset", preset, "--data", root / "data"]


@pytest.mark.parametrize("model_start", [0, 1])
@pytest.mark.parametrize("data_start", [0, 1])
def test_1000_classes_and_1001(ferrule, tmp_path, model_start, data_start):
    ids = np.array([5, 50, 500])
    evaluate = save_oracle(tmp_path, 1000 + model_start, ids + model_start, ids + data_start)
    assert report(ferrule, *evaluate)["top1"] == 100


def test_names_that_are_alike(ferrule, tmp_path):
    labels = save_text(tmp_path / "names", "crane\nCardigan, corgi\ncardigan\ncrane\nelk")
    evaluate = save_oracle(tmp_path, 5, [3, 1, 2], ["crane", "Cardigan", "cardigan"])
    assert report(ferrule, *evaluate, "--labels", labels)["top1"] == 100


def test_lucky_mistakes_change_no_numbering(ferrule, tmp_path):
    assert report(ferrule, *save_oracle(tmp_path, 1000, [4, 49], [5, 50]))["top1"] == 0


@pytest.mark.parametrize("key", [int, str])
def test_numbered_folders_in_either_order(ferrule, tmp_path, key):
    evaluate = save_oracle(tmp_path, 12, range(12), sorted(range(12), key=key))
    assert report(ferrule, *evaluate)["top1"] == 100


def test_a_bad_image_is_skipped_and_fails_the_command(ferrule, classify, tmp_path):
    save_folders(tmp_path, "012")
    bad = save_text(tmp_path / "data/2/d.png", "")
    result = ferrule(*classify, "--json", check=False)
    assert (result.returncode, result.stderr) == (1, f"error: {bad}: is empty\n")
    assert json.loads(result.stdout).items() >= {"images": 3, "skipped": 1, "top1": 100}.items()


def test_progress_shows_on_a_terminal_alone(ferrule, classify, tmp_path):
    save_folders(tmp_path, "xyz")
    assert ferrule(*classify).stderr == "note: matching classes in order\n"
    screen, terminal = pty.openpty()
    assert "top-1    75.0%" in ferrule(*classify, stderr=terminal).stdout
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert b"####] 4/4" in shown.read(4096)


@pytest.mark.peers
def test_mobilenet_on_imagenet(ferrule, zoo):
    """LiteRT, on the same images stretched by OpenCV, has 268 of the 500 right."""
    model = zoo / "models/mobilenet_v1_025_224_fp32.tflite"
    result = report(ferrule, "eval", model, "--data", zoo / "data/imagenet_500")
    assert result["top1"] == pytest.approx(268 / 5, abs=0.7)


@pytest.fixture
def segment(tmp_path):
    """Arguments for a model with one output, on a 60x40 image with `mask`."""

    def arguments(output, mask, **options):
        save_image(tmp_path / "data/images/a.jpg", size=(60, 40))
        (tmp_path / "data/masks").mkdir(exist_ok=True)
        mask.save(tmp_path / "data/masks/a.png", **options)
        model = save_constant_model(tmp_path / "m.onnx", output)
        preset = save_preset(tmp_path / "p.toml", "segment")
        return ["eval", model, "--preset", preset, "--data", tmp_path / "data"]

    return arguments


@pytest.mark.parametrize("mode", ["P", "L", "LA", "RGB", "I;16"])
def test_miou_is_that_of_interpolated_scores(ferrule, segment, mode):
    random = np.random.default_rng(0)
    scores = random.normal(size=(5, 8, 8)).astype(np.float32)
    scores[3:] = -9  # Class 3 is only annotated, and class 4 is nowhere.
    resized = [Image.fromarray(plane).resize((60, 40), Image.BILINEAR) for plane in scores]
    predicted = np.argmax(resized, axis=0)
    noise = random.choice([0, 1, 2, 3, 255], (40, 60))
    truth = np.where(random.random((40, 60)) < 0.7, predicted, noise)
    mask = Image.fromarray(truth.astype(np.uint8)).convert(mode)
    if mode == "P":
        mask.putpalette(random.bytes(768))

    result = report(ferrule, *segment(scores[None], mask))
    truth, predicted = truth[truth != 255], predicted[truth != 255]
    ious = [np.mean((truth == predicted)[(truth == c) | (predicted == c)]) for c in range(4)]
    assert [c["iou"] / 100 for c in result["classes"]] == pytest.approx(ious)
    assert result["miou"] / 100 == pytest.approx(np.mean(ious))
    assert result["pixel_accuracy"] / 100 == pytest.approx(np.mean(truth == predicted))


@pytest.mark.parametrize("mode", ["L", "1"])
def test_white_on_black_masks(ferrule, segment, mode):
    mask = Image.new("L", (60, 40))
    mask.paste(255, (15, 0, 60, 40))
    result = report(ferrule, *segment(np.array([[[0, 1], [0, 1]]]), mask.convert(mode)))
    assert [c["iou"] for c in result["classes"]] == pytest.approx([50, 200 / 3])


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (Image.new("RGB", (60, 40), "red"), "has colours"),
        (Image.new("L", (40, 60)), "is for 40x60 pixels"),
        (Image.new("L", (60, 40), 3), "class 3, but the model has 3"),
        (Image.new("I;16", (60, 40), 256), "above 255"),
    ],
)
def test_bad_masks(ferrule, segment, mask, cause):
    result = ferrule(*segment(np.zeros((1, 3, 8, 8), np.float32), mask), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "masks/a.png" in result.stderr
    assert cause in result.stderr
