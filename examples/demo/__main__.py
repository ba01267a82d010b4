"""Downloads the DETR object detector (Apache-2.0), and writes it as ONNX with its class names."""

import argparse
import json
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from examples.demo import detr

REPOSITORY = "facebook/detr-resnet-50"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.demo", description=__doc__)
    parser.add_argument("model", type=Path, help="the ONNX file to write")
    parser.add_argument("labels", type=Path, help="the list of class names to write")
    args = parser.parse_args()

    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    names = config["id2label"]
    args.labels.write_text("".join(f"{names[key]}\n" for key in sorted(names, key=int)))
    onnx.save(detr.export(weights, config, height=480, width=640), args.model)


if __name__ == "__main__":
    main()
