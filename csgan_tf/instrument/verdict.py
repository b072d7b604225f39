"""Whether a result explains its measurements."""

import dataclasses
import math

import tensorflow as tf

from csgan_tf.recovery.reconstructor import Result
from csgan_tf.sensing.brightness import row_rms
from csgan_tf.sensing.operator import Operator


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What a run knows of right measurements. Without a run, any finite y passes.

    Attributes:
        threshold: the largest misfit that is valid.
        typical, bright: the rms of y over the training data, and that of its bright rows.
        trusts_generator: whether G(z), where there is one, is judged in place of the image.
    """

    threshold: float = math.inf
    typical: float = 0.0
    bright: float = 0.0
    trusts_generator: bool = True

    def misfit(self, operator: Operator, y: tf.Tensor, result: Result) -> tf.Tensor:
        """|A G(z) − y| / |y|. A row darker than a third of the typical counts as that bright."""
        has_generated = self.trusts_generator and result.generated is not None
        images = result.generated if has_generated else result.images
        unit = operator.noise_unit
        level = tf.maximum(row_rms(y, unit), self.typical / 3 + 1e-30)
        return row_rms(operator.forward(images) - y, unit) / level
