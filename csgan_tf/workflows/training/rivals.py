"""What can be had without a network's training, on a run's own validation images."""

import logging
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from csgan_tf.config import Config
from csgan_tf.data.images.sources import ImageSet, open_split
from csgan_tf.models.shipped import shipped_network
from csgan_tf.recovery.baselines.gaussian import Inverse, Linear, StationaryPrior
from csgan_tf.recovery.photo.reconstructor import PhotoRecovery
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.sensing.blocks import covering
from csgan_tf.sensing.noise import default_noise_std, simulate
from csgan_tf.sensing.operator import Operator
from csgan_tf.workflows.sampling import data_spec, sample_images

if TYPE_CHECKING:
    from csgan_tf.workflows.training.data import TrainingData
    from csgan_tf.workflows.training.validation import Validation

logger = logging.getLogger(__name__)
# Pixel values that the linear estimate is fitted to, and that the choice of a method looks at.
_FITTED_VALUES, _JUDGED_VALUES = 2**23, 2**17
# Photographs leave the two estimates within a tenth of each other, and aligned sets far apart.
_ALIGNED_RATIO = 2 / 3


def rival_errors(data: "TrainingData", validation: "Validation") -> dict[str, float]:
    """The MSE of the inverse, the linear estimate and the shipped prior, where there are images."""
    images, operator = validation.images, data.operator
    if images is None:
        return {}
    rivals: dict[str, Reconstructor] = {"inverse": Inverse(operator)}
    if data.images is not None:
        rivals["linear"] = _fitted(data.images, data.config, operator)
    rivals["shipped"] = PhotoRecovery(shipped_network())
    return {name: _error(each, operator, validation.y, images) for name, each in rivals.items()}


def suits_photo(config: Config, operator: Operator, images: ImageSet | None) -> bool:
    """Whether the images are not aligned, as digits and faces are. Reports the choice.

    They are aligned if their own mean and covariance predict validation images much better than
    the spectrum of photographs does. Labels ask for a classifier, which needs a generator.
    """
    if images is None or (images.labels is not None and not config.blocks):
        return False
    is_aligned = False
    if not config.blocks:
        count = max(1, _JUDGED_VALUES // int(np.prod(operator.image_shape)))
        held_out = sample_images(open_split(data_spec(config), "validation"), config, count)
        y = simulate(operator, held_out, default_noise_std(operator), config.seed)
        own, general = (
            _error(each, operator, y, held_out)
            for each in (_fitted(images, config, operator), StationaryPrior(operator))
        )
        is_aligned = own < _ALIGNED_RATIO * general
    logger.info(
        "The images are %s, so the method is %s. --method chooses another.",
        *(("aligned", "unrolled") if is_aligned else ("not aligned, or few", "photo")),
    )
    return not is_aligned


def _fitted(images: ImageSet, config: Config, operator: Operator) -> Linear:
    linear = Linear(operator)
    count = max(2, _FITTED_VALUES // int(np.prod(operator.image_shape)))
    linear.fit(sample_images(images, config, count))
    return linear


def _error(rival: Reconstructor, block: Operator, y: np.ndarray, images: np.ndarray) -> float:
    """Runs eagerly, since each rival is used only once."""
    operator, rows = covering(block, images.shape[1:3]), y.reshape(len(images), -1, y.shape[1])
    size, total = max(1, rival.tile_values // images[0].size), 0.0
    for at in range(0, len(images), size):
        chunk = tf.constant(rows[at : at + size].reshape(-1, y.shape[1]))
        total += np.square(rival.recover(operator, chunk).images - images[at : at + size]).sum()
    return float(total / images.size)
