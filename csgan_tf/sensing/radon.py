"""Parallel-beam tomography: y is one projection after another, each of `num_detectors` sums.

Projections come from the Fourier slice theorem, by gridding. That takes time in proportion to the
pixels, and only a little more for each angle.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf.errors import InputError
from csgan_tf.sensing import fft
from csgan_tf.sensing.balancing import Balance
from csgan_tf.sensing.limits import MAX_MATRIX_ENTRIES
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.sensing.sparse import SparseMap

# A Kaiser-Bessel kernel of this width and shape, on a grid twice as fine, errs by about 1e-3.
_TAPS, _SHAPE = 4, 9.0


class RadonOperator(Operator):
    """Line sums at `angles` in degrees, with detectors one pixel apart.

    The image turns about pixel (H // 2, W // 2), which faces detector `num_detectors // 2`. At 0°
    the sums run down the columns, and at 90° along the rows, from the bottom row to the top.
    With an `axis_detector`, the image turns about its exact middle, which faces that place.
    """

    compiles = False

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        angles: np.ndarray,
        num_detectors: int,
        axis_detector: float | None = None,
    ) -> None:
        height, width, channels = image_shape
        self._angles, self._detectors = np.asarray(angles, np.float64), int(num_detectors)
        count = len(self._angles)
        super().__init__(name, image_shape, count * self._detectors * channels)
        self.grid_sizes = (count, self._detectors), (self._detectors, count)
        self._axis, shifts = axis_detector, np.zeros((count, 1))
        if axis_detector is not None:
            radians, (down, across) = np.radians(self._angles), (1 - np.mod((height, width), 2)) / 2
            shifts[:, 0] = across * np.cos(radians) - down * np.sin(radians)
            shifts += float(axis_detector) - self._detectors // 2
        # Projections are periodic, so they must be long enough for no end to wrap around.
        reach = max(self._detectors, math.ceil(math.hypot(height, width)) + 2)
        self._length = fft.fast_length(reach + math.ceil(2 * abs(shifts).max()))
        if count * self._length * _TAPS**2 > MAX_MATRIX_ENTRIES:
            most = MAX_MATRIX_ENTRIES // (self._length * _TAPS**2)
            raise InputError(
                f"At this size the limit is {most:,} angles, not {count:,}; use fewer."
            )
        self._fine = [fft.fast_length(2 * side + _TAPS) for side in (height, width)]
        self._slices = self._interpolation(shifts + self._detectors // 2)
        taper = np.outer(*map(_taper, (height, width), self._fine, strict=False))
        self._weights = tf.constant(1 / taper, tf.float32)
        # With these, the real FFT and its inverse are each other's transpose.
        self._line_scales = tf.constant(_copies(self._length) / self._length, tf.complex64)
        plane_scales = math.prod(self._fine) / _copies(self._fine[1])
        self._plane_scales = tf.constant(plane_scales, tf.complex64)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        planes = fft.to_planes(tf.reshape(images, [-1, *self.image_shape])) * self._weights
        spectra = tf.signal.rfft2d(planes, self._fine)
        parts = self._slices.apply(tf.reshape(spectra, [-1, math.prod(spectra.shape[2:])]))
        direct, mirrored = tf.split(parts, 2, axis=1)
        shape = [-1, self.image_shape[2], len(self._angles), self._length // 2 + 1]
        lines = tf.reshape(direct + tf.math.conj(mirrored), shape)
        # Off the CPU, an inverse real FFT need not ignore the imaginary parts of its two ends.
        lines = tf.where(_copies(self._length) == 1, (lines + tf.math.conj(lines)) / 2, lines)
        return self._flat(tf.signal.irfft(lines, [self._length])[..., : self._detectors])

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        height, width, channels = self.image_shape
        lines = tf.signal.rfft(self._projections(y), [self._length]) * self._line_scales
        lines = tf.reshape(lines, [-1, math.prod(lines.shape[2:])])
        spectra = self._slices.apply(tf.concat([lines, tf.math.conj(lines)], 1), transposed=True)
        spectra = tf.reshape(spectra, [-1, channels, self._fine[0], self._fine[1] // 2 + 1])
        planes = tf.signal.irfft2d(spectra * self._plane_scales, self._fine)
        return fft.to_images(planes[..., :height, :width] * self._weights)

    def from_grids(self, grids: np.ndarray) -> np.ndarray:
        return super().from_grids(by_angle(grids, len(self._angles)))

    def definition(self) -> dict[str, np.ndarray]:
        axis = {} if self._axis is None else {"axis_detector": np.array(self._axis)}
        return {"angles": self._angles, "num_detectors": np.array(self._detectors)} | axis

    def _balanced(self) -> Balance:
        """The square root of the ramp filter, flat where the angles' slices no longer overlap."""
        side, count = math.sqrt(math.prod(self.image_shape[:2])), len(self._angles)
        frequencies = np.abs(np.fft.fftfreq(self._detectors))
        overlap = np.clip(count / (np.pi * side * frequencies + 1e-9), 1, count)
        gains = np.tile(np.repeat(np.sqrt(side * overlap), self.image_shape[2]), count)
        ramp = Balance(lambda y: self._flat(fft.hartley(self._projections(y), axes=1)), gains)
        return ramp.normalized(self.forward, self.adjoint)

    def _interpolation(self, axes: np.ndarray) -> SparseMap:
        """From the fine grid's real FFT to each projection's, with the axis at detectors `axes`.

        A real FFT leaves out half the plane, which is the conjugate of its mirror image. So the
        result has two parts, and the conjugate of the second is to be added to the first.
        """
        radians, along = np.radians(self._angles)[:, None], np.fft.rfftfreq(self._length)
        directions = -np.sin(radians), np.cos(radians)
        (rows, row_weights), (columns, column_weights) = (
            _neighbours((direction * along).ravel() * size, size, side // 2)
            for direction, size, side in zip(directions, self._fine, self.image_shape, strict=False)
        )
        delays = np.exp(-2j * np.pi * along * axes).astype(np.complex64).reshape(-1, 1)
        # Two columns are their own mirror images, and so count half in each part.
        column_weights *= np.where(2 * columns % self._fine[1], delays, delays / 2)
        count, kept = len(rows), self._fine[1] // 2 + 1
        parts = []
        for part, sign in enumerate((1, -1)):
            down, across = sign * rows % self._fine[0], sign * columns % self._fine[1]
            points, taps = np.nonzero(across < kept)
            places = down[points] * kept + across[points, taps, None]
            weights = row_weights[points] * column_weights[points, taps, None]
            targets = np.repeat(part * count + points.astype(np.int32), _TAPS)
            parts.append((targets, places.ravel(), (weights.conj() if part else weights).ravel()))
        targets, places, weights = map(np.concatenate, zip(*parts, strict=True))
        return SparseMap(targets, places, weights, (2 * count, self._fine[0] * kept))

    def _projections(self, y: tf.Tensor) -> tf.Tensor:
        """[B, m] to [B, C, angles, detectors]."""
        return fft.to_planes(tf.reshape(y, [-1, *self.grid_sizes[0], self.image_shape[2]]))

    def _flat(self, projections: tf.Tensor) -> tf.Tensor:
        return tf.reshape(fft.to_images(projections), [-1, self.num_measurements])


def radon(request: Request) -> Operator:
    """By default the angles are even steps through 180°, and the detectors span the diagonal."""
    height, width, channels = request.image_shape
    detectors = request.num_detectors or math.ceil(math.sqrt(2) * max(height, width))
    if request.angles is None:
        count = request.num_angles or max(2, height * width // 8 // detectors)
        angles = even_angles(count)
    else:
        angles = np.ravel(request.angles)
        if angles.size not in (1, *np.shape(request.angles)) or not np.isfinite(angles).all():
            raise InputError("--angles must be one list of numbers, in degrees; check the file.")
        if request.num_angles not in (None, len(angles)):
            raise InputError(f"--angles lists {len(angles)} angles; leave out --num_angles.")
        if len(angles) > 2 and np.abs(angles).max() <= 2 * np.pi:
            raise InputError("--angles are all under 6.3, as radians would be; give degrees.")
    request.check_count(len(angles) * detectors * channels, f"Radon at {len(angles)} angles")
    if (axis := request.axis_detector) is not None and not 0 <= axis <= detectors - 1:
        raise InputError(f"--axis_detector={axis} is outside the {detectors} detectors; mend it.")
    return RadonOperator(request.name, request.image_shape, angles, detectors, axis)


def even_angles(count: int) -> np.ndarray:
    return np.arange(count) * 180 / count


def by_angle(grids: np.ndarray, num_angles: int) -> np.ndarray:
    """A stack of sinograms may lie either way. Where their shape leaves that open, sums tell."""
    lies_across = grids.shape[1] != num_angles
    if grids.shape[1] == grids.shape[2]:  # Every projection sums to the whole image.
        lies_across = grids.sum(axis=1).std(axis=1).sum() < grids.sum(axis=2).std(axis=1).sum()
    return grids.swapaxes(1, 2) if lies_across else grids


def _copies(length: int) -> np.ndarray:
    """How many frequencies each entry of a real FFT of this even length stands for."""
    return np.r_[1, np.full(length // 2 - 1, 2), 1]


def _neighbours(positions: np.ndarray, size: int, origin: int) -> tuple[np.ndarray, np.ndarray]:
    """The grid points [k, taps] around each position, and the kernel's weights there.

    Their phase makes the spectrum count from pixel `origin`.
    """
    points = np.floor(positions)[:, None] + np.arange(_TAPS) + 1 - _TAPS // 2
    distances = (points - positions[:, None]) / (_TAPS / 2)
    weights = np.i0(_SHAPE * np.sqrt(np.maximum(1 - distances**2, 0)))
    phases = np.exp(2j * np.pi * points * origin / size)
    return (points % size).astype(np.int32), (weights * phases).astype(np.complex64)


def _taper(side: int, size: int) -> np.ndarray:
    """The kernel's Fourier transform, which interpolation multiplies the image by."""
    root = np.sqrt(_SHAPE**2 - (np.pi * _TAPS * (np.arange(side) - side // 2) / size) ** 2)
    return _TAPS * np.sinh(root) / root
