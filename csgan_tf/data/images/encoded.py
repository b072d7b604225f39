"""Pictures that are decoded on demand, and read on one range for the whole source."""

from collections.abc import Callable, Iterable

import numpy as np

from csgan_tf.data import levels
from csgan_tf.data.images.pictures import SURVEYED_VALUES, Pictures, surveyed_indices
from csgan_tf.data.reading import notice

_BYTE = np.dtype(np.uint8)
Extremes = dict[np.dtype, tuple[float, float]]  # The least and greatest sample of each type.
# By the pictures' hashes, since each split opens its source again.
_scanned: dict[int, Extremes] = {}


class EncodedPictures(Pictures):
    """`decode(index)` gives the samples `[h, w, c]` of a picture.

    The range is never judged from one picture alone, since a dark one would come out bright.
    Bytes are shades on 0..255, unless all are 0 or 1. `pixel_range` is for the other types, and
    with `covers_bytes` for them too.
    """

    def __init__(
        self,
        label: str,
        decode: Callable[[int], np.ndarray],
        digests: np.ndarray,
        pixel_range: levels.Range | None,
        covers_bytes: bool = False,
    ) -> None:
        self.label, self.count = label, len(digests)
        self._decode, self._digests, self._given = decode, digests, pixel_range
        self._covers_bytes = covers_bytes
        found = self._extremes(surveyed_indices(self.count), SURVEYED_VALUES)
        self._ranges = {_BYTE: (0.0, 255.0)}
        # Ordinary 8-bit pictures need no more than the survey.
        if pixel_range or set(found) != {_BYTE} or found[_BYTE][1] <= 1:
            if (key := hash(digests.tobytes())) not in _scanned:
                _scanned[key] = self._extremes(range(self.count))
            found = _scanned[key]
            self._ranges = {dtype: self._range(dtype, *found[dtype]) for dtype in found}
        self.pixel_range = self._ranges[max(found, key=lambda dtype: dtype.itemsize)]

    def load(self, index: int) -> np.ndarray:
        values = levels.drop_alpha(self._decode(index))
        # A type that the survey missed has no other pictures to be judged with.
        chosen = self._ranges.get(values.dtype) or levels.choose_range(
            f"Picture {index} of {self.label}", values.min(), values.max(), values.dtype, None
        )
        return levels.from_range(values, chosen)

    def digests(self) -> np.ndarray:
        return self._digests

    def _extremes(self, indices: Iterable[int], budget: float = np.inf) -> Extremes:
        found: Extremes = {}
        for index in indices:
            values = levels.drop_alpha(self._decode(index))
            low, high = found.get(values.dtype, (np.inf, -np.inf))
            found[values.dtype] = (
                np.minimum(low, float(values.min())),
                max(high, float(values.max())),
            )
            if (budget := budget - values.size) < 0:
                break
        return found

    def _range(self, dtype: np.dtype, low: float, high: float) -> levels.Range:
        given = self._given
        if dtype == _BYTE and not (given and self._covers_bytes):
            if given not in (None, (0, 255)):
                notice(f"{self.label}: --pixel_range does not apply to its 8-bit files.")
            if high != 1 or given == (0, 255):
                return 0, 255
            given = None
        chosen = levels.choose_range(self.label, low, high, dtype, given)
        levels.report_range(self.label, low, high, chosen)
        return chosen


def file_digest(size: int, crc32: int) -> int:
    """A zip's directory lists both, so its members are hashed without being read."""
    return (size % 2**32) << 32 | crc32
