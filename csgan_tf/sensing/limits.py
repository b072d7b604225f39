"""The largest pictures and matrices that the package takes."""

import math
from collections.abc import Sequence

from csgan_tf.errors import InputError

_MAX_SIDE = 2048
# 200 MB in float32. The matrix and its two factors then fit in an exported graph's 2 GB.
MAX_MATRIX_ENTRIES = 50_000_000
_MAX_ESTIMATE_ENTRIES = 2**25


def check_image_size(
    image_shape: Sequence[int],
    fix: str = "check --image_shape, or work on the picture in parts",
    subject: str = "The image is",
) -> None:
    height, width = image_shape[:2]
    if height * width > _MAX_SIDE**2:
        raise InputError(
            f"{subject} {height}x{width}, past the limit of {_MAX_SIDE**2:,} pixels "
            f"({_MAX_SIDE}x{_MAX_SIDE}); {fix}."
        )


def check_matrix_size(rows: int, columns: int) -> None:
    """Refuses a dense matrix past the limit. Call it before allocating."""
    if rows * columns > MAX_MATRIX_ENTRIES:
        raise InputError(
            f"A dense {rows:,} x {columns:,} matrix is past the limit of {MAX_MATRIX_ENTRIES:,} "
            "entries; measure in small blocks with --blocks, or use --operator=hadamard, "
            "which stores no matrix."
        )


def has_dense_estimate(rank: int, image_shape: Sequence[int]) -> bool:
    """Whether a linear estimate may keep one image for each whitened entry."""
    return rank * math.prod(image_shape) <= _MAX_ESTIMATE_ENTRIES
