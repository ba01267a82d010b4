"""Recipes that models carry: Ultralytics' dictionary, and TFLite's own metadata."""

import json
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.cli_support import assert_fails, report, save_constant_model, save_image, save_text
from tests.tflite_models import build, given, op, serialize

NAMES = {0: "cat", 1: "it's a dög"}
ULTRALYTICS = {"description": "YOLO11n", "stride": 32, "task": "detect", "names": NAMES}
RAW_HEAD = np.zeros((1, 6, 84), np.float32)
RAW_HEAD[0, :, 0] = [32, 32, 16, 16, 0, 0.5]
BOX_LIST = np.array([[[24, 24, 40, 40, 0.5, 1]]], np.float32)
FOUND = [{"class": 1, "label": NAMES[1], "score": 0.5, "box": [24, 24, 40, 40]}]


@pytest.fixture
def image(tmp_path):
    return save_image(tmp_path / "a.png", (255, 0, 51))


def save_onnx(folder, output, shape=(1, 3, 64, 64), **changes):
    entries = {key: str(value) for key, value in {**ULTRALYTICS, **changes}.items() if value}
    return save_constant_model(folder / "m.onnx", output, metadata=entries, shape=shape)


@pytest.mark.parametrize(
    ("output", "changes"),
    [
        (RAW_HEAD, {}),
        (BOX_LIST, {"end2end": True}),
        (BOX_LIST, {"args": {"half": False, "nms": True, "opset": None}}),
        (BOX_LIST, {"description": "Ultralytics YOLOv10n model"}),
        (RAW_HEAD, {"shape": ["batch", 3, "height", "width"], "imgsz": [64, 64]}),
    ],
)
@pytest.mark.parametrize("options", [[], ["--preset", "yolov8"]])
def test_ultralytics_onnx(ferrule, tmp_path, image, output, changes, options):
    result = ferrule("run", save_onnx(tmp_path, output, **changes), image, *options, "--json")
    assert json.loads(result.stdout)["results"][0]["detections"] == FOUND
    assert ("Ultralytics metadata: letterbox, RGB in [0, 1]" in result.stderr) == (not options)


@pytest.mark.parametrize(
    ("changes", "decoder", "resize"),
    [
        ({"description": None, "task": None}, "yolov5", "letterbox"),
        ({"task": "classify"}, "classify", "center-crop"),
        ({"task": "semantic"}, "segment", "letterbox"),
    ],
)
def test_info_shows_the_recipe(ferrule, tmp_path, changes, decoder, resize):
    model = save_onnx(tmp_path, RAW_HEAD, **changes)
    recipe = report(ferrule, "info", model)["recipe"]
    assert (recipe["decoder"], recipe["resize"]) == (decoder, resize)
    assert recipe["labels"] == [*NAMES.values()]
    assert f"{decoder} decoder, 2 labels" in ferrule("info", model).stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": "pose"}, "'pose'"),
        ({"names": "{0: 'cat', 99999999: 'dog'}"}, "from 0 to 1"),
        ({"names": "{0: 'cat'"}, "names"),
        ({"names": "[" * 1000}, "names"),
    ],
)
def test_a_preset_gets_past_unusable_metadata(ferrule, tmp_path, image, changes, cause):
    run = ["run", save_onnx(tmp_path, RAW_HEAD, **changes), image]
    assert_fails(ferrule, run, "m.onnx", cause, "--preset")
    assert cause in ferrule(*run, "--preset", "yolov8").stderr
    assert report(ferrule, "info", run[1])["recipe"] is None


def test_labels_override_the_models(ferrule, tmp_path, image):
    labels = save_text(tmp_path / "data.yaml", "nc: 2\nnames:\n  0: Katze\n  1: Hund  # dog\n")
    result = report(ferrule, "run", save_onnx(tmp_path, RAW_HEAD), image, "--labels", labels)
    assert result["results"][0]["detections"][0]["label"] == "Hund"


