"""Time, memory and error under each kind of operator, by size and through each interface.

    python benchmarks/sizes.py --shared=DIR --sides=64,256,1024,2048 --pictures=1

The scenes are Kodak pictures, or mosaics of them, and each operator and side has a process of its
own. The command is timed from its start. Python is one call of `csgan_tf.reconstruct`, with the
operator's set-up. The SavedModel is timed once it is loaded. Needs an idle machine.
"""

import io
import itertools
import resource
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags
from PIL import Image
from timing import print_header, print_row, run_command, seconds

RAW_GAIN = 1000
# The first call of a SavedModel also optimises its graph, which is little of a call this long.
LONG_CALL = 45
NAMES = "hadamard inpainting superresolution mask convolution radon sparse function blocks"
SHARED = flags.DEFINE_string("shared", None, "Holds data/photos.", required=True)
OPERATORS = flags.DEFINE_list("operators", NAMES.split(), "Which to time.")
SIDES = flags.DEFINE_list("sides", ["64", "256", "1024", "2048"], "Of the picture.")
PICTURES = flags.DEFINE_integer("pictures", 1, "How many are recovered at once.")
INTERFACES = flags.DEFINE_list("interfaces", ["command", "Python", "SavedModel"], "Which to time.")
RAW = flags.DEFINE_bool("raw", False, "Give y an untold gain and offset. PSNR then means little.")
CHANNELS = flags.DEFINE_integer("channels", 1, "1 or 3.")


def pictures(shared: str, count: int, side: int, channels: int) -> np.ndarray:
    across, mode = -(-side // 512), "RGB" if channels == 3 else "L"
    with zipfile.ZipFile(Path(shared, "data/photos/kodak.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".png"))
        chosen = itertools.islice(itertools.cycle(names), count * across**2)
        opened = [Image.open(io.BytesIO(archive.read(name))) for name in chosen]
    tiles = np.stack([np.atleast_3d(np.asarray(each.convert(mode)))[:512, :512] for each in opened])
    mosaics = tiles.reshape(count, across, across, 512, 512, channels).swapaxes(2, 3)
    return mosaics.reshape(count, 512 * across, -1, channels)[:, :side, :side] / np.float32(255)


def described(name: str, shape: tuple[int, ...]) -> dict[str, Any]:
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


def through_python(given: dict[str, Any], y: np.ndarray, truth: np.ndarray, _: Path) -> str:
    import csgan_tf
    from csgan_tf.metrics import psnr

    start = time.perf_counter()
    images = csgan_tf.reconstruct(y, **given)[:, : truth.shape[1], : truth.shape[2]]
    taken = time.perf_counter() - start
    return f"{taken:.1f} s, {peak_gb():.1f} GB, {psnr(np.square(images - truth).mean()):.1f} dB"


def through_command(given: dict[str, Any], y: np.ndarray, _: np.ndarray, folder: Path) -> str:
    from scipy import sparse

    if callable(given["operator"]):
        return ""
    shape = ",".join(map(str, given["image_shape"]))
    words: dict[str, Any] = {**given, "measurements": y, "image_shape": shape}
    for name, value in words.items():
        if isinstance(value, np.ndarray):
            words[name] = folder / f"{name}.npy"
            np.save(words[name], value)
        elif sparse.issparse(value):
            words[name] = folder / f"{name}.npz"
            sparse.save_npz(words[name], value)
    used = run_command("reconstruct", output=folder / "images.npy", **words)
    return f"{used['seconds']} s, {used['peak_gb']:.1f} GB"


def through_saved_model(given: dict[str, Any], y: np.ndarray, _: np.ndarray, folder: Path) -> str:
    import tensorflow as tf

    import csgan_tf

    saved = tf.saved_model.load(str(csgan_tf.pretrained(**given).export(folder / "export")))
    signature = saved.signatures["picture" if "blocks" in given else "serving_default"]
    start = time.perf_counter()
    signature(measurements=tf.constant(y))
    first = time.perf_counter() - start
    if first > LONG_CALL:
        return f"first {first:.0f} s, {peak_gb():.1f} GB"
    warm = seconds(lambda: signature(measurements=tf.constant(y)), budget=1.0)
    return f"first {first:.1f} s, then {warm:.3g} s, {peak_gb():.1f} GB"


def peak_gb() -> float:
    """Of this process so far, so it covers the interfaces before this one."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


# In this order, since the peak memory of a command starts from that of its parent.
THROUGH = {"command": through_command, "Python": through_python, "SavedModel": through_saved_model}


def costs(
    interfaces: list[str],
    name: str,
    shared: str,
    shape: tuple[int, int, int],
    count: int,
    raw: bool,
) -> list[str]:
    import csgan_tf

    truth = pictures(shared, count, *shape[1:])
    given: dict[str, Any] = {"image_shape": shape} | described(name, shape)
    y = csgan_tf.pretrained(**given).measure(truth)
    y = RAW_GAIN * (y + y.std()) if raw else y
    with tempfile.TemporaryDirectory() as folder:
        return [THROUGH[each](given, y, truth, Path(folder)) for each in interfaces]


def main(_: list[str]) -> None:
    interfaces = sorted(INTERFACES.value, key=list(THROUGH).index)
    print_header("Operator", "Side", *interfaces)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, side in itertools.product(OPERATORS.value, map(int, SIDES.value)):
            case = name, SHARED.value, (side, side, CHANNELS.value), PICTURES.value, RAW.value
            print_row(name, side, *pool.submit(costs, interfaces, *case).result())


if __name__ == "__main__":
    app.run(main)
