"""Simulated measurements of a data set."""

import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from csgan_tf.chunks import index_batches, rows_per_chunk
from csgan_tf.data.images.sources import ImageSet, open_split
from csgan_tf.errors import InputError
from csgan_tf.paths import expanded
from csgan_tf.runs.run import Run
from csgan_tf.sensing.noise import noise_std_at_snr, simulate, simulate_pictures
from csgan_tf.workflows.sampling import data_spec

logger = logging.getLogger(__name__)
_SNR_IMAGES = 1000


@dataclasses.dataclass(frozen=True)
class Scene:
    """Which images are measured, and with how much noise.

    Attributes:
        data: as `train --data`. Default: the run's own.
        split: train, validation, test or all. Default: test of the run's own data or of data with
            named splits; all of any other.
        num_images: the first so many. Default: all.
        noise_std: in the units of y. Default: the run's floor.
        snr_db: instead of `noise_std`, the ratio of rms(A x) over these images to the noise.
        pixel_range: as `train --pixel_range`. Other data needs it if the run was given one.
        seed: of the noise.
    """

    data: str | None = None
    split: str | None = None
    num_images: int | None = None
    noise_std: float | None = None
    snr_db: float | None = None
    pixel_range: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.noise_std is not None and self.snr_db is not None:
            raise InputError("--noise_std and --snr_db both set the noise. Give one of them.")
        if self.noise_std is not None and not 0 <= self.noise_std < np.inf:
            raise InputError(f"--noise_std={self.noise_std} is out of range; use 0 or more.")
        if self.snr_db is not None and not np.isfinite(self.snr_db):
            raise InputError(f"--snr_db={self.snr_db} cannot be used; give a number.")
        if self.num_images is not None and self.num_images < 1:
            raise InputError(f"--num_images={self.num_images} is out of range; use 1 or more.")


class Simulation:
    """The scene's images, and their y under the run's operator.

    Images `for_scores` come from every class, and are none that the run was trained on.
    """

    def __init__(self, run: Run, scene: Scene, for_scores: bool = False) -> None:
        self.run, self.scene = run, scene
        images, self.split = self._open()
        if for_scores and self.split != "train":
            images = self._without_training_images(images)
        count = scene.num_images
        self.images = (
            images.first(count) if for_scores else images.subset(range(len(images))[:count])
        )
        self.noise_std = run.noise_std if scene.noise_std is None else scene.noise_std
        if scene.snr_db is not None:
            clean = [y.ravel() for _, y in self.measure(self.images.first(_SNR_IMAGES), 0.0)]
            self.noise_std = float(
                noise_std_at_snr(tf.constant(np.concatenate(clean)), scene.snr_db)
            )

    def chunks(self, size: int | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self.measure(self.images, self.noise_std, size)

    def measure(
        self, images: ImageSet, noise_std: float, size: int | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Images [k, H, W, C] and y [k, m]; with blocks, one picture and [1, rows, columns, m]."""
        operator, seed = self.run.operator, self.scene.seed
        if self.run.config.blocks:
            done = 0
            for index in range(len(images)):
                picture = images.picture(index)[None]
                y = simulate_pictures(operator, picture, noise_std, seed, done)
                done += y.size // operator.num_measurements
                yield picture, y
            return
        for indices in index_batches(len(images), size or rows_per_chunk(operator.image_shape)):
            chunk = images.read(indices)
            yield chunk, simulate(operator, chunk, noise_std, seed, int(indices[0]))

    def _open(self) -> tuple[ImageSet, str]:
        config, scene = self.run.config, self.scene
        data = config.data if scene.data is None else str(scene.data)
        if data is None:
            raise InputError("There are no images to measure. Give some with --data.")
        is_same_file = Path(expanded(data)).resolve() == Path(config.data or "").resolve()
        if scene.pixel_range is None and config.pixel_range != "auto" and not is_same_file:
            raise InputError(
                f"The run read its images on {config.pixel_range}, which may or may not suit "
                f"{data}. Give --pixel_range={config.pixel_range} or --pixel_range=auto."
            )
        pixel_range = scene.pixel_range or config.pixel_range
        spec = data_spec(dataclasses.replace(config, data=data, pixel_range=pixel_range))
        spec = spec if is_same_file else dataclasses.replace(spec, validation_source=None)
        if scene.split is not None or scene.data is None:
            split = scene.split or "test"
            return open_split(spec, split), split
        everything = open_split(spec, "all")
        is_own = np.isin(everything.digests(), self.run.seen_digests()).mean() > 0.5
        if is_own or everything.has_test_split:
            return open_split(spec, "test"), "test"
        return everything, "all"

    def _without_training_images(self, images: ImageSet) -> ImageSet:
        seen = np.isin(images.digests(), self.run.seen_digests())
        if seen.all():
            raise InputError(
                "The run was trained on all of these images. Give other --data, or ask for "
                "--split=train."
            )
        if seen.any():
            logger.info("Leaving out %d images that the run was trained on.", seen.sum())
        return images.subset(np.flatnonzero(~seen))
