"""How many pictures it takes to hide each among the rest.

An array of k images that was fitted to fewer than about 4k pictures spans them, and they can be
drawn from it again.
"""

from collections.abc import Iterable

import numpy as np

from csgan_tf.sensing.operator import Operator

_PICTURES_AN_IMAGE = 4
# The last layer of a generator holds one image for each of about this many units.
_GENERATOR_IMAGES = 256
# The mean of fewer pictures than this still shows them.
PICTURES_FOR_MEAN = 16


def pictures_for_covariance(operator: Operator) -> int:
    return _PICTURES_AN_IMAGE * operator.rank


def pictures_for_generator(operator: Operator) -> int:
    return _PICTURES_AN_IMAGE * min(operator.rank, _GENERATOR_IMAGES)


def count_distinct(rows: Iterable[np.ndarray] | None) -> int:
    """Copies of a picture do not hide it."""
    return 0 if rows is None else len({hash(np.asarray(row).tobytes()) for row in rows})
