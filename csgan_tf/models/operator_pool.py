"""Operators of every family, drawn anew at each training step.

A traced step cannot change its operator's class, so all come in two forms whose arrays travel
with the batch: any operator as a matrix on tiles, and a gain for each frequency of a whole scene.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.data.images.drawings import log_uniform
from csgan_tf.sensing import fft
from csgan_tf.sensing.blocks import BlockOperator
from csgan_tf.sensing.fourier import opposites
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import create_operator
from csgan_tf.sensing.solving import Covariance, Solution, times_transposed
from csgan_tf.sensing.sparse import SparseOperator
from csgan_tf.sensing.stationary import Stationary
from csgan_tf.sensing.whitening import RANK_CUTOFF

Family = Callable[[np.random.Generator, float], Operator]

TILE, SIDE = 32, 64
_TILE_SHAPE, _TILE_PIXELS = (TILE, TILE, 1), TILE * TILE
# Factoring a matrix costs as much as a few steps, so each family has only this many.
_VARIANTS = 10
_MIXING_SHARE = 0.4


class _Drawn(Operator):
    """An operator that is whitened already, with a noise profile that is a tensor."""

    num_entries: tf.Tensor  # that one picture's y has
    # The deviation by which each entry of projected white noise falls short of one.
    shortfall: tf.Tensor | float
    # So that one step stands for the few that rows which are not orthonormal get in use.
    orthonormal = True

    def __init__(self, image_shape: tuple[int, int, int], profile: tf.Tensor) -> None:
        super().__init__("drawn", image_shape, 0)
        self._profile = profile

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        return y

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        return self.adjoint(w)


class Tiles(_Drawn):
    """One matrix on each tile: of each channel or, if it is that wide, of all of them together.

    The other arrays are its `Eigenform`.
    """

    def __init__(self, channels: int, arrays: dict[str, tf.Tensor]) -> None:
        self._arrays, self._width = arrays, tf.shape(arrays["rows"])[1]
        self._count = channels * SIDE**2 // self._width
        super().__init__((SIDE, SIDE, channels), tf.tile(arrays["profile"], [self._count]))
        self.num_entries = tf.size(self._profile, tf.int32)
        squared_lengths = tf.reduce_sum(tf.square(arrays["rows"]), axis=1)
        self.shortfall = tf.tile(tf.sqrt(tf.maximum(1 - squared_lengths, 0)), [self._count])

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        grid = [-1, SIDE // TILE, TILE, SIDE // TILE, TILE, self.image_shape[2]]
        tiles = tf.transpose(tf.reshape(images, grid), [0, 1, 3, 5, 2, 4])
        tiles = tf.reshape(tiles, [-1, self._width])
        return self._by_picture(times_transposed(tiles, self._arrays["rows"]))

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return self._joined(self._by_tile(y) @ self._arrays["rows"])

    def solve(
        self, covariance: Covariance, noise_level: tf.Tensor, residual: tf.Tensor, steps: int
    ) -> Solution:
        spectrum, basis, atoms = (self._arrays[name] for name in ("spectrum", "basis", "atoms"))
        levels = tf.repeat(noise_level, self._count, axis=0)
        scores = self._by_tile(residual) @ basis / (spectrum + levels)
        dual = self._by_picture(times_transposed(scores, basis))
        return Solution(dual, self._joined(scores * tf.sqrt(spectrum) @ atoms))

    def _by_tile(self, entries: tf.Tensor) -> tf.Tensor:
        return tf.reshape(entries, [-1, self.num_entries // self._count])

    def _by_picture(self, entries: tf.Tensor) -> tf.Tensor:
        return tf.reshape(entries, [-1, self.num_entries])

    def _joined(self, tiles: tf.Tensor) -> tf.Tensor:
        grid = [-1, SIDE // TILE, SIDE // TILE, self.image_shape[2], TILE, TILE]
        strips = tf.transpose(tf.reshape(tiles, grid), [0, 1, 4, 2, 5, 3])
        return tf.reshape(strips, [-1, *self.image_shape])


class Frequencies(_Drawn):
    """A mask or a blur on a grey scene. A frequency with a `profile` of zero is not measured."""

    def __init__(self, channels: int, arrays: dict[str, tf.Tensor]) -> None:
        super().__init__((SIDE, SIDE, channels), arrays["profile"])
        self._measured = tf.cast(self._profile > 0, tf.float32)
        self.num_entries = tf.reduce_sum(self._measured)
        self.shortfall = 0.0

    def forward(self, images: tf.Tensor) -> tf.Tensor:
        spectra = fft.hartley(tf.reshape(images, [-1, SIDE, SIDE]), axes=2)
        return self._measured * tf.reshape(spectra, [-1, SIDE * SIDE])

    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        return fft.hartley(tf.reshape(self._measured * y, [-1, SIDE, SIDE]), axes=2)[..., None]

    def solve(
        self, covariance: Covariance, noise_level: tf.Tensor, residual: tf.Tensor, steps: int
    ) -> Solution:
        power = self.forward(covariance.times(self.adjoint(self._measured[None])))
        dual = tf.math.divide_no_nan(residual, power + self.noise_variance(noise_level))
        return Solution(dual, self.adjoint(power * dual))


def random_tiles(rng: np.random.Generator) -> Arrays:
    """Random patterns, which take the longest to learn."""
    return _tile_arrays(_one_of(_RANDOM_FAMILIES, rng), int(rng.integers(3 * _VARIANTS)))


def any_tiles(rng: np.random.Generator) -> Arrays:
    return _tile_arrays(_one_of(_FAMILIES, rng), int(rng.integers(_VARIANTS)))


def _one_of(families: dict[Family, float], rng: np.random.Generator) -> Family:
    weights = np.array(list(families.values()))
    return list(families)[rng.choice(len(families), p=weights / weights.sum())]


def colour_tiles(rng: np.random.Generator) -> Arrays:
    """For two channels. Some patterns measure both at once."""
    if rng.random() < _MIXING_SHARE:
        return _tile_arrays(_across_channels, int(rng.integers(_VARIANTS)))
    return any_tiles(rng)


def frequencies(rng: np.random.Generator) -> Arrays:
    make = rng.choice([_scattered, _spokes, _rows, _blur_gains], p=[0.3, 0.35, 0.1, 0.25])
    gains = np.float64(make(rng)).ravel()
    gains = np.maximum(gains, gains[opposites(SIDE, SIDE)])
    passes = gains > RANK_CUTOFF * gains.max()
    profile = np.divide(np.mean(gains[passes] ** 2), gains**2, 0 * gains, where=passes)
    return {"profile": profile.astype(np.float32)}


@functools.cache
def _tile_arrays(family: Family, variant: int) -> Arrays:
    """A family's variants are spread evenly over its range, from the fewest rows to the most."""
    place = (0.5 + variant * (5**0.5 - 1) / 2) % 1
    operator = family(np.random.default_rng(variant), place)
    form, unit = Stationary(operator.image_shape).closed_form(operator), tf.eye(operator.rank)
    assert form is not None
    arrays = {
        "rows": tf.reshape(fft.to_planes(operator.backproject(unit)), [operator.rank, -1]),
        "profile": operator.noise_profile,
        "spectrum": form.spectrum,
        "basis": form.coefficients(unit),
        "atoms": tf.reshape(fft.to_planes(form.images(unit)), [operator.rank, -1]),
    }
    return {name: np.asarray(values, np.float32) for name, values in arrays.items()}


