"""The sets of models that the benchmark can be asked for, and that it averages over."""

from collections.abc import Iterable
from fnmatch import fnmatch

from bench import zoo
from bench.networks import catalogue

ZOO = sorted(zoo.MODELS)
LARGE = [path.name for path in catalogue.LARGE]
HELD_OUT = [path.name for path in catalogue.HELD_OUT]


def matching(names: Iterable[str], *patterns: str) -> list[str]:
    return [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]


_DENSE = "yolo*", "resnet*"
GROUPS = {
    "int8-yolo": matching(ZOO, "yolo*_int8.tflite"),
    "float": matching(ZOO + LARGE, "yolov5n_640_fp16*", "yolov5s_*", "yolov8n*_fp32*", "resnet*"),
    "mobilenet": matching(ZOO, "*mobilenet*int8*", "deeplab*", "movenet*", "*_vww_*", "shuffle*"),
    "zoo": ZOO,
    "large": LARGE,
    "held-out-int8-yolo": matching(HELD_OUT, "yolo*_int8*"),
    "held-out-float": matching(HELD_OUT, *(f"{family}_fp32*" for family in _DENSE)),
    "held-out-mobilenet": matching(HELD_OUT, "mobilenet*_int8*"),
    "held-out": HELD_OUT,
}


def select(word: str) -> list[str]:
    """The models of a group, or else those whose names contain `word`, which may have wildcards.

    Held-out models are chosen only by their groups, or by their whole names.
    """
    return GROUPS.get(word) or matching(ZOO + LARGE, f"*{word}*") or matching(HELD_OUT, word)
