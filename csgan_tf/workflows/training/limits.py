"""What `valid` accepts, from how a finished model does on correct rows that it has not seen."""

import numpy as np

from csgan_tf.instrument.verdict import expected_error, highlight
from csgan_tf.models.noise_range import loudest_noise
from csgan_tf.models.trainer import Trainer
from csgan_tf.recovery.reconstructor import Reconstructor, Result
from csgan_tf.runs.rivals import recovered
from csgan_tf.runs.trained import verdict_of
from csgan_tf.serving.graph import Graph

_MARGIN = 1.1
# Of correct rows, the share that each limit may turn away.
_FALSE_ALARMS = 1e-3


def find_limits(
    model: Trainer, graph: Graph, y: np.ndarray, rival: Reconstructor | None = None
) -> dict[str, float]:
    """The fields of `Limits` that apply. They hold down to the lowest supported SNR, and for the
    pictures of a `rival` that takes the model's place too.
    """
    generator, operator = np.random.default_rng(model.config.seed), model.operator
    level = loudest_noise(model, y).numpy()[:, None]
    noisy = y + level * generator.standard_normal(y.shape, np.float32)
    own, verdict = graph(noisy), verdict_of(model, operator)
    if "generated" not in own:  # A prior for all photographs finds no scene unfamiliar.
        return {}
    misfits = [
        verdict.misfit(operator, noisy, Result(images, generated=own["generated"])).numpy()
        for images in (own["images"], *([recovered(rival, operator, noisy)] if rival else []))
    ]
    limits = {"misfit_threshold": _MARGIN * max(map(_upper, misfits))}
    if "std" in own and rival is None:
        peaks = [highlight(each["images"]).numpy() for each in (own, graph(y))]
        unexplained = verdict.unexplained(operator, noisy, misfits[0]).numpy()
        limits["unexplained_threshold"] = _MARGIN * _upper(unexplained)
        limits["error_threshold"] = _MARGIN * _upper(expected_error(own["std"]).numpy())
        limits["peak_threshold"] = max(0.0, -max(_upper(-each) for each in peaks) / _MARGIN)
    return limits


def _upper(values: np.ndarray) -> float:
    """A bound on the next value. With few values, the largest seen says little about that."""
    from scipy import stats

    count = len(values)
    if count < 2:
        return 2 * abs(float(values[0]))
    reach = stats.t.isf(_FALSE_ALARMS, count - 1) * (1 + 1 / count) ** 0.5
    return float(max(values.max(), values.mean() + reach * values.std(ddof=1)))
