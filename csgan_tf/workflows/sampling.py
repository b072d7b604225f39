"""A run's images: where they come from, and samples of them that fit in memory."""

import math

import numpy as np

from csgan_tf.chunks import in_chunks
from csgan_tf.config import Inputs
from csgan_tf.data.images.sources import DataSpec, ImageSet
from csgan_tf.data.levels import from_unit

SAMPLE_VALUES, SAMPLE_IMAGES = 2**27, 20_000


def data_spec(config: Inputs) -> DataSpec:
    assert config.data is not None
    return DataSpec(
        config.data, config.validation_data, config.image_shape, config.pixel_range, config.blocks
    )


def sample_images(
    images: ImageSet,
    config: Inputs,
    most: int = SAMPLE_IMAGES,
    side: int = 1,
    dtype: np.typing.DTypeLike = np.float32,
) -> np.ndarray:
    """A seeded sample that fits in memory. With blocks, patches of `side` x `side` blocks."""
    height, width, channels = images.image_shape
    if config.blocks:
        count, generator = _fitting(images, most), np.random.default_rng(config.seed)
        size, sources = (side * height, side * width), generator.integers(len(images), size=count)
        pairs = zip(sources, generator.random((count, 2)), strict=True)
        parts = (images.patch(index, size, tuple(at))[None] for index, at in pairs)
    else:
        size, sources = (height, width), sampled_indices(images, config, most)
        parts = (images.read(chunk) for chunk in in_chunks(sources, images.image_shape))
    sample, start = np.empty((len(sources), *size, channels), dtype), 0
    for part in parts:
        sample[start : start + len(part)] = from_unit(part, dtype)
        start += len(part)
    return sample


def sampled_indices(images: ImageSet, config: Inputs, most: int) -> np.ndarray:
    """The whole images that `sample_images` takes."""
    order = np.random.default_rng(config.seed).permutation(len(images))
    return np.sort(order[: _fitting(images, most)])


def _fitting(images: ImageSet, most: int) -> int:
    return min(most, SAMPLE_VALUES // math.prod(images.image_shape))
