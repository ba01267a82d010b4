"""Results that are slow to make, kept between runs of the benchmark."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

from bench.runtime import Tensors, UnsupportedError


def cached(kind: str, model: Path, inputs: Tensors, make: Callable[[Path], object]) -> Path:
    """The folder that `make` has filled for this model and these inputs. Refusals are kept too."""
    digest = hashlib.sha256(model.read_bytes())
    for name, array in inputs.items():
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    root = Path(os.environ.get("FERRULE_BENCH_CACHE", Path(__file__).parents[1] / "build/peers"))
    folder = root / kind / f"{model.name}-{digest.hexdigest()[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(mkdtemp(dir=folder.parent))
        try:
            make(draft)
        except UnsupportedError as error:
            (draft / "refusal").write_text(str(error))
        draft.rename(folder)
    if (folder / "refusal").exists():
        raise UnsupportedError((folder / "refusal").read_text())
    return folder
