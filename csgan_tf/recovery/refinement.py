"""Leaving the generator's range: the posterior mean under a Gaussian with diagonal covariance D.

    x = mean + D V (Vᵀ D V + N)⁻¹ (w − Vᵀ mean)

Vᵀ is the whitened operator, w the whitened measurements and N their diagonal noise covariance.
"""

from collections.abc import Callable

import tensorflow as tf

from csgan_tf.sensing.operator import Operator


def refine(
    operator: Operator,
    white: tf.Tensor,
    mean: tf.Tensor,
    variance: tf.Tensor,
    noise_variance: tf.Tensor,
    steps: int,
    training: bool = False,
) -> tf.Tensor:
    """x above, by `steps` conjugate-gradient steps. `mean` and `variance` are [B, H, W, C].

    In training the gradient is that of the exact solution. It takes one more solve, which is
    cheaper and steadier than differentiating through the iterations.
    """
    if steps == 0:
        return mean

    def posterior_mean(
        mean: tf.Tensor, variance: tf.Tensor, noise_variance: tf.Tensor
    ) -> tuple[tf.Tensor, Callable]:
        residual = white - operator.project(mean)
        dual, direction = _solve(operator, variance, noise_variance, residual, steps)

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            pulled = operator.project(variance * upstream)
            adjoint, explained = _solve(operator, variance, noise_variance, pulled, steps)
            for_mean = upstream - explained
            return for_mean, direction * for_mean, -dual * adjoint

        return mean + variance * direction, gradients

    if training:
        return tf.custom_gradient(posterior_mean)(mean, variance, noise_variance)
    return posterior_mean(mean, variance, noise_variance)[0]


def _solve(
    operator: Operator, variance: tf.Tensor, noise: tf.Tensor, target: tf.Tensor, steps: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """u = (Vᵀ D V + N)⁻¹ target and V u, each row on its own, by preconditioned CG."""
    # An ill-conditioned A shows up only in N, whose spread this diagonal removes.
    preconditioner = 1 / (tf.reduce_mean(variance, axis=[1, 2, 3])[:, None] + noise)

    def dot(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(left * right, axis=1, keepdims=True)

    def iterate(*state: tf.Tensor) -> tuple[tf.Tensor, ...]:
        solution, image, residual, search, previous_energy = state
        scaled = preconditioner * residual
        energy = dot(residual, scaled)
        search = scaled + energy / (previous_energy + 1e-20) * search
        search_image = operator.backproject(search)
        product = operator.project(variance * search_image) + noise * search
        length = energy / (dot(search, product) + 1e-20)
        return (
            solution + length * search,
            image + tf.reshape(length, [-1, 1, 1, 1]) * search_image,
            residual - length * product,
            search,
            energy,
        )

    zeros = tf.zeros_like(target)
    state = zeros, tf.zeros_like(variance), target, zeros, tf.ones_like(target[:, :1])
    solution, image, *_ = tf.while_loop(
        lambda *_: True,
        iterate,
        state,
        shape_invariants=tuple(tf.TensorShape([None, *part.shape[1:]]) for part in state),
        maximum_iterations=steps,
    )
    return solution, image