def _rate(place: float) -> float:
    """From 1% to 65%, with most between 4% and 30%."""
    return float(np.exp(np.interp(place, [0, 0.12, 0.86, 1], np.log([0.01, 0.04, 0.3, 0.65]))))


def _built_in(rng: np.random.Generator, names: list[str], rate: float) -> Operator:
    count = 2 * max(1, round(rate * _TILE_PIXELS / 2))
    return create_operator(rng.choice(names), _TILE_SHAPE, count, int(rng.integers(2**31)))


def _gaussian(rng: np.random.Generator, place: float) -> Operator:
    return _built_in(rng, ["gaussian"], _rate(place))


def _across_channels(rng: np.random.Generator, place: float) -> Operator:
    count = round(1.2 * _rate(place) * _TILE_PIXELS)
    return create_operator("gaussian", (TILE, TILE, 2), count, int(rng.integers(2**31)))


def _coin_flips(rng: np.random.Generator, place: float) -> Operator:
    return _built_in(rng, ["binary01", "binary01", "binary_pairs"], _rate(place))


def _hadamard(rng: np.random.Generator, place: float) -> Operator:
    return _built_in(rng, ["hadamard", "hadamard_cake", "hadamard_cake"], _rate(place))


def _other_hadamard(rng: np.random.Generator, place: float) -> Operator:
    return _built_in(rng, ["hadamard_pairs", "hadamard_pairs", "hadamard_natural"], _rate(place))


