"""From an image to labelled boxes and classes: on a model built here, and on trained ones."""

import json

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

from tests.cli_support import assert_fails, report, save_model, tensor

SQUARE = (160, 60, 200, 100)


@pytest.fixture
def detector(tmp_path):
    """A YOLOv8 head on a 64x64 input: each 8x8 cell is a box, with classes red, green and blue.

    A class scores the amount by which its channel exceeds the other two, so grey scores nothing.
    """
    rows, columns = np.mgrid[4:64:8, 4:64:8].reshape(2, 64)
    boxes = np.array([[columns, rows, [8] * 64, [8] * 64]], np.float32)
    contrast = (1.5 * np.eye(3) - 0.5).reshape(3, 3, 1, 1) * np.full((8, 8), 1 / 64)
    nodes = [
        make_node("Conv", ["images", "contrast"], ["cells"], strides=[8, 8]),
        make_node("Reshape", ["cells", "flat"], ["scores"]),
        make_node("Concat", ["boxes", "scores"], ["head"], axis=1),
    ]
    ports = [tensor("images", [1, 3, 64, 64])], [tensor("head", [1, 7, 64])]
    constants = {"contrast": contrast.astype("f4"), "flat": np.array([1, 3, 64]), "boxes": boxes}
    return save_model(tmp_path / "detector.onnx", nodes, *ports, **constants)


def save_scene(path, colour="red"):
    """A square in a wide frame. A centred letterbox, and no other fit, puts it on one cell."""
    image = Image.new("RGB", (320, 200), "black")
    image.paste(colour, SQUARE)
    path.parent.mkdir(exist_ok=True)
    image.save(path, "PNG")
    return path


@pytest.fixture
def scene(tmp_path):
    return save_scene(tmp_path / "scene.png")


@pytest.fixture
def run(detector):
    return ["run", detector, "--preset", "yolov8"]


def detections(ferrule, *args):
    (result,) = report(ferrule, *args)["results"]
    return result["detections"]


def test_a_square_is_found_where_it_is(ferrule, run, scene):
    found = {"class": 0, "label": "class 0", "score": pytest.approx(1, abs=1e-4), "box": [*SQUARE]}
    assert detections(ferrule, *run, scene) == [found]
    text = ferrule(*run, scene).stdout
    assert text == f"{scene} (320x200): 1 detection\n  1.00  class 0  (160, 60, 200, 100)\n"


def test_boxes_are_in_the_upright_image(ferrule, run, scene):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(scene).transpose(Image.Transpose.ROTATE_90).save(scene, exif=exif)
    assert detections(ferrule, *run, scene)[0]["box"] == [*SQUARE]


def test_conf_and_labels(ferrule, run, scene, tmp_path):
    save_scene(scene, (0, 0, 102))
    labels = tmp_path / "labels.txt"
    labels.write_bytes("\ufeffrot\r\ngrün\r\n\r\nbleu foncé\r\n".encode())
    assert detections(ferrule, *run, scene, "--conf", 0.41) == []
    (found,) = detections(ferrule, *run, scene, "--conf", 0.39, "--labels", labels)
    assert (found["class"], found["label"]) == (2, "bleu foncé")
    labels.write_text("one\ntwo\n")
    assert_fails(ferrule, [*run, scene, "--labels", labels], labels, "3 classes", "2 labels")


def test_a_preset_file_sets_the_recipe(ferrule, detector, scene, tmp_path):
    preset = tmp_path / "preset.toml"
    preset.write_text(
        'version = 1\ndecoder = "yolov8"\nresize = "letterbox-top-left"\nchannels = "bgr"\n'
        'labels = ["first", "second", "third"]\n'
    )
    found = detections(ferrule, "run", detector, scene, "--preset", preset)
    assert [(d["label"], d["box"]) for d in found] == [
        ("third", [160, 40, 200, 80]),
        ("third", [160, 80, 200, 120]),
    ]
    preset.write_text(preset.read_text() + "colour = 1\n")
    assert_fails(ferrule, ["run", detector, scene, "--preset", preset], preset, "line 6: 'colour'")


@pytest.mark.parametrize("command", ["run", "bench", "profile"])
def test_images_need_a_preset(ferrule, detector, scene, command):
    presets = "yolov5, yolov8, yolov10, yolo11, yolo26, yolox, ssd, ultraface, deeplab, imagenet"
    assert_fails(ferrule, [command, detector, scene], "--preset", presets)
    assert_fails(ferrule, [command, detector, scene, "--preset", "yolo8"], "yolo8", presets)


def test_a_preset_for_another_head_is_refused(ferrule, detector, scene):
    assert_fails(
        ferrule, ["run", detector, scene, "--preset", "yolox"], detector, "'head'", "1x7x64"
    )


def test_bench_takes_an_image(ferrule, detector, scene):
    result = report(ferrule, "bench", detector, scene, "--preset", "yolov8", "--seconds", 0)
    assert result["runs"] == 1


