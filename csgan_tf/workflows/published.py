"""The papers' data sets, known by their content and never by a name."""

import dataclasses

import numpy as np

from csgan_tf.data.images.sources import DataSpec, open_split


@dataclasses.dataclass(frozen=True)
class _Marks:
    image_shape: tuple[int, int, int]
    count: int  # of its images over all splits
    test_sum: int | None = None  # of the test images' bytes, which no order or format changes


PUBLISHED = {
    "mnist": _Marks((28, 28, 1), 70_000, 264_923_200),
    "fashion_mnist": _Marks((28, 28, 1), 70_000, 573_469_082),
    "celeb_a": _Marks((64, 64, 3), 202_599),
}


def identify(source: str) -> str | None:
    """The TFDS name of the data set that `source` really is, if any."""
    everything = open_split(DataSpec(source), "all")
    alike = {
        name: each.test_sum
        for name, each in PUBLISHED.items()
        if (each.count, each.image_shape) == (len(everything), everything.image_shape)
    }
    test_sum = _test_sum(source) if any(alike.values()) else None
    return next((name for name, known in alike.items() if known == test_sum), None)


def _test_sum(source: str) -> int:
    test = open_split(DataSpec(source), "test")
    return int(np.rint(255 * test.read(np.arange(len(test)))).sum(dtype=np.int64))