def _inpainting(rng: np.random.Generator, place: float) -> Operator:
    return _built_in(rng, ["inpainting"], 0.03 + 0.8 * place**2)


def _complete(rng: np.random.Generator, place: float) -> Operator:
    if place < 0.4:
        return _built_in(rng, ["inpainting"], 1)
    return _built_in(rng, ["gaussian", "binary01"], 1.5 * place + 0.1)


def _superresolution(rng: np.random.Generator, place: float) -> Operator:
    factor = (2, 2, 2, 3, 4, 4, 8)[int(7 * place)]
    return create_operator("superresolution", _TILE_SHAPE, scale_factor=factor)


def _radon(rng: np.random.Generator, place: float) -> Operator:
    count = 2 + int(16 * place**2)
    angles = (
        (np.arange(count) + rng.choice([0, rng.random()])) * rng.choice([180, 180, 120]) / count
    )
    return create_operator("radon", _TILE_SHAPE, angles=angles)


def _sparse(rng: np.random.Generator, place: float) -> Operator:
    from scipy import sparse

    shape = round(_rate(place) * _TILE_PIXELS), _TILE_PIXELS
    entries = rng.random(shape) * (rng.random(shape) < log_uniform(rng, 0.005, 0.1))
    return SparseOperator.of(sparse.csr_array(entries), _TILE_SHAPE)


