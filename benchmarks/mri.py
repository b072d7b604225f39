"""Ten brain slices from complex k-space files, through the command and with no run.

    python benchmarks/mri.py --shared=DIR

The k-space is simulated from the slices under a radial mask of 20%, without noise. Zero-filling
is the magnitude of the inverse transform. Scores are mean PSNR.
"""

import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags
from scipy import ndimage
from timing import print_header, print_row, run_command

from csgan_tf.data.arrays.files import read_array
from csgan_tf.data.images.sources import DataSpec, open_split

SHARED = flags.DEFINE_string("shared", None, "Holds data/mri.", required=True)
RECOVERIES = flags.DEFINE_list(
    "recoveries", ["inverse", "stationary", "tv", "shipped"], "What to score."
)


def phases(count: int, side: int) -> dict[str, np.ndarray]:
    """In radians. Each slice has its own."""
    generator = np.random.default_rng(0)
    u, v = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    terms = np.stack([u**0, u, v, u * u, u * v, v * v])
    field = ndimage.gaussian_filter(generator.normal(size=(count, side, side)), (0, 25, 25))
    return {
        "none": np.zeros((count, side, side)),
        "quadratic": np.tensordot(generator.uniform(-1.5, 1.5, (count, 6)), terms, 1),
        "a smooth random field, 1 radian rms": field / field.std(),
    }


def main(_: list[str]) -> None:
    folder = Path(SHARED.value, "data", "mri")
    slices = open_split(DataSpec(str(folder / "brain.zip")), "all")
    truth, mask = slices.read(np.arange(len(slices)))[..., 0], folder / "mask_20.mat"

    def score(images: np.ndarray) -> str:
        return f"{np.mean(-10 * np.log10(np.square(images - truth).mean(axis=(1, 2)))):.1f}"

    print_header("Phase", "Zero-filled", *(f"`{name}`" for name in RECOVERIES.value))
    for title, phase in phases(*truth.shape[:2]).items():
        kspace = np.fft.fft2(truth * np.exp(1j * phase), norm="ortho") * read_array(str(mask))
        scores = [score(np.abs(np.fft.ifft2(kspace, norm="ortho")))]
        for baseline in RECOVERIES.value:
            how = {} if baseline == "shipped" else {"baseline": baseline}
            with tempfile.TemporaryDirectory() as name:
                files = {"measurements": Path(name, "k.npy"), "output": Path(name, "slices.npy")}
                np.save(files["measurements"], kspace)
                run_command("reconstruct", operator="fourier", mask=mask, **how, **files)
                scores.append(score(np.load(files["output"])[..., 0]))
        print_row(title, *scores)


if __name__ == "__main__":
    app.run(main)
