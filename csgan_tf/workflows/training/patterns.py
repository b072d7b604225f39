"""`--operator=learned` and `learned_binary`: the matrix that a run is then trained for."""

import logging
import math

import numpy as np
import tensorflow as tf

from csgan_tf import progress
from csgan_tf.config import Config, PhotoConfig
from csgan_tf.data.images.sources import ImageSet
from csgan_tf.errors import InputError
from csgan_tf.models.components import Components
from csgan_tf.models.patterns import PatternDesign
from csgan_tf.models.shipped import shipped_network
from csgan_tf.networks.layers import constructing
from csgan_tf.recovery.photo.reconstructor import PhotoRecovery
from csgan_tf.runs.rivals import trial
from csgan_tf.sensing.first_rows import MOST_PATTERNS
from csgan_tf.sensing.limits import check_matrix_size
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.noise import noise_floor
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.workflows.sampling import sample_images, sampled_indices

logger = logging.getLogger(__name__)
_MOST_STEPS, _IMAGES = 6000, 50_000
# The shares of blended patterns that are tried, on so many pixel values, in patches of 3x3 blocks.
_BLENDED_SHARES, _TRIED_VALUES, _PATCH_BLOCKS = (0, 1 / 4, 1 / 2, 3 / 4), 2**20, 3


def learn_patterns(config: Config, images: ImageSet | None, may_be_photo: bool = False) -> Operator:
    """`may_be_photo` says that the method is left to the data, for which blocks mean `photo`."""
    if images is None or config.learns_from_measurements:
        raise InputError(
            f"--operator={config.operator} needs clean images. Give --data, and no --measurements "
            "or --num_clean."
        )
    shape, labels = images.image_shape, None
    size = math.prod(shape)
    count = Request(config.operator, shape, config.num_measurements).count(size)
    if count > MOST_PATTERNS:
        raise InputError(
            f"At most {MOST_PATTERNS:,} patterns can be learned, not {count:,}. Lower "
            "--num_measurements, or add --blocks with a smaller --image_shape."
        )
    check_matrix_size(count, size)
    if config.patterns_for == "class":
        if images.labels is None or config.blocks:
            raise InputError(
                "--patterns_for=class needs whole images with labels, as in class sub-folders."
            )
        labels = images.labels[sampled_indices(images, config, _IMAGES)]
    sample = sample_images(images, config, _IMAGES, dtype=np.uint16)
    steps, is_binary = min(_MOST_STEPS, 2 * config.steps), config.operator == "learned_binary"
    if config.blocks and not is_binary and (may_be_photo or isinstance(config, PhotoConfig)):
        return _for_the_shipped_prior(
            config, images, Components.of(sample, 2 * count, config.seed), count
        )
    with constructing(config.seed):
        model = PatternDesign(
            sample, labels, count, is_binary, config.noise_std, steps, config.seed
        )
    take_step = tf.function(model.train_step, autograph=False)
    with progress.bar("Learning patterns", steps, unit="step") as bar:
        for step in range(steps):
            take_step(model.batch(step))
            bar.update()
    return MatrixOperator(model.matrix().numpy(), shape, config.operator)


def _for_the_shipped_prior(
    config: Config, images: ImageSet, components: Components, count: int
) -> Operator:
    """The prior can tell apart edges that one reading has blended.

    So it gains from patterns that reach past the first components, and a trial shows how far.
    """
    shape, size = images.image_shape, len(components.mean)
    patches = sample_images(
        images, config, math.ceil(_TRIED_VALUES / _PATCH_BLOCKS**2 / size), _PATCH_BLOCKS
    )

    def candidate(share: float) -> tuple[float, float, Operator]:
        rows = size**0.5 * components.blended(count, round(share * count), config.seed)
        operator = MatrixOperator(rows, shape, config.operator)
        noise_std = noise_floor(operator, config.noise_std)
        prior = PhotoRecovery(shipped_network(), operator.level_of(noise_std))
        return trial(operator, patches, noise_std)(prior), share, operator

    shares = progress.if_long("Trying patterns", len(_BLENDED_SHARES), _BLENDED_SHARES, "set")
    _, share, operator = min(map(candidate, shares))
    logger.info("The shipped prior does best where %.0f%% of the patterns are blends.", 100 * share)
    return operator
