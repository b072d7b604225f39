"""The three scenes of a real block camera, from their .mat files through the commands.

    python benchmarks/camera.py --shared=DIR --run_dir=runs/benchmarks/camera

The score is the best Pearson correlation with the displayed picture, over small shifts.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
from absl import app, flags
from PIL import Image
from timing import run_command

from csgan_tf.workflows import figures

SHARED = flags.DEFINE_string("shared", None, "Holds data/camera and data/natural.", required=True)
RUN_DIR = flags.DEFINE_string("run_dir", None, "The `camera` cell of accuracy.py.", required=True)
PICTURE = flags.DEFINE_string("picture", None, "Where to draw the house scene.")

SCENES = ("cameraman", "house", "foreman")
CORNER, SIDE, SLACK = (202, 301), 256, 6


def reconstruct(camera: Path, scene: str, folder: str) -> np.ndarray:
    def block_numbers(axis: str) -> np.ndarray:
        variables = scipy.io.loadmat(camera / f"{axis}_blk_ind.mat")
        return variables[f"{axis}_blk_ind"].ravel().astype(int)

    np.save(
        f"{folder}/positions.npy", np.stack([24 - block_numbers("y"), block_numbers("x") - 1], 1)
    )
    run_command(
        "reconstruct",
        run_dir=RUN_DIR.value,
        measurements=camera / f"{scene}_cs_meas_0_10.mat",
        block_positions=f"{folder}/positions.npy",
        gain="auto",
        output=f"{folder}/picture.npy",
    )
    picture = np.load(f"{folder}/picture.npy")[0, ..., 0]
    return np.rot90(np.pad(picture, [(0, 792 - picture.shape[0]), (0, 1188 - picture.shape[1])]))


def best_window(canvas: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    corners = itertools.product(*(range(at - SLACK, at + SLACK + 1) for at in CORNER))
    windows = (canvas[top : top + SIDE, left : left + SIDE] for top, left in corners)
    scored = ((np.corrcoef(window.ravel(), truth.ravel())[0, 1], window) for window in windows)
    return max(scored, key=lambda pair: pair[0])


def main(_: list[str]) -> None:
    data = Path(SHARED.value, "data")
    for scene in SCENES:
        truth = (
            np.asarray(Image.open(data / "natural" / "test" / f"{scene}.tif").convert("L")) / 255
        )
        with tempfile.TemporaryDirectory() as folder:
            score, window = best_window(reconstruct(data / "camera", scene, folder), truth)
        print(f"{scene}: {score:.4f}")
        if PICTURE.value and scene == "house":
            rows = {"displayed": [truth[..., None]], "recovered": [window[..., None]]}
            figures.comparison(Path(PICTURE.value), rows)


if __name__ == "__main__":
    app.run(main)
