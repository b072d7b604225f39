"""Random access to the images of one split, at the size a run works on."""

import hashlib
import threading

import numpy as np

from csgan_tf.chunks import spread_indices
from csgan_tf.data import levels
from csgan_tf.data.arrays.stored import Indices, select
from csgan_tf.data.images import pixels
from csgan_tf.data.images.pictures import ArrayPictures, Pictures, Source
from csgan_tf.data.reading import notice, shape_text

CELEBA_SIZE = (218, 178)
_CELEBA_CROP = (108, 108)
_MAX_CACHE_BYTES = 2**28
_CACHE_ENTRY_BYTES = 256  # What Python spends on an array and its key.


class Fitter:
    """Brings pictures to a run's shape, and keeps them until a fixed budget of memory is spent."""

    def __init__(self, pictures: Pictures, shape: pixels.Shape, blocks: bool) -> None:
        self.pictures, self.shape, self._blocks = pictures, shape, blocks
        self._cache: dict[int, np.ndarray] = {}
        self._room = _MAX_CACHE_BYTES
        self._lock = threading.Lock()
        self.crops: set[str] = set()  # Each kind that has been made so far.

    def get(self, index: int) -> np.ndarray:
        picture = self._cache.get(index)
        if picture is None:
            picture = self._fit(self.pictures.load(index))
            with self._lock:
                if self._room >= picture.nbytes and index not in self._cache:
                    self._room -= picture.nbytes + _CACHE_ENTRY_BYTES
                    self._cache[index] = picture
        return picture

    def _fit(self, picture: np.ndarray) -> np.ndarray:
        label, size, channels = self.pictures.label, self.shape[:2], self.shape[2]
        if picture.shape[2] != channels:
            notice(f"{label}: converting pictures from {picture.shape[2]} channels to {channels}.")
            picture = pixels.with_channels(picture, channels, label)
        if self._blocks or picture.shape[:2] == size:
            return picture
        source = "the central 108x108" if picture.shape[:2] == CELEBA_SIZE else "the centre"
        self.crops.add(f"{source}, resized to {shape_text(size)}")
        if picture.shape[:2] == CELEBA_SIZE:
            notice(f"{label}: 178x218 pictures get the paper's CelebA crop, the central 108x108.")
            picture = pixels.crop(picture, _CELEBA_CROP)
        notice(
            f"{label}: pictures of other sizes are cropped at the centre and resized to "
            f"{shape_text(size)}. --image_shape sets another size, and --blocks keeps theirs."
        )
        return pixels.crop_and_resize(picture, size)


class ImageSet:
    """Images as float32 `[H, W, C]` in [0, 1]. It may be read from several threads."""

    def __init__(self, source: Source, fitter: Fitter, indices: np.ndarray) -> None:
        self._source, self._fitter, self._indices = source, fitter, indices
        labels = None if source.labels is None else source.labels[indices]
        self.image_shape: pixels.Shape = fitter.shape
        self.labels: np.ndarray | None = None if labels is None or (labels < 0).any() else labels
        self.class_names: tuple[str, ...] = () if self.labels is None else source.class_names

    def __len__(self) -> int:
        return len(self._indices)

    @property
    def has_test_split(self) -> bool:
        """Whether the source itself names a test split."""
        return "test" in self._source.splits

    @property
    def pixel_range(self) -> levels.Range:
        """The stored values that are read as 0 and 1."""
        return self._source.pictures.pixel_range

    @property
    def crop(self) -> str:
        """What has been kept of the pictures that were read so far, in words."""
        return "; ".join(sorted(self._fitter.crops)) or "none"

    def read(self, indices: Indices) -> np.ndarray:
        """Images `[k, H, W, C]`. With blocks, the central block of each picture."""
        pictures = self._source.pictures
        if isinstance(pictures, ArrayPictures) and pictures.shape == self.image_shape:
            return levels.to_unit(pictures.load_many(select(self._indices, indices)))
        images = np.empty((len(indices), *self.image_shape), np.float32)
        for row, index in enumerate(indices):
            images[row] = self.patch(index, self.image_shape[:2])
        return images

    def picture(self, index: int) -> np.ndarray:
        """One picture `[h, w, C]`. With blocks it has its own size."""
        return levels.to_unit(self._fitter.get(int(self._indices[index])))

    def patch(
        self, index: int, size: tuple[int, int], at: pixels.Place | None = None
    ) -> np.ndarray:
        """A window of `picture(index)`, placed as by `pixels.crop`."""
        return levels.to_unit(pixels.crop(self._fitter.get(int(self._indices[index])), size, at))

    def subset(self, indices: Indices) -> ImageSet:
        return ImageSet(self._source, self._fitter, select(self._indices, indices))

    def first(self, count: int | None) -> ImageSet:
        """The first so many or, where they are sorted by class, so many from all along."""
        labels = np.zeros(1) if self.labels is None else self.labels
        is_sorted = 0 < np.count_nonzero(np.diff(labels)) < len(np.unique(labels))
        if count is not None and is_sorted:
            return self.subset(spread_indices(len(self), min(count, len(self))))
        return self.subset(np.arange(len(self))[:count])

    def digests(self) -> np.ndarray:
        """A uint64 for each picture: a hash of its file's bytes, or of its pixels in an array."""
        return self._source.pictures.digests()[self._indices]

    def fingerprint(self) -> str:
        """Changes with the pictures, their order, labels or shape, but not with their path."""
        digest = hashlib.sha256(shape_text(self.image_shape).encode())
        digest.update(self.digests().astype("<u8").tobytes())
        if self.labels is not None:
            digest.update(self.labels.astype("<i4").tobytes())
        return digest.hexdigest()[:32]
