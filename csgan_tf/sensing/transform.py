"""Operators that sample a fast orthogonal transform, and so store no matrix."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing.operator import Operator


class TransformOperator(Operator):
    """A = M T, where T is a fast transform with orthogonal rows and M is sparse.

    Entry i of y is Σⱼ weights[i, j] · (T x)[indices[i, j]], both arrays being [m, terms]. M must
    have orthogonal columns, as it always does with one term a row. Vᵀ is then the rows of T that
    M uses, normalised, and no SVD is needed.

    A subclass supplies T, Tᵀ and the norms of T's rows.
    """

    orthonormal = True

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        indices: np.ndarray,
        weights: np.ndarray,
        row_norms: np.ndarray,
    ) -> None:
        self._indices = np.asarray(indices, np.int32).reshape(len(indices), -1)
        self._weights = np.asarray(weights, np.float32).reshape(self._indices.shape)
        rows, columns, values = _entries(self._indices, self._weights)
        if not len(values):
            raise InputError("The chosen rows of the operator are all zeros; choose more rows.")
        # The rows of T that y depends on, in the order of the whitened entries.
        self.sampled, slots = np.unique(columns, return_inverse=True)
        energies = np.bincount(slots, values**2)
        norms = row_norms[self.sampled]
        super().__init__(name, image_shape, len(indices))
        self.gains = np.sqrt(energies) * norms

        self._entry_rows = tf.constant(rows, tf.int32)
        self._entry_slots = tf.constant(slots, tf.int32)
        self._entry_values = tf.constant(values, tf.float32)
        self._sampled = tf.constant(self.sampled, tf.int32)
        # Coefficients that are not sampled point one past the end, at a padded zero.
        slot_of = np.full(len(row_norms), self.rank)
        slot_of[self.sampled] = np.arange(self.rank)
        self._slot_of = tf.constant(slot_of, tf.int32)
        self._normalizer = tf.constant(1 / norms, tf.float32)
        self._whitener = tf.constant(1 / (energies * norms), tf.float32)

    @abc.abstractmethod
    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        """T x: [B, H, W, C] to the batch's coefficients, in any shape that flattens to [B, N]."""

    @abc.abstractmethod
    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        """Tᵀ c: [B, N] to [B, H, W, C]."""

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        terms = tf.gather(self._sample(images), self._entry_slots, axis=1) * self._entry_values
        return sum_by(terms, self._entry_rows, self.num_measurements)

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._scatter(self._unmix(y))

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return self._unmix(y) * self._whitener

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self._sample(images) * self._normalizer

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return self._scatter(w * self._normalizer)

    def definition(self) -> dict[str, np.ndarray]:
        return {"indices": self._indices, "weights": self._weights}

    def keeping(self, indices: np.ndarray) -> Operator | None:
        arrays = self.definition_of_rows(indices)
        return None if arrays is None else self._with_rows(**arrays)

    def definition_of_rows(self, rows: np.ndarray) -> dict[str, np.ndarray] | None:
        """These rows of M, if they alone still have orthogonal columns."""
        indices, weights = self._indices[rows], self._weights[rows]
        if indices.shape[1] > 1:
            from scipy import sparse

            entry_rows, columns, values = _entries(indices, weights)
            shape = len(rows), self.sampled[-1] + 1
            mixing = sparse.csr_array((values, (entry_rows, columns)), shape=shape)
            if sparse.triu(mixing.T @ mixing, k=1).count_nonzero():
                return None
        return {"indices": indices, "weights": weights}

    def _with_rows(self, **arrays: Any) -> Operator:
        return type(self)(self.name, self.image_shape, **self.definition() | arrays)

    def _sample(self, images: tf.Tensor) -> tf.Tensor:
        coefficients = tf.reshape(self._transform(images), [-1, self._slot_of.shape[0]])
        return tf.gather(coefficients, self._sampled, axis=1)

    def _scatter(self, samples: tf.Tensor) -> tf.Tensor:
        return self._transpose(tf.gather(tf.pad(samples, [[0, 0], [0, 1]]), self._slot_of, axis=1))

    def _unmix(self, y: tf.Tensor) -> tf.Tensor:
        terms = tf.gather(y, self._entry_rows, axis=1) * self._entry_values
        return sum_by(terms, self._entry_slots, self.rank)


def for_each_channel(positions: np.ndarray, channels: int) -> np.ndarray:
    """Flat indices into [H, W, C] of every channel in turn at each flat position in [H, W]."""
    return (positions[:, None] * channels + np.arange(channels)).ravel()


def _entries(indices: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of each nonzero entry of M."""
    rows, terms = np.nonzero(weights)
    return rows, indices[rows, terms], weights[rows, terms].astype(np.float64)


def sum_by(terms: tf.Tensor, targets: tf.Tensor, size: int) -> tf.Tensor:
    """Adds column j of `terms` [B, k] into column targets[j] of a [B, size] result."""
    return tf.transpose(tf.math.unsorted_segment_sum(tf.transpose(terms), targets, size))
