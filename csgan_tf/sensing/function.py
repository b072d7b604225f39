"""An operator given as a linear TensorFlow function, whose gradient is its adjoint."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.errors import InputError
from csgan_tf.sensing.balancing import probes
from csgan_tf.sensing.operator import Operator

# Relative to the size of y. Float32 rounding in a long sum stays well under it.
_TOLERANCE = 1e-3


class FunctionOperator(Operator):
    """`function` takes float32 images [B, H, W, C] to real or complex [B, m], or to pictures."""

    def __init__(
        self, function: Callable[[tf.Tensor], tf.Tensor], image_shape: Sequence[int]
    ) -> None:
        self._function = function
        try:
            sample = tf.convert_to_tensor(function(probes(2, *image_shape)))
        except Exception as error:
            raise _failure(f"fails on a batch of shape {(2, *image_shape)}", error) from error
        if sample.shape.rank < 2 or sample.shape[0] != 2 or not sample.shape.num_elements():
            raise InputError(
                f"The operator function turns a batch of shape {(2, *image_shape)} into one of "
                f"shape {tuple(sample.shape)}; it must give [B, m], one row for each image."
            )
        self.is_complex = sample.dtype.is_complex
        self._count = math.prod(sample.shape[1:])
        if sample.shape.rank in (3, 4):
            self.grid_sizes = ((sample.shape[1], sample.shape[2]),)
            self.grid_channels = math.prod(sample.shape[3:])
        super().__init__("function", image_shape, self._count * (1 + self.is_complex))
        try:
            # A tape records nothing under tf.init_scope, where solvers do their set-up.
            self._transposed = tf.function(self._gradient, autograph=False).get_concrete_function(
                tf.TensorSpec([None, self.num_measurements])
            )
        except InputError:
            raise
        except Exception as error:
            raise _failure("fails in a graph, as NumPy calls or a fixed B do", error) from error
        check_linear(self)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        y = tf.reshape(self._function(tf.convert_to_tensor(images)), [-1, self._count])
        if self.is_complex:
            y = complex_rows.as_real(y, library=tf.experimental.numpy)
        return tf.cast(y, tf.float32)

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._transposed(tf.convert_to_tensor(y))

    def _gradient(self, y: tf.Tensor) -> tf.Tensor:
        images = tf.zeros([tf.shape(y)[0], *self.image_shape])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(images)
            measured = self.forward(images)
        gradient = tape.gradient(measured, images, y)
        if gradient is None:
            raise InputError(
                "The operator function has no gradient, so its adjoint is unknown; write it with "
                "TensorFlow operations alone, or subclass csgan_tf.Operator."
            )
        return tf.reshape(tf.convert_to_tensor(gradient), [-1, *self.image_shape])


def check_linear(operator: Operator) -> None:
    """Refuses a user's code unless it is one linear map, with its own adjoint, in any batch."""
    shape, m = operator.image_shape, operator.num_measurements
    images, w = probes(2, *shape), probes(1, m)
    y = np.asarray(operator.forward(images), np.float64)
    if y.shape != (2, m):
        raise InputError(f"The operator gives shape {y.shape} for two images; it must be {(2, m)}.")
    if not np.isfinite(y).all() or not y.any():
        raise InputError("The operator gives NaN, infinity or only zeros; it must be linear.")
    size = np.linalg.norm(y)
    # The mix is measured alone, so a function that mixes the rows of a batch fails too.
    mixed = np.asarray(operator.forward(3 * images[:1] - 0.5 * images[1:]), np.float64)
    if not np.linalg.norm(mixed - (3 * y[:1] - 0.5 * y[1:])) <= _TOLERANCE * size:
        raise InputError(
            "The operator is not linear: A(a x + b z) differs from a A(x) + b A(z). Take any "
            "offset, noise, clipping or magnitude out of it, and treat each image by itself."
        )
    back = np.asarray(operator.adjoint(w), np.float64)
    # The product of two random vectors is about as large as one of them is long.
    if back.shape != (1, *shape) or not (
        abs(np.vdot(y[0], w) - np.vdot(images[0], back)) <= _TOLERANCE * size
    ):
        raise InputError(
            "The operator's adjoint is not the transpose of its forward map; mend `adjoint`, or "
            "give only a function whose operations all have gradients."
        )


def _failure(what: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:200]
    return InputError(
        f"The operator function {what} ({type(error).__name__}: {cause}). It must take "
        "[B, H, W, C] to [B, m]; check it and the image shape."
    )
