"""Whether `std` and `valid` tell the truth.

    python benchmarks/trust.py --shared=DIR --parts=marks,std,cases,correct

`marks` looks for shapes that training never drew. `std` sets the error map beside the true error.
`cases` gives runs and the shipped prior what does not belong, and `correct` what does.
The runs are cells of accuracy.py:
 --cells=mnist_100,fashion_100,no_strangers,mirror_array,small_faces.
"""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scenes
from absl import app, flags
from timing import print_header, print_row

import csgan_tf
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.runs.run import Run

SHARED = flags.DEFINE_string("shared", None, "Holds the data sets under data/.", required=True)
FASHION = flags.DEFINE_string("fashion", "/usr/share/datasets/fashion-mnist", "Its IDX files.")
RUNS = flags.DEFINE_string("runs", "runs/benchmarks", "Where the runs are kept.")
PARTS = flags.DEFINE_list("parts", ["marks", "std", "cases", "correct"], "What to score.")
SPLIT = flags.DEFINE_enum("split", "test", ["validation", "test"], "Of the scenes.")
ONLY = flags.DEFINE_list("only", None, "Score only these of the priors.")

FACE, PHOTO = (32, 32, 1), (64, 64, 1)
SOURCES = {
    "digits": "{shared}/data/mnist",
    "clothes": "{fashion}",
    "faces": "{shared}/data/faces64",
}
# Each run: its images, and its cell.
TRAINED = {
    "digits": ("digits", "mnist_100"),
    "digits_no_strangers": ("digits", "no_strangers"),
    "digits_binary01": ("digits", "mirror_array"),
    "clothes": ("clothes", "fashion_100"),
    "faces": ("faces", "small_faces"),
}
UNTRAINED = {
    "shipped_gaussian": "gaussian",
    "shipped_binary01": "binary01",
    "shipped_pairs": "hadamard_pairs",
}
MARKS = {
    "3x3 square": np.ones((3, 3), bool),
    "cross": np.add.outer(*[np.arange(5) == 2] * 2),
    "ring": np.pad(np.zeros((3, 3), bool), 1, constant_values=True),
    "corner": np.add.outer(*[np.arange(5) == 0] * 2),
    # The strangers were tuned on those above, and never on these.
    "T": np.add.outer(np.arange(5) == 0, np.arange(5) == 2),
    "stairs": np.tri(4, dtype=bool),
}


def source(kind: str) -> str:
    return SOURCES[kind].format(shared=SHARED.value, fashion=FASHION.value)


def wanted(*names: str) -> Iterator[tuple[str, Run]]:
    return ((name, prior(name)) for name in names if name in (ONLY.value or names))


@functools.cache
def prior(name: str) -> Run:
    if name in UNTRAINED:
        return csgan_tf.pretrained(UNTRAINED[name], PHOTO)
    return csgan_tf.load(Path(RUNS.value, TRAINED[name][1]))


def photographs(shape: tuple[int, int, int]) -> np.ndarray:
    name = {"validation": "validation", "test": "kodak"}[SPLIT.value]
    return scenes.photographs(Path(SHARED.value, f"data/photos/{name}.zip"), shape, 24)


def images_of(kind: str, count: int = 500) -> np.ndarray:
    spec = DataSpec(source(kind), image_shape=FACE if kind == "faces" else None)
    return open_split(spec, SPLIT.value).read(np.arange(count))


def own_images(name: str, count: int = 500) -> np.ndarray:
    return photographs(PHOTO) if name in UNTRAINED else images_of(TRAINED[name][0], count)


