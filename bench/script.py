"""Detection as it is usually scripted: OpenCV and NumPy around a runtime."""

import time
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bench.runtime import Array, Port
from bench.timed import Timed

MIN_SCORE, MAX_IOU = 0.25, 0.45


@dataclass
class Script:
    timed: Timed
    input: Port
    output: Port
    objectness: bool  # YOLOv5's rows of candidates, or else YOLOv8's columns.

    def start(self) -> None:
        cv2.setNumThreads(self.timed.threads)
        self.timed.start()

    def examine(self, photos: list[Path]) -> tuple[float, int]:
        """The mean milliseconds for a photo, and the objects in all. The first only warms up."""
        self._detect(photos[0])
        start = time.perf_counter()
        objects = sum(len(self._detect(photo)) for photo in photos[1:])
        return 1000 * (time.perf_counter() - start) / len(photos[1:]), objects

    def _detect(self, photo: Path) -> Array:
        image = cv2.imread(str(photo))
        assert image is not None
        planar = self.input.shape[1] == 3
        height, width = self.input.shape[2:] if planar else self.input.shape[1:3]
        zoom = min(height / image.shape[0], width / image.shape[1])
        rows, columns = (round(size * zoom) for size in image.shape[:2])
        top, left = (height - rows) // 2, (width - columns) // 2
        borders = top, height - rows - top, left, width - columns - left
        image = cv2.resize(image, (columns, rows))
        image = cv2.copyMakeBorder(image, *borders, cv2.BORDER_CONSTANT, value=(114, 114, 114))

        peer = self.timed.peer
        peer.write({self.input.name: self._encode(image, planar)})
        peer.run()
        boxes, scores, classes = self._candidates(peer.read()[self.output.name][0])
        if not planar:  # TFLite exports give fractions of the input.
            boxes *= width, height, width, height
        boxes[:, :2] -= boxes[:, 2:] / 2 + (left, top)
        boxes /= zoom
        kept = cv2.dnn.NMSBoxesBatched(
            boxes.tolist(), scores.tolist(), classes.tolist(), MIN_SCORE, MAX_IOU
        )
        return boxes[list(kept)]

    def _encode(self, bgr: Array, planar: bool) -> Array:
        if planar:
            blob: Array = cv2.dnn.blobFromImage(bgr, 1 / 255, swapRB=True)
            return blob.astype(self.input.dtype, copy=False)
        rgb: Array = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)[None]
        if self.input.dtype.kind == "f":
            return rgb * np.float32(1 / 255)
        return (rgb ^ 128).view(np.int8) if self.input.dtype == np.int8 else rgb

    def _candidates(self, output: Array) -> tuple[Array, Array, Array]:
        """Centred boxes, scores and classes. Only those that may pass are dequantized."""
        port = self.output
        threshold = MIN_SCORE / port.scale + port.zero_point
        if self.objectness:
            rows = output[output[:, 4] > threshold]
        else:
            rows = output[:, output[4:].max(axis=0) > threshold].T
        rows = (rows.astype(np.float32) - port.zero_point) * port.scale
        scores = rows[:, 5:] * rows[:, 4:5] if self.objectness else rows[:, 4:]
        return rows[:, :4], scores.max(axis=1), scores.argmax(axis=1)
