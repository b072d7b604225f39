"""A user's own k-space mask, and the smooth phase that real k-space has."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.errors import InputError
from csgan_tf.sensing import fft, fourier
from csgan_tf.sensing.balancing import Balance
from csgan_tf.sensing.operator import Departure, Operator
from csgan_tf.sensing.request import Request

# The phase is taken from frequencies around the centre, of which this share must be sampled.
_SAMPLED_SHARE = 0.9
_WIDTHS = np.geomspace(1, 24, 20)
# A phase of this many radians costs about as much as leaving the closed form does.
_LEAST_PHASE = 0.01
# A scene seldom has this many times as much power in its corners as in its middle.
_CORNER_RATIO = 10


class KSpaceOperator(fourier.FourierOperator):
    """Samples of the unitary 2-D DFT at `places`: flat indices into a mask [H, W], in y's order.

    The mask has frequency zero at (H // 2, W // 2) if it is `centred`, and else at (0, 0). The
    transform counts from pixel (H // 2, W // 2) if `image_origin` is "middle".
    """

    def __init__(
        self,
        name: str,
        image_shape: Sequence[int],
        places: np.ndarray,
        centred: bool,
        image_origin: str = "auto",
    ) -> None:
        height, width, _ = image_shape
        self._places, self._centred = places, bool(centred)
        self._image_origin = str(image_origin)
        self._origin = (height // 2, width // 2) if self._image_origin == "middle" else None
        numbers = np.arange(height * width).reshape(height, width)
        self._frequencies = (np.fft.fftshift(numbers) if centred else numbers).ravel()[places]
        super().__init__(name, image_shape, *fourier.samples(self._frequencies, image_shape), True)
        self.grid_sizes = ((height, width),)
        self.departure = Departure(self._has_phase, self._with_phase)

    def from_grids(self, grids: np.ndarray) -> np.ndarray:
        if np.count_nonzero(grids) > 0.75 * grids.size > self.num_samples * len(grids):
            grids = self._laid_out_like_mask(grids)
        values = grids.reshape(len(grids), -1, grids.shape[3])
        outside = np.delete(values, self._places, axis=1)
        # Fully sampled k-space has values nearly everywhere, and zero-filled k-space nowhere.
        if outside.size and 0 < np.count_nonzero(outside) < 0.75 * outside.size:
            raise InputError(
                "The k-space has samples where the mask has none. Lay both out alike, centred or "
                "not, and check that --mask is the one that this scan used."
            )
        if self._image_origin == "auto" and _lies_in_corners(grids):
            raise InputError(
                "The picture would lie in the four corners, as it does when ifftshift comes before "
                "the transform. Give --image_origin=middle, or corner if the scene is like that."
            )
        return super().from_grids(values[:, self._places])

    def keeping(self, indices: np.ndarray) -> Operator | None:
        # The first whole frequencies are a mask too, and around zero they still show the phase.
        count, channels = len(indices) // 2, self.image_shape[2]
        first = complex_rows.first_entries(self.num_measurements, count)
        has_centre = 0 in self._frequencies[: count // channels]
        if has_centre and count % channels == 0 and np.array_equal(indices, first):
            layout = self._places[: count // channels], self._centred, self._image_origin
            return KSpaceOperator(self.name, self.image_shape, *layout)
        return None if self._origin else super().keeping(indices)

    def definition(self) -> dict[str, np.ndarray]:
        layout = {"centred": np.array(self._centred), "image_origin": np.array(self._image_origin)}
        return {"places": self._places} | layout

    def _transform(self, images: tf.Tensor) -> tf.Tensor:
        images = tf.reshape(images, [-1, *self.image_shape])
        return super()._transform(_rolled(images, self._origin, -1))

    def _transpose(self, coefficients: tf.Tensor) -> tf.Tensor:
        return _rolled(super()._transpose(coefficients), self._origin, 1)

    def _laid_out_like_mask(self, grids: np.ndarray) -> np.ndarray:
        """Fully sampled k-space shows where it has frequency zero, by being strongest there."""
        strengths = np.abs(grids).sum(axis=(0, 3))
        in_middle, at_corner = np.fft.ifftshift(strengths)[0, 0], strengths[0, 0]
        if self._centred and at_corner > 4 * in_middle:
            return np.fft.fftshift(grids, axes=(1, 2))
        if not self._centred and in_middle > 4 * at_corner:
            return np.fft.ifftshift(grids, axes=(1, 2))
        return grids

    def _has_phase(self, y: tf.Tensor) -> tf.Tensor:
        """The coarse image of a real scene is real, and its strongest frequency is zero."""
        spectra = self._sampler.spread(y / self.noise_unit)
        coarse = tf.signal.ifft2d(spectra * self._window)
        imaginary = tf.reduce_sum(tf.square(tf.math.imag(coarse)))
        is_complex = imaginary > _LEAST_PHASE**2 * tf.reduce_sum(tf.square(tf.abs(coarse)))
        return is_complex | (self._peak(spectra) != 0) | (tf.reduce_sum(tf.math.real(coarse)) < 0)

    def _with_phase(self, y: tf.Tensor) -> tuple[Operator, tf.Tensor]:
        spectra, width = self._sampler.spread(y / self.noise_unit), self.image_shape[1]
        # An echo that is off centre is a ramp of phase, and the coarse image lies around it.
        peak = self._peak(spectra)
        window = tf.roll(self._window, [peak // width, peak % width], [0, 1])
        coarse = tf.signal.ifft2d(spectra * window)
        phase = coarse / fft.as_complex(tf.abs(coarse) + 1e-20)
        return PhasedOperator(self._sampler, phase, self._origin), y

    def _peak(self, spectra: tf.Tensor) -> tf.Tensor:
        """The flat index of the strongest frequency, or 0 where there is no centre to be found."""
        if 0 not in self._frequencies:
            return tf.constant(0)
        strengths = tf.reshape(tf.reduce_sum(tf.abs(spectra), axis=[0, 1]), [-1])
        # A point on black is as strong at every frequency.
        is_clear = tf.reduce_max(strengths) > 1.2 * strengths[0]
        return tf.where(is_clear, tf.argmax(strengths, output_type=tf.int32), 0)

    @functools.cached_property
    def _sampler(self) -> _Sampler:
        with tf.init_scope():
            return _Sampler(self.image_shape, self._frequencies)

    @functools.cached_property
    def _window(self) -> tf.Tensor:
        """The widest Gaussian around frequency zero that is sampled nearly whole, on both sides."""
        height, width, _ = self.image_shape
        sampled = np.zeros(height * width, bool)
        sampled[self._frequencies] = True
        paired = (sampled & sampled[fourier.opposites(height, width)]).reshape(height, width)
        down, across = (np.fft.fftfreq(side, 1 / side) for side in (height, width))

        def bells(widths: np.ndarray) -> list[np.ndarray]:
            return [np.exp(-0.5 * (axis / widths[:, None]) ** 2) for axis in (down, across)]

        rows, columns = bells(_WIDTHS)
        shares = ((rows @ paired) * columns).sum(axis=1) / rows.sum(axis=1) / columns.sum(axis=1)
        widest = _WIDTHS[shares >= min(_SAMPLED_SHARE, shares[0])][-1:]
        with tf.init_scope():
            return tf.constant(np.outer(*bells(widest)) * paired, tf.complex64)


class _Sampler:
    """Between y and the zero-filled spectra [B, C, H, W]."""

    def __init__(self, image_shape: tuple[int, int, int], frequencies: np.ndarray) -> None:
        self.image_shape, self.count = image_shape, len(frequencies)
        slots = np.full(math.prod(image_shape[:2]), self.count)
        slots[frequencies] = np.arange(self.count)
        self._frequencies, self._slots = (
            tf.constant(each, tf.int32) for each in (frequencies, slots)
        )
        self.balance = Balance(tf.identity, np.ones(2 * self.count * image_shape[2]))

    def sample(self, spectra: tf.Tensor) -> tf.Tensor:
        height, width, channels = self.image_shape
        flat = tf.reshape(spectra, [-1, channels, height * width])
        samples = tf.transpose(tf.gather(flat, self._frequencies, axis=2), [0, 2, 1])
        rows = tf.reshape(samples, [-1, self.count * channels])
        return complex_rows.as_real(rows, library=tf.experimental.numpy)

    def spread(self, y: tf.Tensor) -> tf.Tensor:
        height, width, channels = self.image_shape
        samples = tf.reshape(tf.complex(*complex_rows.parts(y)), [-1, self.count, channels])
        padded = tf.pad(tf.transpose(samples, [0, 2, 1]), [[0, 0], [0, 0], [0, 1]])
        return tf.reshape(tf.gather(padded, self._slots, axis=2), [-1, channels, height, width])


class PhasedOperator(Operator):
    """Samples of the DFT of the image times `phase` [1, C, H, W], which belongs to one row of y."""

    is_complex, accuracy = True, _LEAST_PHASE

    def __init__(self, sampler: _Sampler, phase: tf.Tensor, origin: tuple[int, int] | None) -> None:
        super().__init__("fourier", sampler.image_shape, len(sampler.balance.gains))
        self._sampler, self._phase, self._origin = sampler, phase, origin
        self._scale = math.sqrt(math.prod(self.image_shape[:2]))
        self.entry_rms = (2 * math.prod(self.image_shape)) ** -0.5

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        planes = fft.to_planes(_rolled(images, self._origin, -1))
        spectra = tf.signal.fft2d(fft.as_complex(planes) * self._phase)
        return self._sampler.sample(spectra) / self._scale

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        planes = tf.signal.ifft2d(self._sampler.spread(y * self._scale))
        images = fft.to_images(tf.math.real(planes * tf.math.conj(self._phase)))
        return _rolled(images, self._origin, 1)

    def cached(self, key: object, compute: object) -> None:
        """The phase is a tensor of the graph, so nothing can be worked out ahead of it."""

    def _balanced(self) -> Balance:
        return self._sampler.balance


def _rolled(images: tf.Tensor, origin: tuple[int, int] | None, way: int) -> tf.Tensor:
    return images if origin is None else tf.roll(images, [way * each for each in origin], [1, 2])


def _lies_in_corners(grids: np.ndarray) -> bool:
    """Whether the zero-filled pictures are all but black in the middle, and not at the corners."""
    power = np.square(np.abs(np.fft.ifft2(grids, axes=(1, 2)))).sum(axis=(0, 3))
    middle = tuple(slice(side // 4, side - side // 4) for side in power.shape)
    return bool(np.fft.fftshift(power)[middle].sum() > _CORNER_RATIO * power[middle].sum())


def fourier_or_masked(request: Request) -> Operator:
    """The user's mask, in the order of its entries, or else a random one."""
    if request.mask is None:
        return fourier.random_mask(request)
    mask = np.asarray(request.mask)
    mask = mask[..., 0] if mask.ndim == 3 and np.all(mask == mask[..., :1]) else mask
    if mask.shape != request.image_shape[:2]:
        raise InputError(
            f"The mask has shape {mask.shape}, but images have shape {request.image_shape}; give "
            "--mask one entry for each pixel, or mend --image_shape."
        )
    levels = np.unique(mask[mask != 0])
    if not levels.size:
        raise InputError("The mask is empty, so it samples nothing; check --mask.")
    if levels.size > 1 or not np.isfinite(levels).all():
        raise InputError(
            "The mask holds more than two values; give --mask 1 where k-space is sampled and 0 "
            "elsewhere."
        )
    numbers = np.arange(mask.size).reshape(mask.shape).ravel(request.pixel_order)
    places = numbers[mask.ravel(request.pixel_order) != 0].astype(np.int32)
    request.check_count(len(places) * request.image_shape[2], "The mask")
    # Every scan samples frequency zero.
    at_corner, in_middle = mask[0, 0] != 0, np.fft.ifftshift(mask)[0, 0] != 0
    is_plain = request.origin == "auto" and at_corner != in_middle
    centred = in_middle if is_plain else request.is_centred(mask != 0)
    return KSpaceOperator(request.name, request.image_shape, places, centred, request.image_origin)
