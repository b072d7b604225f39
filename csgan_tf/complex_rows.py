"""A complex y is held as its real parts followed by its imaginary parts. Only this file knows."""

from types import ModuleType
from typing import Any

import numpy as np


def as_real(values: Any, axis: int = -1, library: ModuleType = np) -> Any:
    """For tensors, `library` is `tf.experimental.numpy`."""
    return library.concatenate([library.real(values), library.imag(values)], axis)


def parts(y: Any) -> tuple[Any, Any]:
    """The real and the imaginary parts of arrays or tensors [..., m]."""
    count = y.shape[-1] // 2
    return y[..., :count], y[..., count:]


def first_entries(length: int, count: int) -> np.ndarray:
    """The places, in a y of this length, of its first `count` complex values."""
    return np.concatenate([part[:count] for part in parts(np.arange(length))])


def as_complex(y: np.ndarray, axis: int = -1) -> np.ndarray:
    real, imaginary = parts(np.moveaxis(y, axis, -1))
    return np.moveaxis(real + 1j * imaginary, -1, axis)
