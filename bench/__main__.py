"""Times Ferrule beside other runtimes, on the same model, input and cores."""

import argparse
import json
import os
import sys
from pathlib import Path

from bench import groups, report, zoo
from bench.end_to_end import PHOTOS, PRESETS, end_to_end
from bench.ferrule import Ferrule, command
from bench.inputs import photos, plain_feed
from bench.machine import pinned
from bench.models import Model
from bench.networks import catalogue
from bench.overhead import call_ms
from bench.peers import PEERS
from bench.plugins import plugged
from bench.race import Rules, race
from bench.runtime import Tensors, UnsupportedError

ROOT = Path(__file__).parents[1]
ZOO = Path(os.environ.get("FERRULE_ZOO") or ROOT.parent / "shared/zoo")
PHOTO = ZOO / "data/coco_val128/images/000000000785.jpg"
GENERATED = {path.name: path for path in catalogue.LARGE + catalogue.HELD_OUT}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    installed = [peer.name for peer in PEERS if peer.installed()]
    kinds = f"files, parts of the names of known models, or groups: {', '.join(groups.GROUPS)}"
    add("models", nargs="*", default=["zoo", "large"], help=f"{kinds} (default: zoo large)")
    add("--photo", type=Path, help="the input of image models outside the zoo")
    add("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    add("--peer", action="append", choices=installed, help="may be repeated (default: all)")
    add("--rounds", type=int, default=5, help="turns for each runtime (default: %(default)s)")
    add("--seconds", type=float, default=0.08, help="length of a turn (default: %(default)s)")
    add("--no-end-to-end", action="store_true", help="time no pipelines from JPEG files to boxes")
    add("--plugins", choices=["too", "only", "no"], default="too", help="whether to time those")
    add("--json", type=Path, default=ROOT / "build/bench.json", help="default: build/bench.json")
    args = parser.parse_args()

    cpus = len(os.sched_getaffinity(0))
    args.threads = sorted(set(args.threads or [1, 2][:cpus]))
    if not all(1 <= count <= cpus for count in args.threads):
        parser.error(f"--threads must be from 1 to {cpus}, the number of CPUs available")
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    args.peers = [peer for peer in PEERS if peer.name in (args.peer or installed)]
    args.models = list(dict.fromkeys(path for word in args.models for path in find(word)))
    if any(map(in_zoo, args.models)) and not (ZOO / "models").is_dir():
        parser.error(f"no models in {ZOO}: name some .onnx or .tflite files, or set FERRULE_ZOO")
    args.photo = args.photo or (PHOTO if PHOTO.exists() else None)
    return args


def find(word: str) -> list[Path]:
    names = [] if Path(word).is_file() else groups.select(word)
    return [GENERATED.get(name, ZOO / "models" / name) for name in names] or [Path(word)]


def in_zoo(path: Path) -> bool:
    return path.name in zoo.MODELS and path.parent.resolve() == (ZOO / "models").resolve()


def open_model(path: Path, photo: Path | None) -> tuple[Model, Tensors]:
    if path in GENERATED.values():
        catalogue.make(path)
    command("info", path)  # Names the fault in a bad file better than the peers do.
    model = Model(path)
    if in_zoo(path):
        return model, zoo.MODELS[path.name].feeds(ZOO, 1)[0]
    return model, plain_feed(model, photo)


def main() -> int:
    args = parse_arguments()
    calls = {peer: call_ms(peer) for peer in args.peers if args.plugins != "only"}
    results = report.Results({peer.name: ms for peer, ms in calls.items()})
    skipped = False
    for path in args.models:
        print(f"Timing {path.name}", file=sys.stderr)
        try:
            model, inputs = open_model(path, args.photo)
            each_count = [Rules(n, args.rounds, args.seconds, calls) for n in args.threads]
            if args.plugins != "no":
                results.plugins += (plugged(path, inputs, rules) for rules in each_count)
            if args.plugins == "only":
                continue
            for rules in each_count:
                results.races.append(result := race(model, inputs, rules))
                if (
                    result.speedup
                    and in_zoo(path)
                    and path.name in PRESETS
                    and not args.no_end_to_end
                ):
                    results.end_to_end.append(
                        end_to_end(model, inputs, result, photos(ZOO, PHOTOS))
                    )
            with pinned(args.threads[0]):
                results.bundles[path.name] = Ferrule(path, inputs, args.threads[0]).start_bundle()
        except (UnsupportedError, ValueError, OSError) as error:
            print(f"Skipped {path.name}: {error}", file=sys.stderr)
            skipped = True
    if results.races or results.plugins:
        print(report.as_text(results))
        args.json.write_text(json.dumps(report.as_json(results), indent=2) + "\n")
    return int(skipped or any(Ferrule.name not in x.rounds_ms for x in results.races))


if __name__ == "__main__":
    sys.exit(main())
