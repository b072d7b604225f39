"""The papers' data sets, and the sources that `--data` gives for them."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from csgan_tf.data.images.pixels import Shape
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.errors import InputError
from csgan_tf.paths import expanded
from csgan_tf.workflows.published import PUBLISHED, identify


@dataclasses.dataclass(frozen=True)
class DataSet:
    """What the papers did with a data set.

    Attributes:
        noise_std: the authors' level, for images on [0, 1].
        error_scale: turns a printed error into one on [0, 1].
        prior_measurements: the m at which a DCGAN that serves every operator is validated.
        refinement: the form of the default method that its images call for.
    """

    title: str
    image_shape: Shape
    noise_std: float = 0.05
    error_scale: float = 1.0
    prior_measurements: int = 200
    refinement: str = "variances"


# The published ones go by their TFDS names.
DATA_SETS = {
    "mnist": DataSet("MNIST", (28, 28, 1)),
    "fashion_mnist": DataSet("Fashion-MNIST", (28, 28, 1)),
    # The paper's errors on CelebA are for images on [-1, 1].
    "celeb_a": DataSet(
        "CelebA",
        (64, 64, 3),
        noise_std=0.005,
        error_scale=1 / 4,
        prior_measurements=500,
        refinement="covariance",
    ),
    # The shape is that of the Frey faces, the usual stand-in.
    "face": DataSet("the poster's unpublished face set", (28, 20, 1), refinement="covariance"),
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
    identity = identify(path)
    fingerprint = f"{everything.fingerprint()}/{len(training)}"
    return Source(path, identity, fingerprint, shape, len(training), training.labels is not None)


def parse_data(data: str | None) -> str | dict[str, str]:
    """One source, or a source for each data set that is to run."""
    if data is None:
        return {name: name for name in PUBLISHED}
    if not re.match(r"[\w-]+=", data) or Path(data).exists():
        return data
    sources: dict[str, str] = {}
    for pair in re.split(r",\s*(?=[\w-]+=)", data):
        name, _, path = pair.partition("=")
        if name not in DATA_SETS:
            raise InputError(f"--data names no data set {name}; use {', '.join(DATA_SETS)}.")
        if not path or name in sources:
            raise InputError(f"--data needs exactly one source for {name}; write {name}=PATH once.")
        sources[name] = expanded(path)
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
