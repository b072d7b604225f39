"""The pictures of a source as they are stored, before any split or resize."""

import abc
import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence

import numpy as np

from csgan_tf.chunks import index_chunks, spread_indices
from csgan_tf.data import levels
from csgan_tf.data.images import pixels

SURVEYED_VALUES = 2**26  # The most that opening a source decodes.


class Pictures(abc.ABC):
    """`shape` is known only where all pictures share it. `pixel_range` is as they are stored."""

    label: str
    count: int
    shape: pixels.Shape | None = None
    pixel_range: levels.Range

    @abc.abstractmethod
    def load(self, index: int) -> np.ndarray:
        """One picture, `[h, w, c]`."""

    @abc.abstractmethod
    def digests(self) -> np.ndarray:
        """A uint64 hash of each picture's content."""


class ArrayPictures(Pictures):
    """Pictures of one shape. `take(indices)` gives `[k, h, w, c]`."""

    shape: pixels.Shape

    def __init__(
        self,
        label: str,
        count: int,
        take: Callable[[np.ndarray], np.ndarray],
        pixel_range: levels.Range = (0, 255),
    ) -> None:
        self.label, self.count, self._take, self.pixel_range = label, count, take, pixel_range
        height, width, channels = self.load(0).shape
        self.shape = (height, width, channels)

    def load(self, index: int) -> np.ndarray:
        return self._take(np.array([index]))[0]

    def load_many(self, indices: np.ndarray) -> np.ndarray:
        return self._take(indices)

    def digests(self) -> np.ndarray:
        return self._digests

    @functools.cached_property
    def _digests(self) -> np.ndarray:
        hashes = bytearray()
        for indices in index_chunks(self.count, self.shape):
            # At 16 bits, a picture has one hash whichever type and range it was saved in.
            counts = levels.from_unit(levels.to_unit(self._take(indices)), np.dtype("<u2"))
            for picture in counts:
                hashes += hashlib.sha256(picture.tobytes()).digest()[:8]
        return np.frombuffer(hashes, "<u8")


def surveyed_indices(count: int) -> list[int]:
    """Pictures from all over a source, few enough that opening it stays quick."""
    return spread_indices(count, 200).tolist()


@dataclasses.dataclass(frozen=True)
class Source:
    """Pictures with their labels (-1 for none), and the indices of each split that is named.

    `spare` is the part of `train` that is held out for validation by custom, as in MNIST.
    """

    pictures: Pictures
    splits: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    labels: np.ndarray | None = None
    class_names: tuple[str, ...] = ()
    spare: np.ndarray | None = None


def number_classes(values: Sequence[object] | np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Labels 0..K-1 and the names of the K classes, in the sorted order of `values`."""
    classes, labels = np.unique(np.asarray(values), return_inverse=True)
    return labels.astype(np.int32), tuple(str(name) for name in classes)
