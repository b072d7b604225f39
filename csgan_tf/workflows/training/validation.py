"""Scoring weights during training, on images or, without any, on withheld entries of y."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf.models.prior import LOWEST_SNR_DB, Prior
from csgan_tf.sensing.blocks import to_blocks
from csgan_tf.sensing.noise import noise_std_at_snr, simulate
from csgan_tf.serving.graph import Endpoints
from csgan_tf.serving.recoverer import Arrays, Recoverer
from csgan_tf.workflows.training.data import TrainingData, sample_images

_VALIDATION_PIXELS = 2**19
_LEAST_ROWS, _MOST_ROWS, _SEARCH_ROWS = 16, 512, 64
# Blocks are scored in patches large enough that some touch no edge.
_SCORED_SIDE = 4
_WITHHELD_SHARE = 1 / 16
_THRESHOLD_MARGIN = 1.1


class Score(NamedTuple):
    error: float  # what chooses the best weights
    scalars: dict[str, float]
    result: Arrays


class Validation:
    """Fixed measurements, and a float32 model to try weights in."""

    def __init__(self, data: TrainingData, model: Prior) -> None:
        self.model, self.images = model, None
        operator, config = data.operator, data.config
        pixels = int(np.prod(operator.image_shape))
        count = min(_MOST_ROWS, max(_LEAST_ROWS, _VALIDATION_PIXELS // pixels))
        count = _SEARCH_ROWS if model.searches else count
        self.recoverer = Recoverer(Endpoints(model, repeatable=False))
        if data.validation_images is not None:
            self._side = _SCORED_SIDE if config.blocks and not model.searches else 1
            count = max(1, count // self._side**2)
            self.images = sample_images(data.validation_images, config, count, self._side)
            blocks = to_blocks(tf.constant(self.images), operator.image_shape).numpy()
            self._y = simulate(operator, blocks, model.noise_std, config.seed + 1)
            return
        rows = data.validation_measurements
        assert rows is not None
        self._y = rows.read(np.arange(min(count // 2, len(rows))))
        order = np.random.default_rng(config.seed).permutation(operator.num_measurements)
        withheld = max(1, round(_WITHHELD_SHARE * len(order)))
        self._withheld, self._kept = np.sort(order[:withheld]), np.sort(order[withheld:])
        partial = operator.select_rows(self._kept)
        self._partial = Recoverer(Endpoints(model, operator=partial, repeatable=False))

    def score(self) -> Score:
        if self.images is None:
            return self._score_withheld()
        if self._side == 1:
            result = self.recoverer.rows(self._y)
        else:
            grids = self._y.reshape(len(self.images), self._side, self._side, -1)
            result = self.recoverer.pictures(grids)
        errors = np.square(result["images"] - self.images).mean(axis=(1, 2, 3))
        scalars = {
            "mse": float(errors.mean()),
            "psnr": float(psnr(errors).mean()),
            "generator_mse": float(np.square(result["generated"] - self.images).mean()),
        }
        return Score(scalars["mse"], scalars, result)

    def misfit_threshold(self) -> float:
        """A little above the largest misfit of valid rows at the lowest supported SNR."""
        generator = np.random.default_rng(self.model.config.seed)
        level = noise_std_at_snr(self._y, LOWEST_SNR_DB).numpy()[:, None]
        noisy = self._y + level * generator.standard_normal(self._y.shape, np.float32)
        misfits = self.recoverer.rows(noisy)["misfit"]
        # With few rows, the largest seen says little about the largest to come.
        return _THRESHOLD_MARGIN * float(max(misfits.max(), misfits.mean() + 3 * misfits.std()))

    def _score_withheld(self) -> Score:
        """Refinement fits the entries it is given, so only unseen ones can test it."""
        operator = self.model.operator
        result = self._partial.rows(self._y[:, self._kept])
        missed = operator.forward(tf.constant(result["images"])).numpy() - self._y
        # For a random matrix, this scale makes the figure an estimate of per-pixel MSE.
        scale = operator.entry_rms * np.sqrt(np.prod(operator.image_shape))
        error = float(np.square(missed[:, self._withheld] / scale).mean())
        return Score(error, {"withheld_mse": error}, result)


def psnr(mse: np.ndarray) -> np.ndarray:
    """In dB for a peak of 1. A perfect image counts as 100 dB."""
    return -10 * np.log10(np.maximum(mse, 1e-10))
