"""The shipped prior, with no training by the user.

    python benchmarks/photo.py --shared=DIR --parts=table,everywhere,matrices,colour,training

`table` has the photographs and scans that published networks are scored on. `everywhere` sets the
prior beside TV and `stationary` for each kind of scene, operator and noise, and `matrices` for
ill-conditioned matrices. `colour` sets one colour pass beside three grey ones, and `training`
trains the prior further.
The prior is never told the noise. Its rivals are, and TV is tuned on other pictures.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scenes
from absl import app, flags
from scipy import ndimage
from timing import print_header, print_row

import csgan_tf
from csgan_tf import metrics
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.runs.run import Run
from csgan_tf.sensing.registry import OPERATORS
from csgan_tf.serving.graph import Graph

SHARED = flags.DEFINE_string(
    "shared", None, "Holds the public data sets under data/.", required=True
)
PARTS = flags.DEFINE_list("parts", "table,everywhere,matrices,colour,training", "What to score.")
SPLIT = flags.DEFINE_enum("split", "test", ["validation", "test"], "Of `everywhere`'s scenes.")

# In dB. No noise at all is None.
SNRS = None, 30, 20, 10, 0
# The prior is to be no more than this far under a rival, unless it has this many dB itself.
MARGIN, AMPLE = 0.3, 40.0
HADAMARD = {"operator": "hadamard_cake", "image_shape": (128, 128, 1), "num_measurements": 1638}


def data(name: str) -> Path:
    return Path(SHARED.value, "data", name)


def psnr(images: np.ndarray, truth: np.ndarray) -> float:
    """The mean over pictures. Blocks may overhang them."""
    errors = np.square(images[:, : truth.shape[1], : truth.shape[2]] - truth).mean(axis=(1, 2, 3))
    return float(metrics.psnr(errors).mean())


def measured(run: Run, pictures: list[np.ndarray], noise_std: float) -> list[np.ndarray]:
    return [run.measure(each[None], noise_std, seed) for seed, each in enumerate(pictures)]


def score(graph: Callable, ys: list[np.ndarray], pictures: list[np.ndarray], *told: float) -> str:
    pairs = zip(ys, pictures, strict=True)
    return f"{np.mean([psnr(graph(y, *told)['images'], each[None]) for y, each in pairs]):.2f}"


def rivals(run: Run, noise_std: float) -> list[Graph]:
    """`stationary`, and TV tuned on pieces of the validation photographs."""
    shape, tv = run.operator.image_shape, BASELINES["tv"](run.operator)
    pieces = scenes.photographs(data("photos/validation.zip"), shape, 2**15 // shape[0] ** 2 or 1)
    tv.tune(pieces, run.measure(pieces, noise_std), noise_std)
    return [Graph(each, run.operator) for each in (BASELINES["stationary"](run.operator), tv)]


def table() -> None:
    def row(title: str, given: dict, pictures: list, noise_std: float, photons: int = 0) -> None:
        runs = [csgan_tf.pretrained(preset=each, **given) for each in ("default", "fast")]
        ys = measured(runs[0], pictures, 0.0 if photons else noise_std)
        if photons:
            generator = np.random.default_rng(0)
            ys = [generator.poisson(photons * np.maximum(y, 0)) / photons for y in ys]
            noise_std = float(np.mean(ys) / photons) ** 0.5
        ours = [score(run.recover, ys, pictures) for run in runs]
        others = [score(each, ys, pictures, noise_std) for each in rivals(runs[0], noise_std)]
        print_row(title, *ours, *others)

    print_header("Work", "Shipped", "`fast`", "`stationary`", "`tv`")
    set11 = scenes.pictures(data("natural/set11.zip"))
    for percent, noise_std in (10, 0.0), (4, 0.0), (25, 0.0), (10, 0.02):
        camera = {"operator": data(f"camera/phi_0_{percent:02}_1089.mat"), "pixel_order": "F"}
        row(f"Set11, {percent}%, noise {noise_std}", camera | {"blocks": True}, set11, noise_std)
    small = list(scenes.resized(data("natural/test"), HADAMARD["image_shape"]))
    row("128x128, Hadamard", HADAMARD, small, 0.0)
    pairs = HADAMARD | {"operator": "hadamard_pairs", "num_measurements": 2 * 1638}
    for photons in 100, 10:
        row(f"as pairs, {photons} photons a pixel", pairs, small, 0.0, photons)
    row("brain slices, 20%", radial_mask(), scenes.pictures(data("mri/brain.zip")), 0.0)


def radial_mask() -> dict[str, Any]:
    return {"operator": "fourier", "mask": data("mri/mask_20.mat")}


def everywhere() -> None:
    bell = np.exp(-np.square(np.arange(-4, 5)) / 4.5)
    options = {"convolution": {"psf": np.outer(bell, bell) / bell.sum() ** 2}}
    beside_rivals({name: {"operator": name, **options.get(name, {})} for name in OPERATORS}, SNRS)


def matrices() -> None:
    """They share no code with those that the prior learned from."""
    generator, (side, _, _) = np.random.default_rng(0), scenes.SMALL
    fields = generator.standard_normal((400, side, side, 2)) @ [1, 1j]
    left, _, right = np.linalg.svd(generator.standard_normal((256, side**2)), full_matrices=False)
    given = {
        "speckle": abs(ndimage.gaussian_filter(fields, (0, 3, 3))).reshape(400, -1) ** 2,
        "condition 1e5": left * np.geomspace(1, 1e-5, 256) @ right,
    }
    beside_rivals({name: {"operator": each} for name, each in given.items()}, (None, 50, 30, 10))


def beside_rivals(operators: dict[str, dict[str, Any]], snrs: tuple[int | None, ...]) -> None:
    """Each figure is the prior's lead in dB over the better rival. A miss is in bold."""
    tuning = scenes.of_each_kind(SHARED.value, "train", 2)
    kinds = scenes.of_each_kind(SHARED.value, SPLIT.value, 4)
    misses = []
    print_header("Operator", *(f"{kind}: {', '.join(map(str, snrs))} dB" for kind in kinds))
    for name, given in operators.items():
        run = csgan_tf.pretrained(image_shape=scenes.SMALL, **given)
        tv, stationary = (BASELINES[each](run.operator) for each in ("tv", "stationary"))
        cells = []
        for kind, images in kinds.items():
            leads, rms = [], np.sqrt(np.mean(np.square(run.measure(images, 0.0))))
            for snr in snrs:
                noise_std = 0.0 if snr is None else float(rms * 10 ** (-snr / 20))
                tv.tune(tuning[kind], run.measure(tuning[kind], noise_std), noise_std)
                y = run.measure(images, noise_std, seed=1)
                ours = psnr(run.graph()(y)["images"], images)
                best = max(
                    psnr(each.reconstruct(y, noise_std), images) for each in (tv, stationary)
                )
                misses.append(ours < min(best - MARGIN, AMPLE))
                leads.append(f"**{ours - best:.1f}**" if misses[-1] else f"{ours - best:.1f}")
            cells.append(", ".join(leads))
        print_row(f"`{name}`", *cells)
    print(f"\n{sum(misses)} of {len(misses)} miss.")


