"""A blur: y is the image convolved with a point-spread function, flattened row by row."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing import fft
from csgan_tf.sensing.operator import Departure, Operator
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.selection import Selection
from csgan_tf.sensing.whitening import RANK_CUTOFF

# The share of a PSF's weight that may lie outside the reach that it is taken to have.
_TAIL = 1e-4
# A seam this many times as rough as the roughest line elsewhere was not blurred.
_SEAM_RATIO = 1.5
# Frequencies weakened to this share hold only noise, and this many of them measure it to a tenth.
_STOPPED_GAIN, _LEAST_STOPPED = 0.02, 50


class ConvolutionOperator(Operator):
    """Circular convolution with `psf` [h, w, 1 or C], whose origin is at (h // 2, w // 2).

    The Fourier basis diagonalises it, so B is the Hartley transform at the frequencies that pass.
    A camera's blur does not wrap around the edges. Where y shows that, the border that depends on
    what lies outside the picture is left out, and the rest is exact whatever lies there.
    """

    orthonormal = True

    def __init__(self, name: str, image_shape: Sequence[int], psf: np.ndarray) -> None:
        super().__init__(name, image_shape, math.prod(image_shape))
        height, width, channels = self.image_shape
        self.grid_sizes, self._psf = ((height, width),), psf
        kernel = np.zeros((channels, height, width))
        kernel[:, : psf.shape[0], : psf.shape[1]] = np.moveaxis(psf, -1, 0)
        transfer = np.fft.fft2(np.roll(kernel, -(np.array(psf.shape[:2]) // 2), (1, 2)))
        passes = np.abs(transfer) > RANK_CUTOFF * np.abs(transfer).max()
        self._passed = np.flatnonzero(np.moveaxis(passes, 0, -1))
        self.gains = np.moveaxis(np.abs(transfer), 0, -1).ravel()[self._passed]

        self._stopped = np.abs(transfer) < _STOPPED_GAIN * np.abs(transfer).max()
        self._transfer = tf.constant(transfer, tf.complex64)
        # The real part of (1 + i) z is Re z − Im z, which makes a DFT a Hartley transform.
        inverse = np.divide(
            (1 + 1j) / math.sqrt(height * width), transfer, 0 * transfer, where=passes
        )
        self._inverse = tf.constant(inverse, tf.complex64)
        self._kept = tf.constant(self._passed, tf.int32)
        slots = np.full(self.num_measurements, self.rank)
        slots[self._passed] = np.arange(self.rank)
        self._slots = tf.constant(slots, tf.int32)
        if self._inside().mean() > 0.5 and not self._inside().all():
            self.departure = Departure(self._has_seam, self._without_border)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        return self._flat(tf.signal.ifft2d(self._spectra(images) * self._transfer))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        planes = tf.signal.ifft2d(self._spectra(y) * tf.math.conj(self._transfer))
        return fft.to_images(tf.math.real(planes))

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return self._sample(self._flat(self._spectra(y) * self._inverse))

    def project(self, images: tf.Tensor) -> tf.Tensor:
        return self._sample(self._flat(fft.hartley(self._planes(images), axes=2)))

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        if self.rank < self.num_measurements:
            w = tf.gather(tf.pad(w, [[0, 0], [0, 1]]), self._slots, axis=1)
        return fft.to_images(fft.hartley(self._planes(w), axes=2))

    def noise_shown(self, y: tf.Tensor) -> tf.Tensor | None:
        if (count := np.count_nonzero(self._stopped)) < _LEAST_STOPPED:
            return None
        # Without the window, a seam at the edges would spread over every frequency.
        window = np.outer(*(np.hanning(side + 2)[1:-1] for side in self.image_shape[:2]))
        weights = tf.constant(window / np.linalg.norm(window) / self.noise_unit, tf.float32)
        spectra = tf.signal.fft2d(fft.as_complex(self._planes(y) * weights))
        # The mean logarithm of a Gaussian coefficient's power lies Euler's constant too low.
        logs = tf.where(self._stopped, tf.math.log(tf.abs(spectra) + 1e-20), 0.0)
        return self.noise_unit * tf.exp(tf.reduce_sum(logs, [1, 2, 3]) / count + np.euler_gamma / 2)

    def as_saved(self, y: np.ndarray) -> np.ndarray:
        """Pictures, which tell `reconstruct` their size. A grid of blocks stays as it is."""
        return y.reshape(-1, *self.image_shape) if y.ndim == 2 else y

    def frequencies(self) -> np.ndarray:
        return self._passed

    def definition(self) -> dict[str, np.ndarray]:
        return {"psf": self._psf}

    def _planes(self, values: tf.Tensor) -> tf.Tensor:
        return fft.to_planes(tf.reshape(values, [-1, *self.image_shape]))

    def _spectra(self, values: tf.Tensor) -> tf.Tensor:
        return tf.signal.fft2d(fft.as_complex(self._planes(values)))

    def _flat(self, planes: tf.Tensor) -> tf.Tensor:
        return tf.reshape(fft.to_images(tf.math.real(planes)), [-1, self.num_measurements])

    def _sample(self, entries: tf.Tensor) -> tf.Tensor:
        passes_all = self.rank == self.num_measurements
        return entries if passes_all else tf.gather(entries, self._kept, axis=1)

    def _inside(self) -> np.ndarray:
        """Which pixels [H, W] of y depend only on pixels of the image."""
        sides = []
        for axis, size in enumerate(self.image_shape[:2]):
            weights = np.abs(self._psf).sum(axis=(1 - axis, 2))
            shares = np.cumsum(weights) / weights.sum()
            first, last = np.searchsorted(shares, [_TAIL, 1 - _TAIL]) - len(weights) // 2
            sides.append((np.arange(size) >= last) & (np.arange(size) < size + first))
        return np.outer(*sides)

    def _has_seam(self, y: tf.Tensor) -> tf.Tensor:
        """Whether y is sharper where its edges meet than anywhere else."""
        picture, seams = tf.reshape(y / self.noise_unit, self.image_shape), []
        for axis in (axis for axis in (0, 1) if self.image_shape[axis] > 2):
            bends = tf.roll(picture, 1, axis) + tf.roll(picture, -1, axis) - 2 * picture
            roughness = tf.reduce_sum(tf.square(bends), axis=[1 - axis, 2])
            seam = tf.maximum(roughness[0], roughness[-1])
            seams.append(seam > _SEAM_RATIO * tf.reduce_max(roughness[1:-1]))
        return tf.reduce_any(seams)

    def _without_border(self, y: tf.Tensor) -> tuple[Operator, tf.Tensor]:
        return self._interior, self._interior.kept(y)

    @functools.cached_property
    def _interior(self) -> Selection:
        with tf.init_scope():
            return Selection(self, np.flatnonzero(np.repeat(self._inside(), self.image_shape[2])))


def convolution(request: Request) -> Operator:
    """The PSF is used at the scale it is given in."""
    height, width, channels = request.image_shape
    if request.psf is None:
        raise InputError("--operator=convolution needs its point-spread function; give --psf=FILE.")
    psf = np.atleast_3d(np.atleast_2d(request.psf))
    if (
        psf.ndim != 3
        or psf.shape[2] not in (1, channels)
        or np.greater(psf.shape[:2], (height, width)).any()
    ):
        raise InputError(
            f"The PSF has shape {np.shape(request.psf)}, but images have shape "
            f"{request.image_shape}; give one PSF that is no larger, or mend --image_shape."
        )
    if np.iscomplex(psf).any() or not np.isfinite(psf).all():
        raise InputError("The PSF holds complex, NaN or infinite values; give --psf real numbers.")
    if not psf.any():
        raise InputError("The PSF is all zeros, so it measures nothing; check --psf.")
    request.check_count(request.image_size, "A blur")
    may_wrap = psf.shape[:2] == (height, width) or request.origin != "auto"
    if may_wrap and not request.is_centred(np.abs(psf).sum(axis=2)):
        psf = np.fft.fftshift(psf, axes=(0, 1))
    return ConvolutionOperator(request.name, request.image_shape, psf.real.astype(np.float32))
