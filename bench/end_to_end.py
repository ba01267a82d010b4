"""From JPEG files to boxes: `ferrule run` beside a script over the fastest peer."""

import json
import statistics
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from bench.ferrule import command
from bench.isolated import Isolated
from bench.machine import pinned
from bench.models import Model
from bench.peers import PEERS
from bench.race import Race, file_for, of_peers
from bench.runtime import Tensors
from bench.timed import Timed

PRESETS = {
    "yolov8n_640_int8.tflite": "yolov8",
    "yolov8n_192_int8.tflite": "yolov8",
    "yolov5n_640_int8.tflite": "yolov5",
    "yolov5n_640_fp16.onnx": "yolov5",
}
PHOTOS = 17
ROUNDS = 3


@dataclass(frozen=True)
class EndToEnd:
    """The milliseconds for a photo, and the objects found in all of them."""

    model: str
    threads: int
    ms: float
    objects: int
    peer: str
    script_ms: float
    script_objects: int


def end_to_end(model: Model, inputs: Tensors, race: Race, photos: list[Path]) -> EndToEnd:
    """`race` is of the same model, which has one of PRESETS, and has a peer that ran it."""
    from bench.script import MAX_IOU, MIN_SCORE, Script  # Only this needs OpenCV.

    preset = PRESETS[race.model]
    flags = "--preset", preset, "--conf", MIN_SCORE, "--iou", MAX_IOU, "--threads", race.threads
    times = of_peers(race.median_ms)
    peer = min((x for x in PEERS if x.name in times), key=lambda x: times[x.name])
    timed = Timed(peer, file_for(peer, model, inputs), inputs, race.threads)
    script = Script(timed, model.inputs[0], model.outputs[0], objectness=preset == "yolov5")
    ours, theirs = [], []
    with pinned(race.threads), closing(Isolated(script)) as process:
        process.call("start")
        for _ in range(ROUNDS):
            ours.append(_examine(model, photos, flags))
            theirs.append(process.call("examine", photos))
    ms, script_ms = (statistics.median(ms for ms, _ in rounds) for rounds in (ours, theirs))
    return EndToEnd(race.model, race.threads, ms, ours[0][1], peer.name, script_ms, theirs[0][1])


def _examine(model: Model, photos: list[Path], flags: tuple[object, ...]) -> tuple[float, int]:
    """As `Script.examine`. A run on the first photo alone tells what starting the command costs."""

    def run(photos: list[Path]) -> tuple[float, str]:
        start = time.perf_counter()
        report = command("run", model.path, *photos, *flags, "--json")
        return 1000 * (time.perf_counter() - start), report

    (first_ms, _), (all_ms, report) = run(photos[:1]), run(photos)
    objects = sum(len(result["detections"]) for result in json.loads(report)["results"][1:])
    return (all_ms - first_ms) / len(photos[1:]), objects
