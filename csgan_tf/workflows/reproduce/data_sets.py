"""The papers' data sets, and the sources that `--data` gives for them."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from csgan_tf.data.images.pixels import Shape
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.errors import InputError


@dataclasses.dataclass(frozen=True)
class DataSet:
    """What the papers did with a data set, and how it is told from a stand-in.

    Attributes:
        count: of its images over all splits. None for one that was never published.
        test_sum: of the bytes of its test images, which no order or file format changes.
        noise_std: the authors' level, for images on [0, 1].
        error_scale: turns a printed error into one on [0, 1].
        prior_measurements: the m at which a DCGAN that serves every operator is validated.
    """

    title: str
    image_shape: Shape
    count: int | None = None
    test_sum: int | None = None
    noise_std: float = 0.05
    error_scale: float = 1.0
    prior_measurements: int = 200


# The published ones go by their TFDS names.
DATA_SETS = {
    "mnist": DataSet("MNIST", (28, 28, 1), 70_000, 264_923_200),
    "fashion_mnist": DataSet("Fashion-MNIST", (28, 28, 1), 70_000, 573_469_082),
    # The paper's errors on CelebA are for images on [-1, 1].
    "celeb_a": DataSet(
        "CelebA", (64, 64, 3), 202_599, noise_std=0.005, error_scale=1 / 4, prior_measurements=500
    ),
    # The shape is that of the Frey faces, the usual stand-in.
    "face": DataSet("the poster's unpublished face set", (28, 20, 1)),
}


@dataclasses.dataclass(frozen=True)
class Source:
    """Images that the user gave. `identity` names the data set that they really are, if any."""

    path: str
    identity: str | None
    fingerprint: str
    image_shape: Shape
    num_training: int
    has_labels: bool


def inspect(path: str) -> Source:
    spec = DataSpec(path)
    everything, training = open_split(spec, "all"), open_split(spec, "train")
    shape = everything.image_shape
    alike = {
        name: each.test_sum
        for name, each in DATA_SETS.items()
        if (each.count, each.image_shape) == (len(everything), shape)
    }
    test_sum = _test_sum(spec) if any(alike.values()) else None
    identity = next((name for name, known in alike.items() if known == test_sum), None)
    fingerprint = f"{everything.fingerprint()}/{len(training)}"
    return Source(path, identity, fingerprint, shape, len(training), training.labels is not None)


def parse_data(data: str | None) -> str | dict[str, str]:
    """One source, or a source for each data set that is to run."""
    if data is None:
        return {name: name for name, each in DATA_SETS.items() if each.count is not None}
    if not re.match(r"[\w-]+=", data) or Path(data).exists():
        return data
    sources: dict[str, str] = {}
    for pair in re.split(r",\s*(?=[\w-]+=)", data):
        name, _, path = pair.partition("=")
        if name not in DATA_SETS:
            raise InputError(f"--data names no data set {name}; use {', '.join(DATA_SETS)}.")
        if not path or name in sources:
            raise InputError(f"--data needs exactly one source for {name}; write {name}=PATH once.")
        # A shell leaves ~ alone in the middle of a word.
        sources[name] = str(Path(path).expanduser()) if path.startswith("~/") else path
    return sources


def assign(
    data: str | Mapping[str, str], wanted: Sequence[str], open_source: Callable[[str], Source]
) -> dict[str, Source]:
    """Sources for the `wanted` data sets. A lone one serves that which it is, or is most like."""
    if not isinstance(data, str):
        return {name: open_source(data[name]) for name in wanted if name in data}
    source = open_source(data)

    def likeness(name: str) -> tuple[bool, bool]:
        return source.identity == name, source.image_shape == DATA_SETS[name].image_shape

    return {max(wanted, key=likeness): source}


def _test_sum(spec: DataSpec) -> int:
    test = open_split(spec, "test")
    return int(np.rint(255 * test.read(np.arange(len(test)))).sum(dtype=np.int64))