def pack(builder, value):
    """A dict is a table by field number, an int a byte, and a list a vector."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [pack(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    fields = {k: v if isinstance(v, int) else pack(builder, v) for k, v in value.items()}
    builder.StartObject(8)
    for key, field in fields.items():
        byte = isinstance(value[key], int)
        (builder.PrependUint8Slot if byte else builder.PrependUOffsetTRelativeSlot)(key, field, 0)
    return builder.EndObject()


def classifier_metadata(mean, std):
    normalization = {0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}
    image = {3: {0: 2, 1: {0: 1}}, 4: [normalization]}
    scores = {6: [{0: "readme.txt", 2: 1}, {0: "labels.txt", 2: 2}]}
    builder = flatbuffers.Builder()
    builder.Finish(pack(builder, {3: [{2: [image], 3: [scores]}]}), b"M001")
    return bytes(builder.Output())


def save_tflite(folder, metadata, files):
    """A classifier whose scores are its one pixel."""
    model, _ = build(op("RESHAPE", given(np.zeros((1, 1, 1, 3), np.float32)), [1, 3]))
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(np.frombuffer(metadata, np.uint8)))
    path = folder / "m.tflite"
    path.write_bytes(serialize(model))
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("options", [[], ["--preset", "imagenet"]])
def test_tflite_normalization_and_labels(ferrule, tmp_path, image, options):
    metadata = classifier_metadata([55, 10, 1], [100])
    model = save_tflite(tmp_path, metadata, {"labels.txt": "red\r\ngreen\r\nblue\r\n"})
    result = ferrule("run", model, image, *options, "--output", tmp_path / "y.npz")
    assert "less 55/10/1, over 100/100/100" in result.stderr
    assert result.stdout.split()[3::2] == ["red", "blue", "green"]
    (seen,) = np.load(tmp_path / "y.npz").values()
    np.testing.assert_allclose(seen, [[2, -0.1, 0.5]])


@pytest.mark.parametrize(("name", "write"), [("metadata.json", json.dumps), ("temp_meta.txt", str)])
def test_ultralytics_tflite(ferrule, tmp_path, image, name, write):
    dictionary = {**ULTRALYTICS, "task": "classify", "names": {2: "blue", 0: "röd", 1: "green"}}
    model = save_tflite(tmp_path, classifier_metadata([0], [1]), {name: write(dictionary)})
    assert report(ferrule, "run", model, image)["results"][0]["classes"][0]["label"] == "röd"


@pytest.mark.parametrize(
    ("metadata", "labels", "cause"),
    [
        (classifier_metadata([0], [0]), "a", "not positive"),
        (classifier_metadata([0, 0], [1]), "a", "one or three"),
        (classifier_metadata([0], [1])[:40], "a", "metadata"),
        (classifier_metadata([0], [1]), "a" * (17 << 20), "limit"),
    ],
    ids=["zero", "two", "truncated", "huge"],
)
def test_damaged_tflite_metadata(ferrule, tmp_path, image, metadata, labels, cause):
    model = save_tflite(tmp_path, metadata, {"labels.txt": labels})
    assert_fails(ferrule, ["run", model, image], model, cause)


@pytest.mark.parametrize(
    ("model", "source", "decoder", "labels"),
    [
        ("yolov5n_640_fp16.onnx", "Ultralytics", "yolov5", 80),
        ("yolov8n_640_dynquant_uint8.onnx", "Ultralytics", "yolov8", 80),
        ("yolov8n_192_int8.tflite", "Ultralytics", "yolov8", 80),
        ("mobilenet_v1_025_224_fp32.tflite", "TFLite", "classify", 1001),
        ("ssd_mobilenet_v1_300_uint8.tflite", "TFLite", "ssd", 90),
    ],
)
def test_real_metadata(ferrule, zoo, model, source, decoder, labels):
    recipe = report(ferrule, "info", zoo / "models" / model)["recipe"]
    assert (recipe["source"], recipe["decoder"], len(recipe["labels"])) == (source, decoder, labels)