@pytest.mark.parametrize(("name", "kind"), [("a.JPG", "JPEG"), ("a.png", "PNG"), ("a.bmp", "BMP")])
def test_draw_outlines_the_box(ferrule, run, scene, tmp_path, name, kind):
    save_scene(scene, "lime")
    ferrule(*run, scene, "--draw", tmp_path / name)
    drawn = Image.open(tmp_path / name)
    assert (drawn.format, drawn.size) == (kind, (320, 200))
    changed = np.abs(np.asarray(drawn, int) - Image.open(scene)).max(axis=2) > 64
    assert changed[60:100, [160, 199]].all()
    assert changed[50:60, 160:200].all(), "the caption"
    assert not changed[62:98, 162:198].any()
    assert not changed[102:].any()


def test_several_images_are_drawn_into_a_folder(ferrule, run, scene, tmp_path):
    other = save_scene(tmp_path / "frame.001", "blue")
    folder = tmp_path / "new/pictures"
    results = report(ferrule, *run, scene, other, "--draw", folder)["results"]
    found = [(r["image"], r["detections"][0]["class"]) for r in results]
    assert found == [(str(scene), 0), (str(other), 2)]
    assert sorted(path.name for path in folder.iterdir()) == ["frame.001.jpg", "scene.png"]


def test_one_bad_image_spares_the_others(ferrule, run, scene, detector):
    result = ferrule(*run, detector, scene, "--json", check=False)
    assert result.returncode == 1
    assert result.stderr == f"error: {detector}: is not a JPEG, PNG or BMP image\n"
    assert [r["image"] for r in json.loads(result.stdout)["results"]] == [str(scene)]


def test_clashing_results_are_refused_before_any_is_written(ferrule, run, scene, tmp_path):
    twin = save_scene(tmp_path / "other/scene.png")
    labels = tmp_path / "labels.txt"
    labels.write_text("a\nb\nc\n")
    (tmp_path / "link").symlink_to(tmp_path / "other")
    out = tmp_path / "out.png"
    out.touch()
    (tmp_path / "alias.npz").symlink_to(out)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    for args, cause in [
        ([scene, "--draw", scene], "overwrite the input"),
        ([scene, "--draw", tmp_path], "overwrite the input"),
        ([twin, "--draw", tmp_path / "link"], "overwrite the input"),
        ([scene, "--labels", labels, "--output", labels], "overwrite the input"),
        ([scene, twin, "--draw", tmp_path / "new"], "another result"),
        ([scene, "--draw", out, "--output", tmp_path / "alias.npz"], "another result"),
        ([scene, "--draw", out, "--output", tmp_path / "gone/y.npz"], "cannot write"),
        ([scene, twin, "--draw", out], "a folder"),
        ([scene, "--draw", tmp_path / "out.gif"], ".jpg, .png or .bmp"),
    ]:
        assert_fails(ferrule, [*run, *args], cause)
        assert contents() == before


@pytest.mark.parametrize("extension", ["jpg", "png", "bmp"])
def test_draw_replaces_its_own_pictures_and_no_photo(ferrule, run, scene, tmp_path, extension):
    photo = tmp_path / f"first.{extension}"
    Image.open(scene).save(photo)
    before = photo.read_bytes()
    # What the shell makes of `--draw *.jpg`.
    assert_fails(ferrule, [*run, "--draw", photo, scene], photo, "--overwrite")
    assert photo.read_bytes() == before

    ferrule(*run, "--draw", photo, scene, "--overwrite")
    Image.open(photo).verify()
    drawn = photo.read_bytes()
    ferrule(*run, "--draw", photo, save_scene(scene, "blue"))
    assert photo.read_bytes() not in (before, drawn)


def test_draw_spares_photos_in_its_folder(ferrule, run, scene, tmp_path):
    twin = save_scene(tmp_path / "other/scene.png")
    assert_fails(ferrule, [*run, "--draw", twin.parent, scene], twin, "--overwrite")


def test_a_folder_is_searched_for_images(ferrule, run, tmp_path):
    folder = tmp_path / "photos"
    names = ["a.PNG", "b.Jpeg", "day 2/a.PNG"]
    for name in [*names, "._a.PNG", ".thumbnails/a.png", "__MACOSX/b.jpg", "c.webp"]:
        save_scene(folder / name)
    for name in [".DS_Store", "Thumbs.db", "README.md"]:
        (folder / name).write_text("stray")
    (folder / "day 2/again").symlink_to(folder)
    for _ in range(2):  # The first run's pictures are no input to the second.
        result = ferrule(*run, folder, "--draw", folder / "drawn", "--json")
        found = [r["image"] for r in json.loads(result.stdout)["results"]]
        assert found == [str(folder / name) for name in names]
    assert "c.webp" in result.stderr
    assert all((folder / "drawn" / name).is_file() for name in names)
    (tmp_path / "empty").mkdir()
    assert_fails(ferrule, [*run, tmp_path / "empty"], "empty", "no JPEG, PNG or BMP")


