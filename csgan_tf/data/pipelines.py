"""Endless tf.data streams whose batch at a step depends only on the seed and that step."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from csgan_tf.data.arrays.measurements import Rows
from csgan_tf.data.images.image_set import ImageSet
from csgan_tf.errors import InputError

# Separate random streams, so that images and measurements of one seed are not paired.
_IMAGE_ORDER, _MEASUREMENT_ORDER, _PATCH_PLACES = range(3)
_PREFETCHED_BATCHES = 4


def as_floats(images: np.ndarray | tf.Tensor) -> tf.Tensor:
    """Puts integer images on [0, 1]."""
    return tf.image.convert_image_dtype(images, tf.float32)


def image_batches(
    images: ImageSet,
    batch_size: int,
    seed: int,
    start_step: int = 0,
    shard: tuple[int, int] = (0, 1),
    patch_shape: tuple[int, int] | None = None,
) -> tf.data.Dataset:
    """Batches of `images` `[B, H, W, C]` and, where there are any, `labels` `[B]`.

    `batch_size` is global, and `shard` = (index, count) picks one replica's share of each batch.
    With `patch_shape`, each image is a window at a random place in its picture.
    """
    mine = _share(batch_size, shard)
    indices_at = _shuffled(len(images), batch_size, seed, _IMAGE_ORDER)
    size = mine.stop - mine.start
    height, width = patch_shape or images.image_shape[:2]
    specs = {"images": tf.TensorSpec((size, height, width, images.image_shape[2]), tf.float32)}
    if images.labels is not None:
        specs["labels"] = tf.TensorSpec((size,), tf.int32)

    def batch(step: int) -> list[np.ndarray]:
        indices = indices_at(step)[mine]
        if patch_shape is None:
            values = images.read(indices)
        else:
            places = _generator(seed, _PATCH_PLACES, step).random((batch_size, 2))[mine]
            pairs = zip(indices, places.tolist(), strict=True)
            values = np.stack([images.patch(index, (height, width), at) for index, at in pairs])
        if images.labels is None:
            return [values]
        return [values, images.labels[indices].astype(np.int32)]

    return stream(batch, specs, start_step)


def measurement_batches(
    rows: Rows, batch_size: int, seed: int, start_step: int = 0, shard: tuple[int, int] = (0, 1)
) -> tf.data.Dataset:
    """Batches of `measurements` `[B, m]`, with the arguments of `image_batches`."""
    mine = _share(batch_size, shard)
    indices_at = _shuffled(len(rows), batch_size, seed, _MEASUREMENT_ORDER)
    specs = {"measurements": tf.TensorSpec((mine.stop - mine.start, rows.width), tf.float32)}
    return stream(lambda step: [rows.read(indices_at(step)[mine])], specs, start_step)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Raises again an InputError from a stream, which TensorFlow wraps in an error of its own."""
    try:
        yield
    except tf.errors.OpError as error:
        if match := re.search(rf"\b{InputError.__name__}: (.+)", error.message):
            raise InputError(match[1]) from None
        raise


def _generator(seed: int, stream: int, count: int) -> np.random.Generator:
    return np.random.default_rng([stream, count, seed % 2**64])


def _share(batch_size: int, shard: tuple[int, int]) -> slice:
    index, count = shard
    if batch_size < 1 or batch_size % count:
        raise InputError(
            f"A batch of {batch_size} cannot be shared among {count} replicas. "
            f"Make --batch_size a positive multiple of {count}."
        )
    size = batch_size // count
    return slice(index * size, (index + 1) * size)


def _shuffled(count: int, batch_size: int, seed: int, stream: int) -> Callable[[int], np.ndarray]:
    """Maps a step to its slice of an endless sequence of epochs, each in an order of its own."""
    if not count:
        raise InputError("There is nothing to train on. Check --data and --measurements.")

    @functools.lru_cache(maxsize=2)
    def order(epoch: int) -> np.ndarray:
        return _generator(seed, stream, epoch).permutation(count)

    def indices_at(step: int) -> np.ndarray:
        start, stop = step * batch_size, (step + 1) * batch_size
        epochs = range(start // count, (stop - 1) // count + 1)
        return np.concatenate(
            [order(epoch)[max(0, start - epoch * count) : stop - epoch * count] for epoch in epochs]
        )

    return indices_at


def stream(
    batch: Callable[[int], list[np.ndarray]], specs: dict[str, tf.TensorSpec], start_step: int
) -> tf.data.Dataset:
    def load(step: tf.Tensor) -> dict[str, tf.Tensor]:
        dtypes = [spec.dtype for spec in specs.values()]
        values = tf.numpy_function(lambda at: batch(int(at)), [step], dtypes, stateful=False)
        return {
            name: tf.ensure_shape(value, spec.shape)
            for (name, spec), value in zip(specs.items(), tf.nest.flatten(values), strict=True)
        }

    options = tf.data.Options()
    # `shard` has done the sharding, and there is nothing here for the autotuner's thread to tune.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    options.autotune.enabled = False
    steps = tf.data.Dataset.counter(start_step)
    loaded = steps.map(tf.autograph.experimental.do_not_convert(load))
    return loaded.prefetch(_PREFETCHED_BATCHES).with_options(options)
