"""The optimizer of every model."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from csgan_tf.models.state import Variables

_MUON_RATE_RATIO = 7.0
_MUON_MOMENTUM = 0.9


class FusedAdam(keras.optimizers.Optimizer):
    """Adam as one TensorFlow kernel a variable, where Keras's takes a dozen passes over memory.

    The kernels listed in `orthogonalized` follow Muon instead: momentum, made nearly orthogonal by
    five Newton-Schulz steps. Small hidden layers learn more from each batch that way. Such steps
    never shrink, so each also takes `decay` times the learning rate off the kernel.
    `paces` multiplies the rate of single variables.
    """

    def __init__(
        self,
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule,
        beta_1: float = 0.9,
        beta_2: float = 0.99,
        clip_norm: float | None = None,
        orthogonalized: Sequence[keras.Variable] = (),
        decay: float = 0.0,
        paces: Sequence[tuple[keras.Variable, float]] = (),
    ) -> None:
        super().__init__(learning_rate, global_clipnorm=clip_norm)
        self.beta_1, self.beta_2, self._decay = beta_1, beta_2, decay
        self._paces = {id(variable): pace for variable, pace in paces}
        self._orthogonalized_ids = {id(variable) for variable in orthogonalized}

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._follows_muon = [id(variable) in self._orthogonalized_ids for variable in variables]
        self._means = [self.add_variable_from_reference(each, "mean") for each in variables]
        self._squares = [self.add_variable_from_reference(each, "square") for each in variables]
        self._ids = [id(variable) for variable in variables]
        # Under a strategy, `update_step` is given each device's own copy of a variable.
        copies = tf.distribute.get_strategy().experimental_local_results
        self._indices = {
            id(copy): index
            for index, variable in enumerate(variables)
            for copy in (variable.value, *copies(variable.value))
        }

    def named_variables(self, prefix: str, weights: Variables) -> Variables:
        """The optimizer's own variables, each moment under the name of its weight."""
        names = {id(variable): name for name, variable in weights.items()}
        moments = {
            id(moment): f"{kind}.{names[weight]}"
            for kind, each in (("mean", self._means), ("square", self._squares))
            for moment, weight in zip(each, self._ids, strict=True)
        }
        return {f"{prefix}.{moments.get(id(each), each.name)}": each for each in self.variables}

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._indices[id(variable)]
        gradient, mean = tf.convert_to_tensor(gradient), self._means[index]
        rate = tf.cast(learning_rate, tf.float32) * self._paces.get(self._ids[index], 1.0)
        if self._follows_muon[index]:
            momentum = _MUON_MOMENTUM * mean + gradient
            self.assign(mean, momentum)
            direction = _orthogonalize(gradient + _MUON_MOMENTUM * momentum)
            self.assign_sub(
                variable, rate * (_MUON_RATE_RATIO * direction + self._decay * variable)
            )
            return
        count = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean.value.handle,
            v=self._squares[index].value.handle,
            beta1_power=self.beta_1**count,
            beta2_power=self.beta_2**count,
            lr=rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=1e-8,
            grad=gradient,
        )


class Trapezoid(keras.optimizers.schedules.LearningRateSchedule):
    """A short warm-up, a plateau, then a straight fall to zero over the last 70% of `steps`."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        rise = (step + 1) / min(30, 1 + self.steps // 10)
        fall = (1 - step / self.steps) / 0.7
        # The floor keeps a `fit` that outlasts `steps` learning.
        return self.peak * tf.clip_by_value(tf.minimum(rise, fall), 0.002, 1.0)


def _orthogonalize(kernel: tf.Tensor) -> tf.Tensor:
    matrix = tf.reshape(kernel, [-1, kernel.shape[-1]])
    is_wide = matrix.shape[0] < matrix.shape[1]  # The smaller Gram matrix is the cheaper.
    matrix = (tf.transpose(matrix) if is_wide else matrix) / (tf.norm(matrix) + 1e-12)
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return tf.reshape(tf.transpose(matrix) if is_wide else matrix, kernel.shape)