def _small_blocks(rng: np.random.Generator, place: float) -> Operator:
    side = int(rng.choice([8, 16]))
    block = create_operator("gaussian", (side, side, 1), 1 + int(_rate(place) * side**2))
    pixels = tf.reshape(tf.eye(_TILE_PIXELS), [-1, *_TILE_SHAPE])
    columns = BlockOperator(block, TILE // side, TILE // side).forward(pixels)
    return MatrixOperator(columns.numpy().reshape(_TILE_PIXELS, -1).T, _TILE_SHAPE)


def _smooth_patterns(rng: np.random.Generator, place: float) -> Operator:
    """Random patterns with more or less of the spectrum of photographs, as learned ones have."""
    noise = rng.standard_normal((round(_rate(place) * _TILE_PIXELS), *_TILE_SHAPE), np.float32)
    steepness = rng.uniform(0.3, 1.2)
    rows = Stationary(_TILE_SHAPE, TILE).filtered(noise, lambda power: power**steepness)
    basis, _ = np.linalg.qr(np.float64(rows).reshape(len(noise), -1).T)
    return MatrixOperator(basis.T, _TILE_SHAPE)


def _speckle(rng: np.random.Generator, place: float) -> Operator:
    """Laser light through a diffuser. Its grains are wide, so it barely sees fine detail."""
    radii = _radii(np.fft.fftfreq(SIDE)[:, None], np.fft.fftfreq(SIDE))
    pupil = np.exp(-((4.5 * log_uniform(rng, 0.6, 4) * radii) ** 2))
    phases = rng.random((round(_rate(0.2 + 0.8 * place) * _TILE_PIXELS), SIDE, SIDE))
    light = abs(np.fft.ifft2(pupil * np.exp(2j * np.pi * phases))[:, :TILE, :TILE]) ** 2
    return MatrixOperator(light.reshape(len(light), -1), _TILE_SHAPE)


def _ill_conditioned(rng: np.random.Generator, place: float) -> Operator:
    rows = _gaussian(rng, 0.3 + 0.7 * place).patterns(0, _TILE_PIXELS).reshape(-1, _TILE_PIXELS)
    gains = np.geomspace(1, log_uniform(rng, 1e-5, 0.1), len(rows))
    return MatrixOperator(gains[:, None] * rows, _TILE_SHAPE)


def _radon_matrix(rng: np.random.Generator, place: float) -> Operator:
    """As a user's own system matrix, whose SVD has very weak directions."""
    radon = _radon(rng, place)
    rows = radon.patterns(0, radon.num_measurements)
    return MatrixOperator(rows.reshape(-1, _TILE_PIXELS), _TILE_SHAPE)


_RANDOM_FAMILIES: dict[Family, float] = {
    _gaussian: 7,
    _coin_flips: 1.4,
    _speckle: 1,
    _ill_conditioned: 0.6,
}
_FAMILIES: dict[Family, float] = {
    _speckle: 1.5,
    _ill_conditioned: 1,
    _radon_matrix: 1,
    _gaussian: 4,
    _coin_flips: 1.5,
    _hadamard: 4,
    _other_hadamard: 2,
    _inpainting: 2,
    _complete: 1,
    _superresolution: 1.5,
    _radon: 2,
    _sparse: 0.7,
    _small_blocks: 0.5,
    _smooth_patterns: 1.5,
}


def _radii(along: np.ndarray, across: np.ndarray | float = 0.0) -> np.ndarray:
    return np.hypot(along, across) + 0.1 / SIDE


def _scattered(rng: np.random.Generator) -> np.ndarray:
    radii = _radii(np.fft.fftfreq(SIDE)[:, None], np.fft.fftfreq(SIDE))
    waits = rng.exponential(size=radii.shape) * radii ** rng.uniform(1, 5)
    waits = waits.ravel()[np.minimum(np.arange(SIDE * SIDE), opposites(SIDE, SIDE))]
    return waits <= np.quantile(waits, _rate(rng.random()))


def _spokes(rng: np.random.Generator) -> np.ndarray:
    count = max(3, round(_rate(rng.uniform(0.2, 1)) * SIDE))
    angles = np.pi * (np.arange(count)[:, None] + rng.random()) / count
    along, mask = np.arange(-SIDE // 2, SIDE // 2), np.zeros((SIDE, SIDE), bool)
    mask[np.int32(np.round(along * np.cos(angles))), np.int32(np.round(along * np.sin(angles)))] = 1
    return mask


def _rows(rng: np.random.Generator) -> np.ndarray:
    waits = rng.exponential(size=SIDE) * _radii(np.fft.fftfreq(SIDE)) ** rng.uniform(1, 3)
    mask = np.tile(waits <= np.quantile(waits, log_uniform(rng, 0.06, 0.4)), (SIDE, 1))
    return mask.T if rng.random() < 0.5 else mask


def _blur_gains(rng: np.random.Generator) -> np.ndarray:
    """Of a Gaussian spot, a disc or a streak, cut off at a random reach as stored PSFs are."""
    down, across = np.meshgrid(*[np.fft.fftfreq(SIDE, 1 / SIDE)] * 2)
    turned = (down + 1j * across) * np.exp(2j * np.pi * rng.random())
    width, kind = log_uniform(rng, 0.6, 3), rng.random()
    if kind < 0.55:
        psf = np.exp(-0.5 * (turned.real**2 + (turned.imag * rng.uniform(1, 1.5)) ** 2) / width**2)
        psf *= np.maximum(abs(down), abs(across)) <= np.ceil(width * rng.uniform(2, 4))
    elif kind < 0.8:
        psf = np.clip(1.5 * width + 0.5 - abs(turned), 0, 1)
    else:
        psf = np.clip(1 - abs(turned.imag), 0, 1) * (abs(turned.real) < 3 * width)
    return np.abs(np.fft.fft2(psf))
