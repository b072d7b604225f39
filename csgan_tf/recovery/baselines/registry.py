"""The baselines by name."""

from csgan_tf.recovery.baselines import gaussian, proximal
from csgan_tf.recovery.baselines.baseline import Baseline

BASELINES: dict[str, type[Baseline]] = {
    "lasso": proximal.Lasso,
    "lasso_dct": proximal.LassoDct,
    "lasso_wavelet": proximal.LassoWavelet,
    "fista": proximal.Fista,
    "twist": proximal.Twist,
    "bregman_tv": proximal.BregmanTv,
    "bregman_besov": proximal.BregmanBesov,
    "tv": proximal.BoundedTv,
    "inverse": gaussian.Inverse,
    "stationary": gaussian.StationaryPrior,
    "linear": gaussian.Linear,
    "mixture": gaussian.Mixture,
}
