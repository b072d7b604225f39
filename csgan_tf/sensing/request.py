"""What a builder in the registry is asked for."""

import dataclasses
import logging
import math
from typing import Literal

import numpy as np

from csgan_tf.errors import InputError
from csgan_tf.sensing import fft

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Request:
    """The settings of a built-in operator. Each builder reads those that concern it."""

    name: str
    image_shape: tuple[int, int, int]
    num_measurements: int | None = None
    seed: int = 0
    scale_factor: int = 2
    pixel_order: Literal["C", "F"] = "C"
    mask: np.ndarray | None = None
    psf: np.ndarray | None = None
    origin: str = "auto"
    image_origin: str = "auto"
    indices: np.ndarray | None = None
    first_index: int | None = None
    angles: np.ndarray | None = None
    num_angles: int | None = None
    num_detectors: int | None = None
    axis_detector: float | None = None

    @property
    def image_size(self) -> int:
        return math.prod(self.image_shape)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed % 2**64)

    def count(self, most: int | None = None, numbers_each: int = 1) -> int:
        """How many samples to take, of `numbers_each` real numbers each, out of `most`.

        The default is n/8 real numbers, rounded up to a multiple of four: 100 at 28x28.
        A list of `indices` is taken whole.
        """
        if self.num_measurements is None:
            default = 4 * math.ceil(self.image_size / 32) // numbers_each
            default = default if self.indices is None else most or default
            return min(default, most or default)
        if most is not None and self.num_measurements > most:
            raise InputError(
                f"--operator={self.name} has only {most:,} measurements of an image of shape "
                f"{self.image_shape}; lower --num_measurements from {self.num_measurements:,}."
            )
        return self.num_measurements

    def check_count(self, count: int, subject: str) -> None:
        """For an operator whose other settings fix the number of samples."""
        if self.num_measurements not in (None, count):
            raise InputError(
                f"{subject} gives {count:,} measurements, not {self.num_measurements:,}; "
                "leave out --num_measurements."
            )

    def is_centred(self, weights: np.ndarray) -> bool:
        """Whether a mask or PSF [H, W] has its origin in the middle, and not in the corner.

        Unless `origin` says, it has if it is plainly denser there.
        """
        if self.origin != "auto":
            return self.origin == "middle"
        height, width = weights.shape
        nearness = (fft.radii(height, width) + 1 / max(height, width)) ** -2
        in_middle, at_corner = (
            np.sum(nearness * each) for each in (np.fft.ifftshift(weights), weights)
        )
        if max(in_middle, at_corner) < 1.5 * min(in_middle, at_corner):
            logger.warning(
                "The mask or PSF is about as dense in its middle as at its corners, so its origin "
                "is taken to be at [0, 0]. --origin=middle says otherwise."
            )
        return bool(in_middle >= 1.5 * at_corner)

    def count_pairs(self, most: int | None = None) -> int:
        """How many pairs of a pattern and its complement to show, out of `most` pairs."""
        count = self.count(None if most is None else 2 * most)
        if count % 2:
            raise InputError(
                f"--operator={self.name} shows patterns in pairs; "
                f"make --num_measurements even, not {count}."
            )
        return count // 2
