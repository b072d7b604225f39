"""The three scenes of a real block camera, from their .mat files through the commands.

    python benchmarks/camera.py --shared=DIR --run_dir=runs/benchmarks/camera

The score is the best Pearson correlation with the displayed picture, over small shifts.
The linear estimate gets the noise level that is best for each scene.
"""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io
from absl import app, flags
from csgan_tf.runs.streaming import Reading, open_corrected
from PIL import Image
from timing import print_header, print_row, run_command

from csgan_tf.data.images.sources import open_split
from csgan_tf.instrument.calibration import Calibration
from csgan_tf.recovery.baselines.baseline import Baseline
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.runs.run import Run
from csgan_tf.workflows.evaluation import figures
from csgan_tf.workflows.training.data import data_spec, sample_images

SHARED = flags.DEFINE_string("shared", None, "Holds data/camera and data/natural.", required=True)
RUN_DIR = flags.DEFINE_string("run_dir", None, "The `camera` cell of accuracy.py.", required=True)
PICTURE = flags.DEFINE_string("picture", None, "Where to draw the house scene.")

SCENES = ("cameraman", "house", "foreman")
CORNER, SIDE, SLACK = (202, 301), 256, 6
LINEAR_NOISE = 0.005, 0.01, 0.02, 0.04, 0.08, 0.16


def block_positions(camera: Path) -> np.ndarray:
    y, x = (
        scipy.io.loadmat(camera / f"{axis}_blk_ind.mat")[f"{axis}_blk_ind"].ravel() for axis in "yx"
    )
    return np.stack([24 - y.astype(int), x.astype(int) - 1], axis=1)


def by_command(file: Path, positions: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as name:
        files = {"block_positions": Path(name, "places.npy"), "output": Path(name, "picture.npy")}
        np.save(files["block_positions"], positions)
        run_command("reconstruct", run_dir=RUN_DIR.value, measurements=file, gain="auto", **files)
        return np.load(files["output"])[0, ..., 0]


def by_linear(
    run: Run, linear: Baseline, file: Path, positions: np.ndarray
) -> Iterator[np.ndarray]:
    """A picture for each noise level, at the gain that the command chooses."""
    calibration = Calibration(open_corrected(run.operator, file, Reading()), run.recoverer())
    calibration.set_gain_from_bright_rows()
    y = calibration.file.read(np.arange(len(positions)))
    for noise_std in LINEAR_NOISE:
        grid = np.zeros((*positions.max(axis=0) + 1, *run.operator.image_shape[:2]))
        grid[*positions.T] = linear.reconstruct(y, noise_std)[..., 0]
        yield np.block([list(row) for row in grid])


def best_window(picture: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    canvas = np.rot90(np.pad(picture, [(0, 792 - picture.shape[0]), (0, 1188 - picture.shape[1])]))
    corners = itertools.product(*(range(at - SLACK, at + SLACK + 1) for at in CORNER))
    windows = (canvas[top : top + SIDE, left : left + SIDE] for top, left in corners)
    scored = ((np.corrcoef(window.ravel(), truth.ravel())[0, 1], window) for window in windows)
    return max(scored, key=lambda pair: pair[0])


def main(_: list[str]) -> None:
    data = Path(SHARED.value, "data")
    run, positions = Run(RUN_DIR.value), block_positions(data / "camera")
    linear = BASELINES["linear"](run.operator)
    linear.fit(sample_images(open_split(data_spec(run.config), "train"), run.config, 50_000))
    print_header("Scene", "Default", "Linear")
    for scene in SCENES:
        truth = (
            np.asarray(Image.open(data / "natural" / "test" / f"{scene}.tif").convert("L")) / 255
        )
        file = data / "camera" / f"{scene}_cs_meas_0_10.mat"
        score, window = best_window(by_command(file, positions), truth)
        rival = max(best_window(each, truth)[0] for each in by_linear(run, linear, file, positions))
        print_row(scene, f"{score:.3f}", f"{rival:.3f}")
        if PICTURE.value and scene == "house":
            rows = {"displayed": [truth[..., None]], "recovered": [window[..., None]]}
            figures.comparison(Path(PICTURE.value), rows)


if __name__ == "__main__":
    app.run(main)
