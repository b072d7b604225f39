"""The one way from measurements to images. Trained runs and baselines are both this."""

from typing import NamedTuple

import tensorflow as tf

from csgan_tf.recovery.observation import UNKNOWN_NOISE, Observation
from csgan_tf.sensing.brightness import row_rms
from csgan_tf.sensing.operator import Operator


class Result(NamedTuple):
    """Pictures are [P, H, W, C] in [0, 1]. The rest has one entry for each row of y.

    Attributes:
        images: the estimate.
        std: the expected error of each pixel, from a method that judges it.
        generated: G(z), where there is a G.
        latents: z, [B, k], likewise.
        noise_std: in the units of y: as told, or else as judged, or else the floor.
        residual: |A x − y| / |y| for `images`.
    """

    images: tf.Tensor
    std: tf.Tensor | None = None
    generated: tf.Tensor | None = None
    latents: tf.Tensor | None = None
    noise_std: tf.Tensor | None = None
    residual: tf.Tensor | None = None

    def joined(self, operator: Operator) -> Result:
        """With its blocks put together as the operator's pictures."""
        pictures = {name: getattr(self, name) for name in ("images", "std", "generated")}
        return self._replace(
            **{name: operator.join(each) for name, each in pictures.items() if each is not None}
        )


class Reconstructor:
    """A subclass writes `estimate_each`, or `estimate` if it looks across the borders of blocks.

    Attributes:
        floor_level: the noise level of a row whose noise is not told.
        assumes_floor: whether it takes that level as it is, with no guess of its own.
        judges_noise: whether it has learned such a row's noise under this very operator, and so
            needs no word of what the operator itself shows.
        searches: whether it runs a long search, which amplifies rounding.
        tile_values: how many pixel values it works on best at once. Most gain by the cache.
    """

    floor_level: float
    assumes_floor: bool = True
    judges_noise: bool = False
    searches: bool = False
    tile_values: int = 2**16

    def recover(
        self, operator: Operator, y: tf.Tensor, noise_std: float | tf.Tensor = UNKNOWN_NOISE
    ) -> Result:
        """`noise_std` is a scalar or [B], and negative where it is not known."""
        observation = self.observe(operator, y, noise_std)
        result = self.estimate(observation)
        images = tf.clip_by_value(result.images, 0.0, 1.0)
        if result.generated is not None:
            result = result._replace(generated=tf.clip_by_value(result.generated, 0.0, 1.0))
        if result.noise_std is None:
            result = result._replace(noise_std=as_noise_std(operator, observation.noise_level))
        unit = operator.noise_unit
        residual = tf.math.divide_no_nan(
            row_rms(operator.forward(images) - y, unit), row_rms(y, unit)
        )
        return result._replace(images=images, residual=residual)

    def observe(
        self, operator: Operator, y: tf.Tensor, noise_std: float | tf.Tensor = UNKNOWN_NOISE
    ) -> Observation:
        return Observation.of(operator, y, noise_std, self.floor_level)

    def estimate(self, observation: Observation) -> Result:
        """Whole pictures, not yet clipped."""
        return self.estimate_each(observation.by_block()).joined(observation.operator)

    def estimate_each(self, observation: Observation) -> Result:
        """One image for each row of y."""
        raise NotImplementedError


def as_noise_std(operator: Operator, noise_level: tf.Tensor) -> tf.Tensor:
    return operator.noise_unit * tf.sqrt(noise_level[:, 0])