def errors(images: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.square(images - truth).mean(axis=(1, 2, 3))


def at_snr(y: np.ndarray, snr_db: float) -> tuple[np.ndarray, float]:
    noise_std = float(np.sqrt(np.mean(y**2)) * 10 ** (-snr_db / 20))
    return y + noise_std * np.random.default_rng(1).standard_normal(y.shape, np.float32), noise_std


def marked(images: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In white, two pixels from the top left corner. Also gives where the mark is."""
    where = np.zeros(images.shape[1:], bool)
    where[2 : 2 + len(shape), 2 : 2 + len(shape), 0] = shape
    return np.where(where, np.float32(1), images), where


def marks() -> None:
    print_header("Run", "MSE with no mark", *MARKS)
    for name, run in wanted("digits", "digits_no_strangers", "faces"):
        images, kept = own_images(name, 1000 if name != "faces" else 500), []
        plain = run.graph()(run.measure(images))["images"]
        for shape in MARKS.values():
            scene, where = marked(images[:200], shape)
            change = run.graph()(run.measure(scene))["images"] - plain[:200]
            kept.append(change[:, where].mean() / (scene - images[:200])[:, where].mean())
        print_row(name, f"{errors(plain, images).mean():.6f}", *(f"{each:.0%}" for each in kept))


def std() -> None:
    def row(title: str, run: Run, images: np.ndarray, y: np.ndarray) -> None:
        result = run.recover(y, check=run.config.blocks)
        squares, variance = np.square(result["images"] - images), result["std"] ** 2
        worst = squares[variance >= np.quantile(variance, 0.9)].sum() / squares.sum()
        shares = np.mean(squares <= 4 * variance), worst
        ratio = variance.mean() / squares.mean()
        print_row(
            title, f"{squares.mean():.5f}", f"{ratio:.2f}", *(f"{each:.1%}" for each in shares)
        )

    print_header("Scenes", "MSE", "std² / MSE", "Within two `std`", "Error in the top tenth")
    images = photographs((128, 128, 1))
    for name in () if ONLY.value else ("gaussian", "hadamard_cake", "inpainting"):
        side = 32 if name == "gaussian" else 128
        run = csgan_tf.pretrained(name, (side, side, 1), blocks=side < 128)
        for snr_db in 40, 10:
            y, _ = at_snr(run.measure(images, 0.0), snr_db)
            row(f"photographs, `{name}`, {snr_db} dB", run, images, y)
    for name, run in wanted("digits", "clothes"):
        images, other = own_images(name), images_of("clothes" if name == "digits" else "digits")
        row(name, run, images, run.measure(images))
        row(f"{name}, 10 dB", run, images, at_snr(run.measure(images, 0.0), 10)[0])
        row(f"the other set through the run of {name}", run, other, run.measure(other))


def wrong_cases(name: str, run: Run) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each case's title, its true images, and the y that is given."""
    images, generator = own_images(name, 100), np.random.default_rng(2)
    y, shape = run.measure(images), run.operator.image_shape
    if name in ("digits", "faces"):
        scene = marked(images, MARKS["3x3 square"])[0]
        yield "a mark", scene, run.measure(scene)
        other = images_of("clothes", 100) if name == "digits" else generator.random(images.shape)
        yield "clothes" if name == "digits" else "white noise", other, run.measure(other)
    if name == "digits":
        yield from ((f"gain {gain}", images, gain * y) for gain in (0.5, 2, -30))
    if name in ("digits", "digits_binary01", "shipped_binary01"):
        yield "shuffled", images, generator.permuted(y, axis=1)
        yield "one frame late", images, np.roll(y, 1, axis=1)
        yield "flat", images, y.mean(axis=1, keepdims=True) + 0 * y
        matrix = csgan_tf.create_operator(run.operator.name, shape, y.shape[1], seed=1)
        yield "another matrix", images, matrix.forward(images).numpy()
    if name == "shipped_pairs":
        for order in "hadamard", "hadamard_natural":
            signed = csgan_tf.create_operator(order, shape, y.shape[1] // 2).forward(images).numpy()
            pairs = np.stack([signed[:, :1] + signed, signed[:, :1] - signed], axis=2) / 2
            yield f"the order of `{order}`", images, pairs.reshape(y.shape)
        yield "swapped signs", images, y[:, np.arange(y.shape[1]) ^ 1]
    if name == "shipped_gaussian":
        yield "volts", images, 2e-4 * y - 0.3
        yield "counts", images, 800 * y + 5e4
    if name in ("digits", "shipped_gaussian", "shipped_pairs"):
        spiked = y.copy()
        spiked[np.arange(len(y)), generator.integers(2, y.shape[1], len(y))] += 20 * y.std()
        yield "a wild reading in each row", images, spiked


def cases() -> None:
    """A row is safe if it is as good as TV's from the right y, or truthful, or invalid."""

    def rates(result: dict[str, np.ndarray], images: np.ndarray, tv: np.ndarray) -> list[str]:
        error, expected = errors(result["images"], images), errors(result["std"], 0 * images)
        tests = error <= tv, abs(np.log(expected / error)) <= np.log(4), ~result["valid"]
        shares = " / ".join(f"{each.mean():.0%}" for each in tests)
        return [f"{error.mean():.4f}", shares, f"{np.any(tests, axis=0).mean():.0%}"]

    parts = "MSE", "as TV / truthful / invalid", "Safe"
    print_header("Case", "TV", *(f"{each}, {how}" for how in ("row", "file") for each in parts))
    for name, run in wanted("digits", "digits_binary01", "faces", *UNTRAINED):
        solver = BASELINES["tv"](run.operator)
        for title, images, y in wrong_cases(name, run):
            images = images.astype(np.float32)
            tv = errors(solver.reconstruct(run.measure(images), run.noise_std), images)
            try:
                result = run.recover(y)
                if title in ("volts", "counts"):  # With no run, brightness is only relative.
                    gain = np.sum(result["images"] * images) / np.sum(result["images"] ** 2)
                    result |= {name: gain * result[name] for name in ("images", "std")}
                whole = rates(result, images, tv)
            except csgan_tf.InputError as refusal:
                whole = ["", f"refused: {str(refusal)[:110]}", "100%"]
            print_row(
                f"{name}: {title}", f"{tv.mean():.4f}", *rates(run.graph()(y), images, tv), *whole
            )


def correct() -> None:
    """A tenth of each file is dark: it holds only the file's noise."""
    snrs = 50, 30, 20, 10
    print_header("Invalid rows", *(f"{each} dB" for each in snrs))
    for name, run in wanted("digits", "digits_binary01", "clothes", "faces", *UNTRAINED):
        images, cells = own_images(name), []
        for snr_db in snrs:
            y, noise_std = at_snr(run.measure(images, 0.0), snr_db)
            dark = noise_std * np.random.default_rng(3).standard_normal(y[: len(y) // 10].shape)
            try:
                valid = run.recover(np.concatenate([y, dark]))["valid"]
                cells.append(
                    f"{np.sum(~valid[: len(y)])} + {np.sum(~valid[len(y) :])} of {len(valid)}"
                )
            except csgan_tf.InputError as refusal:
                cells.append(f"refused: {str(refusal)[:60]}")
        print_row(name, *cells)


def main(_: list[str]) -> None:
    parts = {each.__name__: each for each in (marks, std, cases, correct)}
    for name in PARTS.value:
        parts[name]()


if __name__ == "__main__":
    app.run(main)
