"""The baselines that need no training: a penalty and an update rule each."""

import abc
import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import tensorflow as tf

from csgan_tf.recovery.baselines import penalties, schemes
from csgan_tf.recovery.baselines.baseline import Baseline, Estimator, Settings
from csgan_tf.sensing.operator import Operator

# In pixel units. It keeps λ above zero for measurements without noise.
_NOISE_FLOOR = 1e-3
_WEIGHTS: dict[str, tuple[float, ...]] = {"weight": (0.02, 0.07, 0.2, 0.4, 0.8, 1.6, 5.0)}
# What the `basis` setting of FISTA and TwIST counts.
_BASES = (lambda shape: penalties.Sparsity(), penalties.dct, penalties.wavelet)


class ProximalBaseline(Baseline):
    """Minimises ½ Σᵢ qᵢ (Vᵀx - w)ᵢ² + weight · τ · R(x), where w is the whitened y.

    τ is the noise deviation of a typical entry of w, and qᵢ = min(1, τ² / the variance of entry i).
    Capping q keeps a few very exact entries, like the mean under 0/1 patterns, from setting the
    step size for all.
    """

    defaults: ClassVar[Settings] = {"weight": 0.4}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS
    batched_settings = ("weight",)
    iterations = 300

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator)
        self._solvers: dict[tuple[float, ...], Callable[..., tf.Tensor]] = {}

    @abc.abstractmethod
    def _scheme(self, settings: Settings) -> schemes.Scheme: ...

    def noise_weights(self, noise_std: float) -> tuple[np.ndarray, float]:
        """q [rank] and τ."""
        energies = self.operator.singular_values**2
        typical = noise_std**2 / energies.mean() + _NOISE_FLOOR**2
        variances = noise_std**2 / energies + _NOISE_FLOOR**2
        return np.minimum(1.0, typical / variances), math.sqrt(typical)

    def _estimator(self, noise_std: float, candidates: list[Settings]) -> Estimator:
        key = *self._unbatched(candidates[0]), self.iterations
        if key not in self._solvers:
            self._solvers[key] = self._solver(self._scheme(candidates[0]))
        solve = self._solvers[key]
        trust, deviation = self.noise_weights(noise_std)
        strengths = np.array([deviation * settings["weight"] for settings in candidates], "float32")
        return lambda w: solve(w, tf.constant(trust, tf.float32), tf.constant(strengths))

    def _solver(self, scheme: schemes.Scheme) -> Callable[..., tf.Tensor]:
        """One graph for any batch size, noise level and list of strengths."""
        rank = self.operator.rank

        def solve(whitened: tf.Tensor, trust: tf.Tensor, strengths: tf.Tensor) -> tf.Tensor:
            copies, rows = tf.size(strengths), tf.shape(whitened)[0]
            strength = tf.reshape(tf.repeat(strengths, rows), [-1, 1, 1, 1])
            problem = schemes.Problem(
                self.operator, tf.tile(whitened, [copies, 1]), trust, strength
            )
            images = schemes.minimize(problem, scheme, self.iterations)
            return tf.reshape(images, [copies, rows, *self.operator.image_shape])

        signature = [tf.TensorSpec([None, rank]), tf.TensorSpec([rank]), tf.TensorSpec([None])]
        # Traced here, or TensorFlow takes the graphs of several baselines for retracing and warns.
        return tf.function(solve, signature, autograph=False).get_concrete_function()


class Lasso(ProximalBaseline):
    """ℓ1 on the pixels."""

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        return schemes.SplitBregman(penalties.Sparsity())


class LassoDct(ProximalBaseline):
    """ℓ1 on the DCT."""

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        return schemes.SplitBregman(penalties.dct(self.operator.image_shape))


class LassoWavelet(ProximalBaseline):
    """ℓ1 on Daubechies-2 wavelets."""

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        return schemes.SplitBregman(penalties.wavelet(self.operator.image_shape))


class Fista(ProximalBaseline):
    """ℓ1 by FISTA. The CSGAN paper names no basis, so tuning picks pixels, DCT or wavelets."""

    defaults: ClassVar[Settings] = {"weight": 0.4, "basis": 2.0}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS | {"basis": (0.0, 1.0, 2.0)}

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        return schemes.Fista(_BASES[int(settings["basis"])](self.operator.image_shape))


class Twist(ProximalBaseline):
    """ℓ1 by TwIST, with the same choice of basis as `Fista`."""

    defaults = Fista.defaults
    grid = Fista.grid

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        return schemes.Twist(_BASES[int(settings["basis"])](self.operator.image_shape))


class BregmanBesov(ProximalBaseline):
    """A Besov norm on Haar wavelets."""

    defaults: ClassVar[Settings] = {"weight": 0.4, "smoothness": 1.5}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS | {"smoothness": (1.0, 1.5, 2.0)}

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        penalty = penalties.wavelet(self.operator.image_shape, "haar", settings["smoothness"])
        return schemes.SplitBregman(penalty)


class BregmanTv(ProximalBaseline):
    """Total variation."""

    defaults: ClassVar[Settings] = {"weight": 0.2, "isotropic": 1.0}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS | {"isotropic": (1.0, 0.0)}
    bounded = False

    def _scheme(self, settings: Settings) -> schemes.Scheme:
        penalty = penalties.TotalVariation(self.operator.image_shape, bool(settings["isotropic"]))
        return schemes.SplitBregman(penalty, self.bounded)


class BoundedTv(BregmanTv):
    """Total variation with the pixels held in [0, 1] throughout, not only clipped at the end."""

    bounded = True
