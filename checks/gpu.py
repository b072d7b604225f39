#!/usr/bin/env python3
"""Compares this machine's GPU with its CPU, in training and in recovery.

    python checks/gpu.py

Exits with 0 if they agree, 1 if they do not, and 2 if there is no GPU. This check has never run
on a GPU, so its limits are estimates. `--rehearse` lets the CPU stand in for the GPU.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import csgan_tf
from csgan_tf import runtime
from csgan_tf.config import CONFIGS, METHODS
from csgan_tf.data.images.sources import DataSpec, open_split

# Short, because training and latent searches both amplify differences in rounding.
SETTINGS: dict[str, Any] = {
    "data": "sample",
    "steps": 5,
    "validate_every": 5,
    "stages": 2,
    "inner_steps": 2,
    "restarts": 1,
    "search_steps": 5,
    "classifier": False,
}
PLAIN: dict[str, Any] = {"precision": "float32", "xla": "off"}


def differences(method: str, folder: Path, device: str) -> Iterator[tuple[str, float, float]]:
    """What was compared, how far `device` is from the CPU in it, and how far it may be."""
    import tensorflow as tf

    def validation_error(name: str, **settings: Any) -> float:
        own = CONFIGS[method].own(SETTINGS | settings)
        result = csgan_tf.train(folder / name, method=method, **own)
        return result["validation_error"]

    with tf.device("CPU"):
        cpu_error = validation_error("cpu", **PLAIN)
        cpu_run = csgan_tf.load(folder / "cpu")
        y = cpu_run.measure(open_split(DataSpec("sample"), "test").read(np.arange(16)))
        cpu_images = cpu_run.reconstruct(y, check=False)

    # From here on TensorFlow places the work itself, as it does for the commands.
    error = validation_error("plain", **PLAIN)
    yield "validation MSE after training in float32, relative", abs(error / cpu_error - 1), 0.02
    error = validation_error("auto")
    yield "the same with this device's precision and XLA", abs(error / cpu_error - 1), 0.1

    run = csgan_tf.load(folder / "cpu")
    yield (
        "weights on another device",
        sum(device not in w.value.device for w in run.model.weights),
        0,
    )
    exported = tf.saved_model.load(str(run.export(folder / "export")))
    for name, images in {
        "recovery": run.reconstruct(y, check=False),
        "SavedModel": exported.signatures["serving_default"](tf.constant(y))["images"].numpy(),
    }.items():
        yield f"{name}, rms a pixel", float(np.sqrt(np.mean(np.square(images - cpu_images)))), 1e-3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=["unrolled", "csgan", "vae"]
    )
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    runtime.import_quietly()
    import tensorflow as tf

    device = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
    if device == "CPU" and not options.rehearse:
        print("TensorFlow sees no GPU, so nothing was checked. BUILD.md has the CUDA install.")
        return 2
    print(f"{device} against CPU. This device chooses {runtime.device_choices()}.")
    failures = 0
    for method in options.methods:
        with tempfile.TemporaryDirectory() as folder:
            for name, difference, limit in differences(method, Path(folder), device):
                agrees = difference <= limit
                failures += not agrees
                verdict = "ok" if agrees else "FAILED"
                print(
                    f"{verdict:6} {method}: {name}: {difference:.2g} (limit {limit:g})", flush=True
                )
    if device == "CPU":
        print("This was a rehearsal: no GPU was checked.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