def colour() -> None:
    print_header("Kodak, 256x256", "Colour", "Three grey passes")
    images = scenes.photographs(data("photos/kodak.zip"), (256, 256, 3), 24)
    planes = np.moveaxis(images, 3, 1).reshape(-1, 256, 256, 1)
    for name in "gaussian", "hadamard_cake", "inpainting":
        side = 32 if name == "gaussian" else 256  # A dense matrix takes the picture in blocks.
        whole, grey = (
            csgan_tf.pretrained(name, (side, side, channels), blocks=side < 256)
            for channels in (3, 1)
        )
        apart = grey.reconstruct(grey.measure(planes, 0.0)).reshape(-1, 3, 256, 256)
        results = whole.reconstruct(whole.measure(images, 0.0)), np.moveaxis(apart, 1, 3)
        print_row(f"`{name}`, an eighth", *(f"{psnr(each, images):.2f}" for each in results))


def training() -> None:
    def row(title: str, held_out: np.ndarray, given: dict[str, Any], **settings: Any) -> None:
        with tempfile.TemporaryDirectory() as folder:
            csgan_tf.train(folder, **given, **settings)
            run, pictures = csgan_tf.load(folder), list(held_out)
            fewer = run.with_first_rows(run.operator.num_samples - 1)
            ys, shipped = measured(run, pictures, run.noise_std), csgan_tf.pretrained(**given)
            tv = rivals(run, run.noise_std)[1]
            print_row(
                title,
                run.method,
                score(run.graph(), ys, pictures),
                score(fewer.graph(), measured(fewer, pictures, run.noise_std), pictures),
                score(shipped.graph(), ys, pictures),
                score(tv, ys, pictures, run.noise_std),
            )

    print_header("Training", "Method", "The run", "Without its last row", "Shipped", "`tv`")
    small = scenes.resized(data("natural/test"), HADAMARD["image_shape"])
    row(
        "128x128 Hadamard, 300 steps", small, HADAMARD, data=data("natural/train400.zip"), steps=300
    )
    slices = np.stack(scenes.pictures(data("mri/brain.zip")))
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "slices.npy"), slices[:8])
        row("eight brain slices", slices[8:], radial_mask(), data=Path(folder, "slices.npy"))


def main(_: list[str]) -> None:
    parts = {each.__name__: each for each in (table, everywhere, matrices, colour, training)}
    for name in PARTS.value:
        parts[name]()


if __name__ == "__main__":
    app.run(main)
