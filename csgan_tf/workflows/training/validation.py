"""Scoring weights during training, on images or, without any, on withheld entries of y."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from csgan_tf.archives import Arrays
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.metrics import psnr
from csgan_tf.models.trainer import Trainer
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.runs.rivals import recovered
from csgan_tf.sensing.noise import simulate_pictures
from csgan_tf.sensing.pairs import has_pairs
from csgan_tf.sensing.selection import select_rows
from csgan_tf.serving.graph import Graph
from csgan_tf.workflows.sampling import sample_images
from csgan_tf.workflows.training.data import TrainingData

_VALIDATION_PIXELS = 2**19
_LEAST_ROWS, _MOST_ROWS, _SEARCH_ROWS = 16, 512, 64
# Blocks are scored in patches large enough that some touch no edge.
_SCORED_SIDE = 4
_WITHHELD_SHARE = 1 / 16


class Score(NamedTuple):
    error: float  # what chooses the best weights
    scalars: dict[str, float]
    result: Arrays


class Validation:
    """Fixed measurements, and a float32 model to try weights in."""

    def __init__(self, data: TrainingData, model: Trainer) -> None:
        self.model, self.images = model, None
        operator, config = data.operator, data.config
        pixels = int(np.prod(operator.image_shape))
        count = min(_MOST_ROWS, max(_LEAST_ROWS, _VALIDATION_PIXELS // pixels))
        count = min(count, rows_per_chunk(operator.image_shape))
        reconstructor = model.reconstructor()
        count = _SEARCH_ROWS if reconstructor.searches else count
        self.graph = Graph(reconstructor, operator, repeatable=False)
        if data.validation_images is not None:
            side = _SCORED_SIDE if config.blocks and model.patch_blocks > 1 else 1
            count = max(1, count // side**2)
            self.images = sample_images(data.validation_images, config, count, side)
            grids = simulate_pictures(operator, self.images, model.noise_std, config.seed + 1)
            self.y = grids.reshape(-1, operator.num_measurements)
            self.scored = grids if side > 1 else self.y
            return
        rows = data.validation_measurements
        assert rows is not None
        self.y = rows.spread(max(1, count // 2))
        # A complement would give its pattern's reading away, so a pair is withheld whole.
        together = 2 if operator.num_measurements > 2 and has_pairs(operator) else 1
        groups = np.arange(operator.num_measurements).reshape(-1, together)
        groups = np.random.default_rng(config.seed).permutation(groups)
        withheld = max(1, round(_WITHHELD_SHARE * len(groups)))
        self._withheld, self._kept = (np.sort(each, None) for each in np.split(groups, [withheld]))
        self._partial = Graph(reconstructor, select_rows(operator, self._kept), repeatable=False)

    def score(self) -> Score:
        return self._score(self._partial if self.images is None else self.graph)

    def error_of(self, rival: Reconstructor) -> float:
        operator = (self._partial if self.images is None else self.graph).operator
        return self._score(lambda y: {"images": recovered(rival, operator, y)}).error

    def _score(self, recover: Callable[[np.ndarray], Arrays]) -> Score:
        if self.images is None:
            return self._score_withheld(recover(self.y[:, self._kept]))
        result = recover(self.scored)
        errors = np.square(result["images"] - self.images).mean(axis=(1, 2, 3))
        scalars = {"mse": float(errors.mean()), "psnr": float(psnr(errors).mean())}
        if "generated" in result:
            scalars["generator_mse"] = float(np.square(result["generated"] - self.images).mean())
        if "std" in result:
            scalars["expected_mse"] = float(np.square(result["std"]).mean())
        return Score(scalars["mse"], scalars, result)

    def _score_withheld(self, result: Arrays) -> Score:
        """Refinement fits the entries it is given, so only unseen ones can test it."""
        operator = self.model.operator
        missed = operator.forward(tf.constant(result["images"])).numpy() - self.y
        # For a random matrix, this scale makes the figure an estimate of per-pixel MSE.
        scale = operator.entry_rms * np.sqrt(np.prod(operator.image_shape))
        error = float(np.square(missed[:, self._withheld] / scale).mean())
        return Score(error, {"withheld_mse": error}, result)
