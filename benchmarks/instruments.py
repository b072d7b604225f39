"""Awkward instruments at 20 dB on MNIST, beside a linear estimate that is told the noise.

    python benchmarks/instruments.py --shared=DIR

Each goes from files through the commands. The figures go to benchmarks/results/instruments.json.
"""

import collections
import json
from pathlib import Path

import numpy as np
from absl import app, flags
from timing import RESULTS, print_header, print_row, run_command

from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.noise import simulate

SHARED = flags.DEFINE_string("shared", None, "Holds data/mnist.", required=True)
RUNS = flags.DEFINE_string("runs", "runs/benchmarks", "Where the runs are kept.")
CASES = flags.DEFINE_list("cases", None, "Default: every instrument.")

SHAPE, PIXELS, SNR = (28, 28, 1), 784, 10.0
# 0/1 patterns put nearly all of y in one direction, so at 20 dB little else is left to learn from.
STEPS = collections.defaultdict(lambda: 600, zero_one=2000)
DARK_COUNTS, DARK_FRAMES = 5.0, 200


def matrices() -> dict[str, np.ndarray]:
    generator = np.random.default_rng(1)
    gaussian = generator.standard_normal((100, PIXELS))
    left, _, right = np.linalg.svd(gaussian, full_matrices=False)
    return {
        "zero_one": generator.integers(2, size=(100, PIXELS)),
        "condition_1e6": left * np.geomspace(1, 1e-6, 100) @ right,
        "repeated_and_zero_rows": np.vstack([gaussian[:70], gaussian[:20], 0 * gaussian[:10]]),
        "m_above_n": generator.standard_normal((900, PIXELS)),
    }


def digits(split: str, count: int) -> np.ndarray:
    return open_split(DataSpec(f"{SHARED.value}/data/mnist"), split).read(np.arange(count))


def gaussian_noise(folder: Path, clean: np.ndarray) -> tuple[np.ndarray, float, dict[str, object]]:
    """Writes y.npy. Returns y and its noise in the units of A x, and the flags that undo it."""
    noise_std = float(np.sqrt(np.mean(clean**2))) / SNR
    y = clean + noise_std * np.random.default_rng(2).standard_normal(clean.shape)
    np.save(folder / "y.npy", y)
    return y, noise_std, {}


def photon_counts(folder: Path, clean: np.ndarray) -> tuple[np.ndarray, float, dict[str, object]]:
    """As `gaussian_noise`, for a detector whose gain puts the Poisson noise at the same SNR."""
    generator = np.random.default_rng(2)
    gain = np.roots([np.mean(clean**2) / SNR**2, -clean.mean(), -DARK_COUNTS]).max()
    counts = generator.poisson(gain * clean + DARK_COUNTS)
    dark = generator.poisson(DARK_COUNTS, (DARK_FRAMES, clean.shape[1]))
    np.save(folder / "y.npy", counts.astype(np.uint16))
    np.save(folder / "dark.npy", dark.astype(np.uint16))
    y = (counts - dark.mean(axis=0)) / gain
    return y, float(np.std(y - clean)), {"gain": gain, "offset": folder / "dark.npy"}


def score(name: str, matrix: np.ndarray | None) -> dict[str, float]:
    """Without a matrix, the instrument is a single-pixel camera that shows Hadamard pairs."""
    folder = Path(RUNS.value, "instruments", name)
    folder.mkdir(parents=True, exist_ok=True)
    run_dir, matrix_file = folder / "run", folder / "A.npy"
    training = {"run_dir": run_dir, "data": f"{SHARED.value}/data/mnist", "steps": STEPS[name]}
    if matrix is None:
        run_command("train", **training, operator="hadamard_pairs", num_measurements=200)
        run_command("patterns", "--overwrite", run_dir=run_dir, output=matrix_file)
        matrix, detect = np.load(matrix_file).reshape(-1, PIXELS), photon_counts
    else:
        np.save(matrix_file, matrix)
        run_command("train", **training, operator=matrix_file)
        detect = gaussian_noise

    images = digits("test", 1000)
    y, noise_std, reading = detect(folder, images.reshape(-1, PIXELS) @ matrix.T)
    files = {"measurements": folder / "y.npy", "output": folder / "images.npy"}
    run_command("reconstruct", "--overwrite", run_dir=run_dir, **files, **reading)

    linear = BASELINES["linear"](MatrixOperator(matrix, SHAPE))
    linear.fit(digits("train", 50_000))
    validation = digits("validation", 500)
    linear.tune(validation, simulate(linear.operator, validation, noise_std, 1), noise_std)
    estimates = {"default": np.load(files["output"]), "linear": linear.reconstruct(y, noise_std)}
    return {name: float(np.mean((each - images) ** 2)) for name, each in estimates.items()}


def main(_: list[str]) -> None:
    path = RESULTS / "instruments.json"
    record = json.loads(path.read_text()) if path.exists() else {}
    print_header("Instrument", "Default", "Linear")
    for name, matrix in (matrices() | {"single_pixel_camera": None}).items():
        if name in (CASES.value or [name]):
            errors = score(name, matrix)
            print_row(name, *(f"{error:.4f}" for error in errors.values()))
            record[name] = {"steps": STEPS[name], "mse": errors}
            path.write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    app.run(main)
