"""`--operator=learned` and `learned_binary`: the matrix that a run is then trained for."""

import math

import numpy as np
import tensorflow as tf

from csgan_tf import progress
from csgan_tf.config import Config
from csgan_tf.data.images.sources import ImageSet
from csgan_tf.errors import InputError
from csgan_tf.models.patterns import PatternDesign
from csgan_tf.networks.layers import constructing
from csgan_tf.recovery.first_rows import MOST_PATTERNS
from csgan_tf.sensing.limits import check_matrix_size
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.request import Request
from csgan_tf.workflows.sampling import sample_images, sampled_indices

_MOST_STEPS, _IMAGES = 6000, 50_000


def learn_patterns(config: Config, images: ImageSet | None) -> Operator:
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