def test_imagenet_normalizes_float_nchw_as_torchvision_does(ferrule, tmp_path):
    ports = [tensor("x", [1, 3, 16, 16])], [tensor("y", [1, 3, 1, 1])]
    model = save_model(tmp_path / "m.onnx", [make_node("GlobalAveragePool", ["x"], ["y"])], *ports)
    image = Image.new("RGB", (90, 32), "white")  # The crop leaves only what is pasted.
    image.paste((51, 204, 102), (29, 0, 61, 32))
    image.save(tmp_path / "a.png")
    result = ferrule("run", model, tmp_path / "a.png", "--preset", "imagenet", "--json")
    assert "note: feeding pixels normalized by ImageNet's mean and std" in result.stderr
    odds = np.exp((np.array([0.2, 0.8, 0.4]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    classes = json.loads(result.stdout)["results"][0]["classes"]
    assert [c["class"] for c in classes] == [1, 2, 0]
    assert [c["score"] for c in classes] == pytest.approx(odds[[1, 2, 0]] / odds.sum(), abs=1e-5)


def overlap(*boxes):
    """Intersection over union."""
    low, high = np.array(boxes).reshape(2, 2, 2).swapaxes(0, 1)
    shared = np.prod((high.min(axis=0) - low.max(axis=0)).clip(0))
    return shared / (np.prod(high - low, axis=1).sum() - shared)


@pytest.fixture
def skier(zoo):
    return zoo / "data/coco_val128/images/000000000785.jpg"


# LiteRT's and ONNX Runtime's answers. Rounding differs between runtimes' 8-bit kernels, and one
# step of a quantized box's centre or size is up to 2.9 pixels.
@pytest.mark.parametrize(
    ("model", "preset", "score", "box", "pixels"),
    [
        ("yolov8n_640_int8.tflite", "yolov8", 0.93, (281, 43, 494, 388), 5),
        ("yolov5n_640_fp16.onnx", "yolov5", 0.81, (285, 44, 488, 381), 1),
    ],
)
def test_the_skier_is_found(ferrule, zoo, skier, model, preset, score, box, pixels):
    best = detections(ferrule, "run", zoo / "models" / model, skier, "--preset", preset)[0]
    assert (best["class"], best["label"]) == (0, "person")
    assert best["score"] == pytest.approx(score, abs=0.02)
    assert best["box"] == pytest.approx(box, abs=pixels)


def test_the_skier_is_found_by_yolov5_in_eight_bits(ferrule, zoo, skier):
    """Four neighbouring candidates all but tie, and rounding picks the winner.

    LiteRT's reference kernels pick another than its default ones do, which overlaps the known
    answer by 0.91, and they move those candidates' scores by 0.03.
    """
    model = zoo / "models/yolov5n_640_int8.tflite"
    best = detections(ferrule, "run", model, skier, "--preset", "yolov5")[0]
    assert best["label"] == "person"
    assert best["score"] == pytest.approx(0.80, abs=0.03)
    assert overlap(best["box"], (283, 39, 486, 384)) > 0.9


def test_yolox_finds_the_annotated_skier(ferrule, zoo, skier):
    run = ["run", zoo / "models/yolox_nano_416_fp32.onnx", skier, "--preset", "yolox"]
    annotations = np.loadtxt(zoo / "data/coco_val128/labels/000000000785.txt")
    centre, size = annotations[annotations[:, 0] == 0, 1:].reshape(2, 2) * Image.open(skier).size
    (person,) = [d for d in detections(ferrule, *run) if d["label"] == "person"]
    assert person["score"] > 0.8
    assert overlap(person["box"], [*(centre - size / 2), *(centre + size / 2)]) > 0.9
    assert sum(d["label"] == "person" for d in detections(ferrule, *run, "--iou", 1)) > 1


@pytest.mark.parametrize("labels", ["imagenet_1000_synsets.txt", "imagenet_1001.txt"])
@pytest.mark.parametrize(
    ("model", "goldfish"),
    [
        ("mobilenet_v2_224_int8.tflite", 2),
        ("mobilenet_v2_224_qdq_int8.onnx", 1),
    ],
)
def test_imagenet_labels_fit_either_class_count(ferrule, zoo, model, goldfish, labels):
    image = zoo / "data/imagenet_500/images/n01443537_goldfish.JPEG"
    options = ["--preset", "imagenet", "--labels", zoo / "data/labels" / labels, "--json"]
    result = ferrule("run", zoo / "models" / model, image, *options)
    assert "note: feeding pixels in [-1, 1]" in result.stderr
    classes = json.loads(result.stdout)["results"][0]["classes"]
    assert len(classes) == 5
    assert classes[0]["class"] == goldfish
    assert "goldfish" in classes[0]["label"]
    assert classes[0]["score"] > 0.5
