"""What a builder in the registry is asked for."""

import dataclasses
import math

import numpy as np

from csgan_tf.errors import InputError


@dataclasses.dataclass(frozen=True)
class Request:
    """The settings of a built-in operator. Each builder reads those that concern it."""

    name: str
    image_shape: tuple[int, int, int]
    num_measurements: int | None
    seed: int
    scale_factor: int

    @property
    def image_size(self) -> int:
        return math.prod(self.image_shape)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed % 2**64)

    def count(self, most: int | None = None, numbers_each: int = 1) -> int:
        """How many samples to take, of `numbers_each` real numbers each, out of `most`.

        The default is n/8 real numbers, rounded up to a multiple of four: 100 at 28x28.
        """
        if self.num_measurements is None:
            default = 4 * math.ceil(self.image_size / 32) // numbers_each
            return min(default, most or default)
        if most is not None and self.num_measurements > most:
            raise InputError(
                f"--operator={self.name} has only {most:,} measurements of an image of shape "
                f"{self.image_shape}; lower --num_measurements from {self.num_measurements:,}."
            )
        return self.num_measurements

    def count_pairs(self, most: int | None = None) -> int:
        """How many pairs of a pattern and its complement to show, out of `most` pairs."""
        count = self.count(None if most is None else 2 * most)
        if count % 2:
            raise InputError(
                f"--operator={self.name} shows patterns in pairs; "
                f"make --num_measurements even, not {count}."
            )
        return count // 2
