"""The interface that every solver sees of a measurement operator."""

import abc
import functools
import hashlib
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.limits import check_matrix_size

Indices = Sequence[int] | np.ndarray

_SHIFT_PROBES = 64
# A frequency that gets under this share of the mean measured energy counts as unseen.
_MIN_COVERAGE = 0.01


class Operator(abc.ABC):
    """A real linear map A = U S Vᵀ (thin SVD) from images, flattened row by row, to m numbers.

    The five maps are float32 TensorFlow ops over a batch of any size, and never mix its rows.

    Attributes:
        name: the registry name, or "matrix" for a user's own.
        image_shape: (H, W, C).
        num_measurements: m, counted in real numbers.
        is_complex: whether y is m/2 real parts followed by m/2 imaginary parts.
        singular_values: the diagonal of S, float64 [rank], in the order of the whitened entries.
    """

    # Subclasses by name, so that a saved operator can be rebuilt without running stored code.
    classes: ClassVar[dict[str, type["Operator"]]] = {}

    is_complex: bool = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Operator.classes[cls.__name__] = cls

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        num_measurements: int,
        singular_values: np.ndarray,
    ) -> None:
        height, width, channels = (int(side) for side in image_shape)
        self.name = name
        self.image_shape = (height, width, channels)
        self.num_measurements = num_measurements
        self.singular_values = np.asarray(singular_values, np.float64)

    @classmethod
    def from_arrays(
        cls, name: str, image_shape: Sequence[int], arrays: dict[str, Any]
    ) -> "Operator":
        """Rebuilds an operator from its `definition`, with or without its `factors`."""
        return cls(name=name, image_shape=image_shape, **arrays)

    @abc.abstractmethod
    def forward(self, images: tf.Tensor) -> tf.Tensor:
        """A x: [B, H, W, C] to [B, m]."""

    @abc.abstractmethod
    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        """Aᵀ y: [B, m] to [B, H, W, C]."""

    @abc.abstractmethod
    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        """S⁻¹ Uᵀ y: [B, m] to [B, rank]. Noise of variance σ² in y has σ²/sᵢ² in entry i."""

    @abc.abstractmethod
    def project(self, images: tf.Tensor) -> tf.Tensor:
        """Vᵀ x, which equals whiten(forward(x)): [B, H, W, C] to [B, rank]."""

    @abc.abstractmethod
    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        """V w, the smallest image that projects to w: [B, rank] to [B, H, W, C]."""

    @abc.abstractmethod
    def definition(self) -> dict[str, np.ndarray]:
        """The constructor's arguments that fix A, other than `name` and `image_shape`."""

    def factors(self) -> dict[str, np.ndarray]:
        """The constructor's arguments that fix the whitening basis, where it was computed."""
        return {}

    @property
    def num_samples(self) -> int:
        """m as a user counts it: a complex measurement is one, though it is two entries of y."""
        return self.num_measurements // (2 if self.is_complex else 1)

    @property
    def rank(self) -> int:
        return len(self.singular_values)

    @property
    def entry_rms(self) -> float:
        """The root mean square of A's m·n entries."""
        entries = self.num_measurements * math.prod(self.image_shape)
        return float(np.linalg.norm(self.singular_values)) / math.sqrt(entries)

    @functools.cached_property
    def shifts_reveal_null_space(self) -> bool:
        """Whether shifted copies of A's rows together span every image.

        The mean of V Vᵀ over all circular shifts is a convolution, so they do when its spectrum,
        one C x C matrix a frequency, is nowhere singular. That spectrum is the power spectrum of
        V w for white w, which a few probes estimate at any size.
        """
        if self.rank == math.prod(self.image_shape):
            return True
        w = np.random.default_rng(0).standard_normal((_SHIFT_PROBES, self.rank), np.float32)
        with tf.init_scope():
            spectra = np.fft.rfft2(self.backproject(tf.constant(w)).numpy(), axes=(1, 2))
        coverage = np.linalg.eigvalsh(np.einsum("buvc,buvd->uvcd", spectra, spectra.conj()))
        return bool(coverage.min() > _MIN_COVERAGE * coverage.mean())

    def patterns(self, start: int, stop: int) -> np.ndarray:
        """Rows start to stop of A (cut short at m) in display order, as [k, H, W, C]."""
        return self._rows(np.arange(self.num_measurements)[start:stop])

    def select_rows(self, indices: Indices) -> "Operator":
        """The real operator that gives only these entries of y, in this order."""
        indices = np.asarray(indices, np.int64)
        if not indices.size or indices.min() < 0 or indices.max() >= self.num_measurements:
            raise InputError(
                f"The operator has {self.num_measurements} rows; choose at least one, "
                f"numbered from 0 to {self.num_measurements - 1}."
            )
        return self._select_rows(indices)

    def fingerprint(self) -> str:
        """A short hash of A as it is stored, which saving and loading preserve."""
        digest = hashlib.sha256(f"{type(self).__name__} {self.image_shape}".encode())
        for key, array in sorted(self.definition().items()):
            digest.update(f"{key} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def _rows(self, indices: np.ndarray) -> np.ndarray:
        return self.adjoint(tf.one_hot(indices, self.num_measurements)).numpy()

    def _select_rows(self, indices: np.ndarray) -> "Operator":
        # Imported here because the dense operator is itself a subclass.
        from csgan_tf.sensing.matrix import MatrixOperator

        check_matrix_size(len(indices), math.prod(self.image_shape))
        rows = self._rows(indices).reshape(len(indices), -1)
        return MatrixOperator(rows, self.image_shape, self.name)


def times_transposed(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """rows @ matrixᵀ. Written that way, it is up to ten times slower for a large matrix."""
    return tf.transpose(tf.matmul(matrix, rows, transpose_b=True))
