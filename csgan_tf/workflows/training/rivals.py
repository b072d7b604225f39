"""Fitting a run's rivals to its images, and judging by them which method suits the images."""

import logging
import math

import numpy as np

from csgan_tf.chunks import in_chunks
from csgan_tf.config import Config
from csgan_tf.data.images.sources import ImageSet, open_split
from csgan_tf.models.augmentation import Shifts
from csgan_tf.models.linear_fitting import fit_linear_estimate, forget_scarce_pictures
from csgan_tf.models.privacy import count_distinct, pictures_for_covariance
from csgan_tf.recovery.linear import LinearEstimate
from csgan_tf.runs.rivals import Rivals, trial
from csgan_tf.sensing.limits import has_dense_estimate
from csgan_tf.sensing.noise import noise_floor
from csgan_tf.sensing.operator import Operator
from csgan_tf.workflows.sampling import data_spec, sample_images

logger = logging.getLogger(__name__)
# Pixel values that the linear estimate is fitted to, and that the choice of a method looks at.
_FITTED_VALUES, _JUDGED_VALUES = 2**25, 2**17
# Photographs leave the two estimates within a tenth of each other, and aligned sets far apart.
_ALIGNED_RATIO = 2 / 3


def fitted_linear(
    images: ImageSet | None, config: Config, operator: Operator
) -> LinearEstimate | None:
    shape = operator.image_shape
    if images is None or not has_dense_estimate(operator.rank, shape):
        return None
    linear = LinearEstimate(operator)
    # With fewer than this the covariance would be forgotten. A fifth is spare, for copies.
    least = 5 * pictures_for_covariance(operator) // 4
    count = max(least, min(linear.images_wanted, math.ceil(_FITTED_VALUES / math.prod(shape))))
    sample = sample_images(images, config, count, dtype=np.uint16)  # Half the memory.
    fit_linear_estimate(linear, in_chunks(sample), [], Shifts.of(0, shape, False), config.seed)
    forget_scarce_pictures(linear, sample, [], count_distinct(sample))  # It may be exported.
    return linear


def suits_photo(config: Config, operator: Operator, images: ImageSet | None) -> bool:
    """Whether the images are not aligned, as digits and faces are. Reports the choice.

    They are aligned if their own mean and covariance predict validation images much better than
    the spectrum of photographs does. Labels ask for a classifier, which needs a generator.
    """
    if images is None:
        return False
    if images.labels is not None and not config.blocks:
        kind, method = "in classes", "unrolled"
    else:
        linear = None if config.blocks else fitted_linear(images, config, operator)
        is_aligned = linear is not None and _predicts_well(linear, config, operator)
        kind, method = ("aligned", "unrolled") if is_aligned else ("not aligned, or few", "photo")
    logger.info("The images are %s, so the method is %s. --method chooses another.", kind, method)
    return method == "photo"


def _predicts_well(linear: LinearEstimate, config: Config, operator: Operator) -> bool:
    count = math.ceil(_JUDGED_VALUES / np.prod(operator.image_shape))
    held_out = sample_images(open_split(data_spec(config), "validation"), config, count)
    noise_std = noise_floor(operator, config.noise_std)
    error, floor_level = trial(operator, held_out, noise_std), operator.level_of(noise_std)
    own, general = (Rivals(each).under(operator, floor_level)["linear"] for each in (linear, None))
    return error(own) < _ALIGNED_RATIO * error(general)
