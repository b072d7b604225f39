"""Time, memory and error of one picture under each operator that has no dense matrix, by size.

    python benchmarks/sizes.py --shared=DIR --sides=512,2048 --channels=1

Each is a process of its own, which calls `csgan_tf.reconstruct` on a mosaic of Kodak pictures.
The seconds are those of that call, with the operator's set-up. Needs an idle machine.
"""

import io
import multiprocessing
import resource
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags
from PIL import Image
from timing import print_header, print_row

NAMES = "hadamard inpainting superresolution mask convolution radon sparse function blocks"
SHARED = flags.DEFINE_string("shared", None, "Holds data/photos and data/camera.")
OPERATORS = flags.DEFINE_list("operators", NAMES.split(), "Which to time.")
SIDES = flags.DEFINE_list("sides", ["512", "2048"], "Of the picture.")
CHANNELS = flags.DEFINE_integer("channels", 1, "1 or 3.")
BASELINE = flags.DEFINE_string("baseline", None, "Default: the shipped prior.")


def picture(shared: str, side: int, channels: int) -> np.ndarray:
    count = -(-side // 512)
    with zipfile.ZipFile(Path(shared, "data/photos/kodak.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".png"))
        opened = [Image.open(io.BytesIO(archive.read(name))) for name in names[: count**2]]
    mode = "RGB" if channels == 3 else "L"
    tiles = [np.atleast_3d(np.asarray(each.convert(mode)))[:512, :512] for each in opened]
    rows = [np.hstack(tiles[row * count : (row + 1) * count]) for row in range(count)]
    return np.vstack(rows)[None, :side, :side].astype(np.float32) / 255


def described(name: str, shared: str, shape: tuple[int, ...]) -> dict[str, Any]:
    """The arguments of `csgan_tf.reconstruct` that name the operator."""
    import tensorflow as tf
    from scipy import sparse

    generator, size = np.random.default_rng(0), int(np.prod(shape))
    if name == "mask":
        frequencies = np.fft.fftfreq(shape[0])
        chances = 0.045 / (np.hypot(frequencies[:, None], frequencies) + 1e-9)
        return {"operator": "fourier", "mask": generator.random(shape[:2]) < chances}
    if name == "sparse":
        places = np.repeat(np.arange(size // 4), 8), generator.integers(size, size=2 * size)
        return {"operator": sparse.csr_array((np.ones(2 * size, "f"), places), (size // 4, size))}
    if name == "function":  # A coded aperture in front of a sensor with half the resolution.
        code = tf.constant(generator.random(shape) < 0.5, tf.float32)
        return {"operator": lambda x: tf.nn.avg_pool2d(x * code, 2, 2, "VALID")}
    if name == "blocks":
        return {"operator": "gaussian", "image_shape": (33, 33, shape[2]), "blocks": True}
    bell = np.exp(-np.square(np.arange(-6, 7)) / 8)
    options = {
        "convolution": {"psf": np.outer(bell, bell) / bell.sum() ** 2},
        "radon": {"num_angles": 60},
    }
    return {"operator": name, **options.get(name, {})}


def cost(name: str, shared: str, side: int, channels: int, baseline: str | None) -> str:
    import csgan_tf
    from csgan_tf.config import OperatorSettings
    from csgan_tf.runs.untrained import open_untrained

    truth = picture(shared, side, channels)
    given: dict[str, Any] = {"image_shape": truth.shape[1:]} | described(
        name, shared, truth.shape[1:]
    )
    settings = OperatorSettings(**{key: each for key, each in given.items() if key != "blocks"})
    y = open_untrained(settings, blocks="blocks" in given).measure(truth)
    start = time.perf_counter()
    images = csgan_tf.reconstruct(y, baseline=baseline, **given)[:, :side, :side]
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    psnr = -10 * np.log10(np.mean(np.square(images - truth)))
    return f"{seconds:.1f} s, {peak:.1f} GB, {psnr:.1f} dB"


def main(_: list[str]) -> None:
    print_header("Operator", *(f"{side}x{side}x{CHANNELS.value}" for side in SIDES.value))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in OPERATORS.value:
            cases = (
                (name, SHARED.value, int(side), CHANNELS.value, BASELINE.value)
                for side in SIDES.value
            )
            print_row(name, *(pool.apply(cost, case) for case in cases))


if __name__ == "__main__":
    flags.mark_flag_as_required("shared")
    app.run(main)
