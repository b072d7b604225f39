"""The three scenes of a real block camera, from their .mat files through the command.

    python benchmarks/camera.py --shared=DIR

The score is PSNR against the displayed picture, once the camera's warp, tone curve and uneven
light have been fitted. `camera_score.py` in --shared does that.
"""

import runpy
import tempfile
from pathlib import Path

import numpy as np
import scipy.io
from absl import app, flags
from PIL import Image
from timing import print_header, print_row, run_command

from csgan_tf.workflows.evaluation import figures

SHARED = flags.DEFINE_string("shared", None, "Holds data/ and camera_score.py.", required=True)
PICTURE = flags.DEFINE_string("picture", None, "Where to draw the house, as the last row has it.")

SCENES = ("cameraman", "house", "foreman")
CANVAS, WINDOW = (792, 1188), np.s_[202:458, 301:557]
# The lit blocks of these same files are best recovered at 0.03 of white, and the gain is 0.08.
NOISE_STD = 0.03 * 0.08


def block_positions(camera: Path) -> np.ndarray:
    y, x = (
        scipy.io.loadmat(camera / f"{axis}_blk_ind.mat")[f"{axis}_blk_ind"].ravel() for axis in "yx"
    )
    return np.stack([24 - y.astype(int), x.astype(int) - 1], axis=1)


def canvas(camera: Path, scene: str, how: dict[str, object]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as name:
        files = {"block_positions": Path(name, "places.npy"), "output": Path(name, "picture.npy")}
        np.save(files["block_positions"], block_positions(camera))
        measurements = camera / f"{scene}_cs_meas_0_10.mat"
        run_command("reconstruct", measurements=measurements, **files, **how)
        picture = np.load(files["output"])[0, ..., 0]
    return np.pad(picture, [(0, spare) for spare in np.subtract(CANVAS, picture.shape)])


def main(_: list[str]) -> None:
    data = Path(SHARED.value, "data")
    score = runpy.run_path(str(Path(SHARED.value, "camera_score.py")))["registered_psnr"]
    matrix = {"operator": data / "camera" / "phi_0_10_1089.mat", "pixel_order": "F"}
    ways: dict[str, dict[str, object]] = {
        f"`{name}`{', told the noise' * told}": matrix
        | ({} if name == "shipped" else {"baseline": name})
        | ({"noise_std": NOISE_STD} if told else {})
        for name, told in (("tv", False), ("shipped", True), ("shipped", False))
    }
    print_header("Recovery", *SCENES, "Mean")
    for title, how in ways.items():
        scores = []
        for scene in SCENES:
            shown = Image.open(data / "natural" / "test" / f"{scene}.tif").convert("L")
            truth, picture = np.asarray(shown) / 255, canvas(data / "camera", scene, how)
            scores.append(score(picture, truth))
            if PICTURE.value and scene == "house":
                pair = {"displayed": truth, "recovered": np.rot90(picture)[WINDOW]}
                rows = {name: [each[..., None]] for name, each in pair.items()}
                figures.comparison(Path(PICTURE.value), rows)
        print_row(title, *(f"{each:.1f}" for each in (*scores, np.mean(scores))))


if __name__ == "__main__":
    app.run(main)
