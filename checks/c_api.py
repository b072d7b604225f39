"""Exports tiny runs and compares a built reconstruct.c with the library. c_api.sh calls this."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import csgan_tf
from csgan_tf import runtime
from csgan_tf.config import CONFIGS
from csgan_tf.data.images.sources import DataSpec, open_split

TOLERANCE = 1e-4


def opened(folder: Path, method: str) -> Any:
    if method == "shipped":
        return csgan_tf.pretrained("gaussian", (28, 28, 1))
    sizes = {"steps": 4, "stages": 1, "width": 4, "inner_steps": 1, "search_steps": 5}
    own = CONFIGS[method].own(sizes)
    csgan_tf.train(folder / "run", data="sample", method=method, validate_every=4, **own)
    return csgan_tf.load(folder / "run")


def largest_difference(program: Path, folder: Path, method: str) -> float:
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    run = opened(folder, method)
    y = run.measure(open_split(DataSpec("sample"), "test").read(np.arange(7)))
    export = run.export(folder / "export")

    graph = SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs[0]
    signature = graph.signature_def["serving_default"]
    names = signature.inputs["measurements"].name, signature.outputs["images"].name
    command = [program, export, *names, *map(str, y.shape)]
    output = subprocess.run(command, input=y.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    expected = run.reconstruct(y, check=False)
    return float(np.abs(np.frombuffer(output, np.float32) - expected.ravel()).max())


def main(program: Path, folder: Path) -> int:
    runtime.import_quietly()
    failures = 0
    for method in ("shipped", "unrolled", "csgan"):
        difference = largest_difference(program, folder / method, method)
        failures += not difference <= TOLERANCE
        print(f"{method}: C and Python differ by at most {difference:.1e} (limit {TOLERANCE:.0e})")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
