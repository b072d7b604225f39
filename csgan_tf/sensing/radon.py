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
        turns = 2 * np.pi * np.fft.fftfreq(self._length) * shifts
        self._cosines, self._sines = (tf.constant(f(turns), tf.float32) for f in (np.cos, np.sin))
        self._fine = [fft.fast_length(2 * side + _TAPS) for side in (height, width)]
        self._slices = self._interpolation()
        taper = np.outer(*map(_taper, (height, width), self._fine, strict=False))
        scale = math.sqrt(math.prod(self._fine) / self._length)
        self._weights = tf.constant(scale / taper, tf.float32)

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        height, width, _ = self.image_shape
        planes = fft.to_planes(tf.reshape(images, [-1, *self.image_shape])) * self._weights
        spare = [[0, 0], [0, 0], [0, self._fine[0] - height], [0, self._fine[1] - width]]
        planes = tf.roll(tf.pad(planes, spare), [-(height // 2), -(width // 2)], [2, 3])
        spectra = tf.reshape(fft.hartley(planes, axes=2), [-1, math.prod(self._fine)])
        lines = self._as_lines(self._slices.apply(spectra))
        if self._axis is not None:
            lines = self._cosines * lines + self._sines * _negated(lines)
        lines = fft.hartley(lines, axes=1)
        return self._flat(tf.roll(lines, self._detectors // 2, 3)[..., : self._detectors])

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        height, width, channels = self.image_shape
        lines = tf.pad(self._projections(y), [[0, 0]] * 3 + [[0, self._length - self._detectors]])
        lines = fft.hartley(tf.roll(lines, -(self._detectors // 2), 3), axes=1)
        if self._axis is not None:
            lines = self._cosines * lines + _negated(self._sines * lines)
        entries = tf.reshape(lines, [-1, len(self._angles) * self._length])
        spectra = self._slices.apply(entries, transposed=True)
        planes = fft.hartley(tf.reshape(spectra, [-1, channels, *self._fine]), axes=2)
        planes = tf.roll(planes, [height // 2, width // 2], [2, 3])[..., :height, :width]
        return fft.to_images(planes * self._weights)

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

    def _interpolation(self) -> SparseMap:
        """From the fine grid's spectrum to its values along each angle's line."""
        radians, along = np.radians(self._angles)[:, None], np.fft.fftfreq(self._length)
        (rows, row_weights), (columns, column_weights) = (
            _neighbours((direction * along).ravel() * size, size)
            for direction, size in zip((-np.sin(radians), np.cos(radians)), self._fine, strict=True)
        )
        places = rows[:, :, None] * self._fine[1] + columns[:, None]
        weights = row_weights[:, :, None] * column_weights[:, None]
        shape = len(places), math.prod(self._fine)
        targets = np.repeat(np.arange(len(places), dtype=np.int32), _TAPS**2)
        return SparseMap(targets, places.ravel(), weights.ravel(), shape)

    def _as_lines(self, entries: tf.Tensor) -> tf.Tensor:
        return tf.reshape(entries, [-1, self.image_shape[2], len(self._angles), self._length])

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


def _negated(spectra: tf.Tensor) -> tf.Tensor:
    """The entry of frequency −k at k. A shift mixes these two in a Hartley spectrum."""
    return tf.roll(tf.reverse(spectra, [3]), 1, 3)


def _neighbours(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The grid points [k, taps] around each position, and the kernel's weights there."""
    points = np.floor(positions)[:, None] + np.arange(_TAPS) + 1 - _TAPS // 2
    distances = (points - positions[:, None]) / (_TAPS / 2)
    weights = np.i0(_SHAPE * np.sqrt(np.maximum(1 - distances**2, 0)))
    return (points % size).astype(np.int32), weights.astype(np.float32)


def _taper(side: int, size: int) -> np.ndarray:
    """The kernel's Fourier transform, which interpolation multiplies the image by."""
    root = np.sqrt(_SHAPE**2 - (np.pi * _TAPS * (np.arange(side) - side // 2) / size) ** 2)
    return _TAPS * np.sinh(root) / root
