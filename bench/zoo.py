"""Every model of the zoo, with how to feed it and how to read its outputs."""

from dataclasses import dataclass
from pathlib import Path

from bench import inputs
from bench.inputs import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    YOLO,
    Photos,
    caption,
    centre,
    letterbox,
    stretch,
)
from bench.models import Model
from bench.runtime import Shape, Tensors


@dataclass(frozen=True)
class Case:
    name: str
    source: inputs.Source
    count: int = 2  # Of inputs. It takes more to measure a distance where the outputs are few.
    shape: Shape | None = None  # Of the input, where the file leaves it open.
    channels: int = -1  # The axis along which outputs hold different quantities.

    def __str__(self) -> str:
        return "-".join([self.name, *(["x".join(map(str, self.shape))] if self.shape else [])])

    def path(self, zoo: Path) -> Path:
        return zoo / "models" / self.name

    def feeds(self, zoo: Path, count: int | None = None) -> list[Tensors]:
        return inputs.feeds(
            zoo, Model(self.path(zoo)), self.source, count or self.count, self.shape
        )


RAW = Photos()
UNIT = Photos(std=255)
SIGNED = Photos(127.5, 127.5)
YOLOX = Photos(fit=letterbox, bgr=True)
CLASSES = Photos(dataset="imagenet_500")
PAGE = Photos(IMAGENET_MEAN, IMAGENET_STD, caption, bgr=True)
LINE = Photos(127.5, 127.5, caption, bgr=True)

FLOAT = [
    Case("fastestdet_352_fp32.onnx", Photos(std=255, fit=stretch, bgr=True), channels=1),
    Case("mediapipe_face_detection_short_fp16.tflite", SIGNED),
    Case("mediapipe_hand_landmark_lite_fp16.tflite", UNIT),
    Case("mediapipe_selfie_segmentation_fp16.tflite", UNIT),
    Case("mlperf_tiny_resnet8_fp32.tflite", CLASSES),
    Case("mlperf_tiny_resnet8_fp32.tflite", CLASSES, shape=(3, 32, 32, 3)),
    Case("mobilenet_v1_025_224_fp32.tflite", Photos(127.5, 127.5, dataset="imagenet_500")),
    Case("ppocr_v2_cls_fp32.onnx", LINE, shape=(1, 3, 48, 192)),
    Case("ppocr_v2_cls_fp32.onnx", LINE, shape=(3, 3, 48, 130)),
    Case("ppocr_v4_det_fp32.onnx", PAGE, shape=(1, 3, 480, 640), channels=1),
    Case("ppocr_v4_det_fp32.onnx", PAGE, 1, (2, 3, 160, 352), channels=1),
    Case("ppocr_v4_rec_fp32.onnx", LINE, shape=(1, 3, 48, 320)),
    Case("ppocr_v4_rec_fp32.onnx", LINE, 1, (3, 3, 48, 203)),
    Case("super_resolution_x3_fp32.onnx", UNIT, 1, channels=1),
    Case("super_resolution_x3_fp32.onnx", UNIT, 1, (2, 1, 224, 224), channels=1),
    Case("ultraface_rfb_320_fp32.onnx", Photos(127, 128, stretch)),
    Case("vittrack_fp32.onnx", Photos(IMAGENET_MEAN, IMAGENET_STD, centre), channels=1),
    Case("yolov5n_640_fp16.tflite", YOLO),
    Case("yolox_nano_416_fp32.onnx", YOLOX),
    Case("yunet_n_dynamic_fp32.onnx", Photos(bgr=True), shape=(1, 3, 480, 640)),
    Case("yunet_n_dynamic_fp32.onnx", Photos(bgr=True), 1, (2, 3, 224, 160)),
]

FLOAT16 = Case("yolov5n_640_fp16.onnx", YOLO)

DYNAMIC_RANGE = [
    Case("esrgan_compressed_x4_dynrange.tflite", RAW, 1),
    Case("yolox_nano_416_dynrange.tflite", YOLOX),
]

QUANTIZED = [
    Case("deeplabv3_mnv2_513_uint8.tflite", RAW),
    Case("mlperf_tiny_anomaly_int8.tflite", inputs.log_mels, 5),
    Case("mlperf_tiny_anomaly_int8.tflite", inputs.log_mels, 1, (20, 640)),
    Case("mlperf_tiny_kws_int8.tflite", inputs.cepstra, 20),
    Case("mlperf_tiny_kws_int8.tflite", inputs.cepstra, 1, (40, 49, 10, 1)),
    Case("mlperf_tiny_resnet8_int8.tflite", CLASSES, 20),
    Case("mlperf_tiny_resnet8_int8.tflite", CLASSES, 1, (100, 32, 32, 3)),
    Case("mlperf_tiny_vww_96_int8.tflite", RAW, 20),
    Case("mlperf_tiny_vww_96_int8.tflite", RAW, 1, (64, 96, 96, 3)),
    Case("mobilenet_v1_025_128_uint8.tflite", CLASSES, 40),
    Case("mobilenet_v2_224_int8.tflite", CLASSES, 40),
    Case("mobilenet_v2_224_qdq_int8.onnx", CLASSES, 20),
    Case("mobilenet_v2_224_qdq_int8.onnx", CLASSES, 5, (10, 224, 224, 3)),
    Case("mobilenet_v2_224_uint8.tflite", CLASSES, 20),
    Case("movenet_lightning_192_int8.tflite", RAW, 12),
    Case(
        "shufflenet_v2_224_qop_int8.onnx",
        Photos(IMAGENET_MEAN, IMAGENET_STD, dataset="imagenet_500"),
        10,
    ),
    Case("ssd_mobilenet_v2_fpnlite_256_int8.tflite", RAW),
    Case("ssd_mobilenet_v2_fpnlite_256_int8.tflite", RAW, 1, (3, 256, 256, 3)),
    Case("yolo11n_256_int8.tflite", YOLO, 4),
    Case("yolov5n_640_int8.tflite", YOLO, 4),
    Case("yolov8n_192_int8.tflite", YOLO, 8),
    Case("yolov8n_640_dynquant_uint8.onnx", YOLO),
    Case("yolov8n_640_int8.tflite", YOLO, 4),
]

SUPPRESSION = Case("yolov8_nms_postprocess_fp32.onnx", inputs.detector_outputs, shape=(1, 84, 8400))
SSD = Case("ssd_mobilenet_v1_300_uint8.tflite", Photos(fit=stretch), 4)
STATEFUL = Case("deepfilternet2_stateful_int16x8.tflite", inputs.denoiser_frames, 50)

# The first case of each model.
MODELS = {
    case.name: case
    for case in reversed([*FLOAT, FLOAT16, *DYNAMIC_RANGE, *QUANTIZED, SUPPRESSION, SSD, STATEFUL])
}
