"""The shipped prior's time for a 256x256 picture, through each interface. Needs an idle machine.

    python benchmarks/photo_speed.py --shared=DIR --peer_python=peers/bin/python

Times are means over the middles of eight Kodak photographs, under the camera's 10% matrix, since
the checks of a file take longer for some scenes. The command takes the first. The peer is an
untrained network of SODAS-Net's shape, in PyTorch.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scenes
import tensorflow as tf
from absl import app, flags
from timing import ROOT, print_header, print_row, run_command, seconds

import csgan_tf

SHARED = flags.DEFINE_string("shared", None, "Holds data/camera and data/photos.", required=True)
PEER_PYTHON = flags.DEFINE_string("peer_python", None, "Has torch and deepinv.", required=True)


def time_preset(preset: str, folder: Path) -> list[float]:
    data = Path(SHARED.value, "data")
    matrix = data / "camera/phi_0_10_1089.mat"
    camera: dict[str, Any] = {"operator": matrix, "pixel_order": "F", "preset": preset}
    run = csgan_tf.pretrained(blocks=True, **camera)
    ys = run.measure(scenes.photographs(data / "photos/kodak.zip", (256, 256, 1), 8), 0.0)[:, None]
    np.save(folder / "y.npy", ys[0])
    saved = tf.saved_model.load(str(run.export(folder / "export")))
    files = {"measurements": folder / "y.npy", "output": folder / "picture.npy"}
    return [
        seconds(lambda: list(map(run.reconstruct, ys)), budget=10) / len(ys),
        seconds(lambda: [saved.signatures["picture"](tf.constant(y)) for y in ys], 6) / len(ys),
        run_command("reconstruct", "--blocks", **camera, **files)["seconds"],
    ]


def main(_: list[str]) -> None:
    program = [PEER_PYTHON.value, ROOT / "benchmarks" / "peers.py", "sodas"]
    peer = float(subprocess.check_output(program).splitlines()[-1])
    print_header("Preset", "Python", "SavedModel", "Command, from its start", "The peer / Python")
    for preset in "default", "fast":
        with tempfile.TemporaryDirectory() as folder:
            times = time_preset(preset, Path(folder))
        print_row(f"`{preset}`", *(f"{each:.3g} s" for each in times), f"{peer / times[0]:.1f}")
    print(f"\nThe peer takes {peer:.3g} s.")


if __name__ == "__main__":
    app.run(main)
