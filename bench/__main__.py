"""Times Ferrule beside LiteRT, ONNX Runtime and OpenVINO, on the same file, input and cores."""

import argparse
import json
import os
import sys
from pathlib import Path

from bench import report
from bench.ferrule import Ferrule, command
from bench.models import STANDARD_MODELS, Model
from bench.race import Race, race
from bench.runtime import UnsupportedError

ROOT = Path(__file__).parents[1]
ZOO = Path(os.environ.get("FERRULE_ZOO") or ROOT.parent / "shared/zoo")
PHOTO = ZOO / "data/coco_val128/images/000000000785.jpg"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", type=Path, help="ONNX or TFLite files (default: six from FERRULE_ZOO)")
    add("--photo", type=Path, help="the input of image models (default: the zoo's, or else noise)")
    add("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    add("--rounds", type=int, default=5, help="turns for each runtime (default: %(default)s)")
    add("--seconds", type=float, default=0.5, help="length of a turn (default: %(default)s)")
    add("--json", type=Path, default=ROOT / "build/bench.json", help="default: build/bench.json")
    args = parser.parse_args()

    cpus = len(os.sched_getaffinity(0))
    args.threads = args.threads or [1, 2][:cpus]
    if not all(1 <= count <= cpus for count in args.threads):
        parser.error(f"--threads must be from 1 to {cpus}, the number of CPUs available")
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    if not args.models and not (ZOO / "models").is_dir():
        parser.error(f"no models in {ZOO}: name some .onnx or .tflite files, or set FERRULE_ZOO")
    args.models = args.models or [ZOO / "models" / name for name in STANDARD_MODELS]
    args.photo = args.photo or (PHOTO if PHOTO.exists() else None)
    return args


def main() -> int:
    args = parse_arguments()
    races: list[Race] = []
    skipped = False
    for path in args.models:
        print(f"Timing {path.name}", file=sys.stderr)
        try:
            command("info", path)  # Names the fault in a bad file better than the peers do.
            model = Model(path)
            inputs = model.feed(args.photo)
            reference = Ferrule(path, inputs, 1, backend="reference").outputs()
            races += (
                race(model, inputs, reference, threads, args.rounds, args.seconds)
                for threads in args.threads
            )
        except (UnsupportedError, ValueError, OSError) as error:
            print(f"Skipped {path.name}: {error}", file=sys.stderr)
            skipped = True
    if races:
        print(report.as_text(races))
        args.json.write_text(json.dumps(report.as_json(races), indent=2) + "\n")
    return int(skipped or any(Ferrule.name in result.failures for result in races))


if __name__ == "__main__":
    sys.exit(main())
