"""What every solver sees of a measurement operator."""

import abc
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf import complex_rows
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.errors import InputError
from csgan_tf.sensing import balancing
from csgan_tf.sensing.solving import Covariance, Solution, conjugate_gradients

_SHIFT_PROBES = 64
# A frequency that gets under this share of the mean measured energy counts as unseen.
_MIN_COVERAGE = 0.01


class Departure(NamedTuple):
    """A way in which real data often departs from an operator, and that one row of y reveals.

    Attributes:
        shows_in: y [1, m] to a boolean scalar.
        explain: y [1, m] to the operator that did measure it, and the entries that this gives.
    """

    shows_in: Callable[[tf.Tensor], tf.Tensor]
    explain: Callable[[tf.Tensor], tuple[Operator, tf.Tensor]]


class Operator(abc.ABC):
    """A real linear map A from images, flattened row by row, to m numbers.

    A subclass needs only `forward` and `adjoint`. All maps are float32 TensorFlow ops over a batch
    of any size, and never mix its rows.

    Solvers work on B = G⁻¹ Uᵀ A, where U has orthonormal columns and the diagonal G brings the
    norm of B to 1 at most. An operator that knows its SVD, A = U S Vᵀ, has G = S and B = Vᵀ, and is
    `orthonormal`. Any other gets a B that is only balanced, and solvers take more steps on it.

    Attributes:
        name: the registry name, or "matrix" or "function" for a user's own.
        image_shape: (H, W, C).
        num_measurements: m, counted in real numbers.
        is_complex: whether y is laid out as `complex_rows` says.
        orthonormal: whether B Bᵀ = I.
        accuracy: the share of y that is not worth fitting, since A itself is no more exact.
        compiles: whether XLA has all the operations that the maps use.
        grid_sizes: the heights and widths of the pictures as which users may hold one y.
        grid_channels: their channels, if those are not the image's.
    """

    # Subclasses by name, so that a saved operator can be rebuilt without running stored code.
    classes: ClassVar[dict[str, type[Operator]]] = {}

    is_complex: bool = False
    orthonormal: bool = False
    accuracy: float = 1e-4
    compiles: bool = True
    grid_sizes: tuple[tuple[int, int], ...] = ()
    grid_channels: int | None = None
    departure: Departure | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith(f"{__package__}."):
            Operator.classes[cls.__name__] = cls

    def __init__(self, name: str, image_shape: Sequence[int], num_measurements: int) -> None:
        height, width, channels = image_shape
        self.name = name
        self.image_shape = (height, width, channels)
        self.num_measurements = num_measurements
        self._solvers: dict[Covariance, Any] = {}

    @abc.abstractmethod
    def forward(self, images: tf.Tensor) -> tf.Tensor:
        """A x: [B, H, W, C] to [B, m]."""

    @abc.abstractmethod
    def adjoint(self, y: tf.Tensor) -> tf.Tensor:
        """Aᵀ y: [B, m] to [B, H, W, C]."""

    def whiten(self, y: tf.Tensor) -> tf.Tensor:
        """G⁻¹ Uᵀ y: [B, m] to [B, rank]. Noise of variance σ² in y has σ²/gᵢ² in entry i."""
        return self._balance.whiten(y)

    def project(self, images: tf.Tensor) -> tf.Tensor:
        """B x, which equals whiten(forward(x)): [B, H, W, C] to [B, rank]."""
        return self.whiten(self.forward(images))

    def backproject(self, w: tf.Tensor) -> tf.Tensor:
        """Bᵀ w. If `orthonormal`, that is the smallest image that projects to w."""
        return self.adjoint(self._balance.transposed(w))

    def reachable(self, y: tf.Tensor) -> tf.Tensor:
        """If `orthonormal`, the part of y that an image can give. The rest is noise or a fault."""
        return self.forward(self.backproject(self.whiten(y)))

    def solve(
        self, covariance: Covariance, noise_level: tf.Tensor, residual: tf.Tensor, steps: int
    ) -> Solution:
        """u = (B C Bᵀ + N)⁻¹ r and C Bᵀ u, for whitened residuals and noise levels [B, 1].

        Without a closed form it takes conjugate-gradient steps, at most `steps` of them.
        """
        if (closed := covariance.closed_form(self)) is not None:
            return closed.solve(noise_level, residual)
        dual, direction = conjugate_gradients(self, covariance, noise_level, residual, steps)
        return Solution(dual, covariance.times(direction))

    def cached(self, key: Any, compute: Callable[[], Any]) -> Any:
        """What `compute` gave for this operator before. It runs outside any graph being traced."""
        if key not in self._solvers:
            with tf.init_scope():
                self._solvers[key] = compute()
        return self._solvers[key]

    @functools.cached_property
    def gains(self) -> np.ndarray:
        """The diagonal of G, float64 [rank]."""
        return self._balance.gains

    @property
    def rank(self) -> int:
        """The number of whitened entries. If `orthonormal`, that is the rank of A."""
        return len(self.gains)

    @property
    def num_samples(self) -> int:
        """m as a user counts it: a complex measurement is one, though it is two entries of y."""
        return self.num_measurements // (2 if self.is_complex else 1)

    @functools.cached_property
    def noise_unit(self) -> float:
        """The rms gain. A noise level is (noise_std / noise_unit)², and so free of A's scale."""
        return float(np.sqrt(np.mean(np.square(self.gains))))

    def level_of[Noise: (float, tf.Tensor)](self, noise_std: Noise) -> Noise:
        """The noise level of a deviation in the units of y."""
        return (noise_std / self.noise_unit) ** 2

    @functools.cached_property
    def noise_profile(self) -> np.ndarray:
        """The noise variance of each whitened entry at a noise level of one, [rank]."""
        return np.square(self.noise_unit / self.gains).astype(np.float32)

    def noise_variance(self, level: tf.Tensor) -> tf.Tensor:
        """The variance of each whitened entry, [B, rank], at levels [B, 1]."""
        return level * self._profile

    @functools.cached_property
    def entry_rms(self) -> float:
        """The root mean square of A's m·n entries. Without an SVD, it is estimated."""
        pixels = math.prod(self.image_shape)
        if self.orthonormal:
            return float(np.linalg.norm(self.gains)) / math.sqrt(self.num_measurements * pixels)
        return math.sqrt(np.mean(np.square(self.response(), dtype=np.float64)) / pixels)

    @functools.cached_property
    def glow(self) -> np.ndarray:
        """y of an image that is all white, float64 [m]."""
        with tf.init_scope():
            return np.asarray(self.block.forward(tf.ones([1, *self.block.image_shape])), float)[0]

    def response(self) -> np.ndarray:
        """y of a few fixed images of white noise, which tells one operator from another."""

        def measure() -> np.ndarray:
            count = min(8, rows_per_chunk(self.image_shape))
            return np.asarray(self.forward(balancing.probes(count, *self.image_shape)))

        return self.cached("response", measure)

    def responds_with(self, response: np.ndarray) -> bool:
        """Whether that is this operator's `response`, but for rounding."""
        own = self.response()
        return own.shape == response.shape and abs(own - response).max() <= 2e-5 * abs(own).max()

    def equals(self, other: Operator) -> bool:
        alike = (self.image_shape, self.is_complex) == (other.image_shape, other.is_complex)
        return self is other or (alike and self.responds_with(other.response()))

    @functools.cached_property
    def shifts_reveal_null_space(self) -> bool:
        """Whether shifted copies of A's rows together span every image.

        The mean of BᵀB over all circular shifts is a convolution, so they do when its spectrum,
        one C x C matrix a frequency, is nowhere singular. That spectrum is the power spectrum of
        Bᵀw for white w, which a few probes estimate at any size.
        """
        if self.orthonormal and self.rank == math.prod(self.image_shape):
            return True
        with tf.init_scope():
            images = self.backproject(balancing.probes(_SHIFT_PROBES, self.rank)).numpy()
        spectra = np.fft.rfft2(images, axes=(1, 2))
        coverage = np.linalg.eigvalsh(np.einsum("buvc,buvd->uvcd", spectra, spectra.conj()))
        return bool(coverage.min() > _MIN_COVERAGE * coverage.mean())

    def check_compiles(self) -> None:
        if not self.compiles:
            raise InputError(
                "XLA has no sparse products, which this operator uses. Leave out --xla."
            )

    def noise_shown(self, y: tf.Tensor) -> tf.Tensor | None:
        """The noise of each row, [B], where part of y can hold nothing else."""
        return None

    def frequencies(self) -> np.ndarray | None:
        """Where each whitened entry is one Fourier coefficient: its flat index into [H, W, C]."""
        return None

    def patterns(self, start: int, stop: int) -> np.ndarray:
        """Rows start to stop of A (cut short at m) in display order, as [k, H, W, C]."""
        return self.rows(np.arange(self.num_measurements)[start:stop])

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(self.adjoint(tf.one_hot(indices, self.num_measurements)))

    def keeping(self, indices: np.ndarray) -> Operator | None:
        """The real operator of only these rows, if it has this one's form. See `select_rows`."""
        return None

    def from_grids(self, grids: np.ndarray) -> np.ndarray:
        """Measurements held as pictures [N, h, w, channels] of a `grid_sizes`, as [N, samples]."""
        return grids.reshape(len(grids), -1)

    def as_saved(self, y: np.ndarray) -> np.ndarray:
        """Rows [..., m] in the form in which users hold them."""
        return complex_rows.as_complex(y) if self.is_complex else y

    def definition(self) -> dict[str, np.ndarray] | None:
        """The constructor's arguments other than `name` and `image_shape`. None if A is code."""
        return None

    # Every operator is a grid of blocks, and most are a grid of one: see `BlockOperator`.

    @property
    def block(self) -> Operator:
        """The operator that gives one row of y."""
        return self

    def split(self, pictures: tf.Tensor) -> tf.Tensor:
        """Whole pictures as one image for each row of y."""
        return pictures

    def join(self, blocks: tf.Tensor) -> tf.Tensor:
        """The inverse of `split`."""
        return blocks

    def by_picture(self, values: tf.Tensor) -> tf.Tensor:
        """One value for each row of y, with the picture on the first axis."""
        return values

    @functools.cached_property
    def _profile(self) -> tf.Tensor:
        with tf.init_scope():  # Every graph then shares one copy.
            return tf.constant(self.noise_profile)

    @functools.cached_property
    def _balance(self) -> balancing.Balance:
        with tf.init_scope():
            return self._balanced()

    def _balanced(self) -> balancing.Balance:
        return balancing.without_even_glow(self.forward, self.adjoint, self.image_shape)
