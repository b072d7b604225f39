"""The baselines that need no training: a penalty and an update rule each."""

from typing import ClassVar

import tensorflow as tf

from csgan_tf.recovery.baselines import penalties, schemes
from csgan_tf.recovery.baselines.baseline import Baseline, GraphSettings, Settings
from csgan_tf.recovery.observation import Observation

# In pixel units. It keeps λ above zero for measurements without noise.
_NOISE_FLOOR = 1e-3
_WEIGHTS: dict[str, tuple[float, ...]] = {"weight": (0.02, 0.07, 0.2, 0.4, 0.8, 1.6, 5.0)}
# What the `basis` setting of FISTA and TwIST counts.
_BASES = (lambda shape: penalties.Sparsity(), penalties.dct, penalties.wavelet)


class ProximalBaseline(Baseline):
    """Minimises ½ Σᵢ qᵢ (B x - w)ᵢ² + weight · τ · R(x), where w is the whitened y.

    τ is the noise deviation of a typical entry of w, and qᵢ = min(1, τ² / the variance of entry i).
    Capping q keeps a few very exact entries, like the mean under 0/1 patterns, from setting the
    step size for all.
    """

    defaults: ClassVar[Settings] = {"weight": 0.4}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS
    iterations = 300

    def solve(self, observation: Observation, settings: GraphSettings) -> tf.Tensor:
        trust, deviation = noise_weights(observation)
        problem = schemes.Problem(observation, trust, settings["weight"] * deviation)
        return schemes.minimize(problem, self._scheme(settings, problem), self.iterations)

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        raise NotImplementedError


def noise_weights(observation: Observation) -> tuple[tf.Tensor, tf.Tensor]:
    """q [B, rank] and τ [B, 1]."""
    typical = observation.noise_level + _NOISE_FLOOR**2
    variances = observation.noise_variance + _NOISE_FLOOR**2
    return tf.minimum(1.0, typical / variances), tf.sqrt(typical)


class Lasso(ProximalBaseline):
    """ℓ1 on the pixels."""

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        return schemes.SplitBregman(penalties.Sparsity())


class LassoDct(ProximalBaseline):
    """ℓ1 on the DCT."""

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        return schemes.SplitBregman(penalties.dct(self.operator.image_shape))


class LassoWavelet(ProximalBaseline):
    """ℓ1 on Daubechies-2 wavelets."""

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        return schemes.SplitBregman(penalties.wavelet(self.operator.image_shape))


class Fista(ProximalBaseline):
    """ℓ1 by FISTA. The CSGAN paper names no basis, so tuning picks pixels, DCT or wavelets."""

    defaults: ClassVar[Settings] = {"weight": 0.4, "basis": 2.0}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS | {"basis": (0.0, 1.0, 2.0)}
    choices = ("basis",)

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        return schemes.Fista(_BASES[int(settings["basis"])](self.operator.image_shape))


class Twist(ProximalBaseline):
    """ℓ1 by TwIST, with the same choice of basis as `Fista`."""

    defaults = Fista.defaults
    grid = Fista.grid
    choices = Fista.choices

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        return schemes.Twist(_BASES[int(settings["basis"])](self.operator.image_shape))


class BregmanBesov(ProximalBaseline):
    """A Besov norm on Haar wavelets."""

    defaults: ClassVar[Settings] = {"weight": 0.4, "smoothness": 1.5}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS | {"smoothness": (1.0, 1.5, 2.0)}
    choices = ("smoothness",)

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        penalty = penalties.wavelet(self.operator.image_shape, "haar", settings["smoothness"])
        return schemes.SplitBregman(penalty)


class BregmanTv(ProximalBaseline):
    """Total variation."""

    defaults: ClassVar[Settings] = {"weight": 0.2, "isotropic": 1.0}
    grid: ClassVar[dict[str, tuple[float, ...]]] = _WEIGHTS | {"isotropic": (1.0, 0.0)}
    choices = ("isotropic",)
    crosses_blocks = True
    bounded = False

    def _scheme(self, settings: GraphSettings, problem: schemes.Problem) -> schemes.Scheme:
        penalty = penalties.TotalVariation(problem.first_guess(), bool(settings["isotropic"]))
        return schemes.SplitBregman(penalty, self.bounded)


class BoundedTv(BregmanTv):
    """Total variation with the pixels held in [0, 1] throughout, not only clipped at the end."""

    bounded = True
