"""Losses, in the forms of the CSGAN authors' released settings (see docs/papers.md)."""

import tensorflow as tf

# Past this many variances a squared error counts by its log, or one pixel could swamp a batch.
_GREAT_SURPRISE = 25.0


def discriminator_loss(real_logits: tf.Tensor, fake_logits: tf.Tensor) -> tf.Tensor:
    """Equation 17: −mean log D(x) − mean log(1 − D(G(z)))."""
    return generator_loss(real_logits) + generator_loss(-fake_logits)


def generator_loss(fake_logits: tf.Tensor) -> tf.Tensor:
    """The non-saturating form of equation 18: −mean log D(G(z))."""
    return tf.reduce_mean(tf.nn.softplus(-fake_logits))


def contrastive_loss(z: tf.Tensor, labels: tf.Tensor, margin: float) -> tf.Tensor:
    """Equation 24 without its weight: pulls a class together and pushes classes `margin` apart."""
    distances = tf.reduce_sum(tf.square(z[:, None] - z[None]), axis=2)
    same_class = tf.equal(labels[:, None], labels[None])
    terms = tf.where(same_class, distances, tf.nn.relu(margin - distances))
    count = tf.cast(tf.shape(z)[0], tf.float32)
    return tf.reduce_sum(terms) / tf.maximum(count * (count - 1), 1.0)


def kl_from_unit_gaussian(mean: tf.Tensor, log_variance: tf.Tensor) -> tf.Tensor:
    """KL[N(mean, exp(log_variance)) | N(0, I)] in nats, summed over the last axis."""
    return 0.5 * tf.reduce_sum(tf.square(mean) + tf.exp(log_variance) - log_variance - 1, axis=-1)


def squared_error(estimate: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    """Per-pixel MSE of each image, [B]."""
    return tf.reduce_mean(tf.square(estimate - images), axis=[1, 2, 3])


def mean_where(values: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(chosen, tf.float32)
    return tf.reduce_sum(weights * values) / tf.maximum(tf.reduce_sum(weights), 1.0)


def log_error(error: tf.Tensor, noisy: tf.Tensor, noisy_weight: float) -> tf.Tensor:
    """log MSE of the rows at the noise floor, plus the log errors of the `noisy` rows one by one.

    Pooled, the noisiest rows would drown the rest.
    """
    share = noisy_weight * tf.reduce_mean(tf.cast(noisy, tf.float32))
    at_floor = tf.where(tf.reduce_all(noisy), 0.0, tf.math.log(mean_where(error, ~noisy) + 1e-9))
    return (1 - share) * at_floor + share * mean_where(tf.math.log(error + 1e-4), noisy)


def overlooked_noise(levels: tf.Tensor, true_level: tf.Tensor, error: tf.Tensor) -> tf.Tensor:
    """How far the noise `levels` [B, steps] lie under the true one [B], in logarithms.

    A row counts as far as its noise rivals its `error`. Quiet rows drive a gauge down to where the
    error no longer feels it, and this is then the only pull upwards.
    """
    worth = tf.stop_gradient(true_level / (true_level + error)) ** 2
    return tf.reduce_mean(worth[:, None] * tf.nn.relu(tf.math.log(true_level[:, None] / levels)))


def surprise(squares: tf.Tensor, log_variance: tf.Tensor) -> tf.Tensor:
    """Twice the Gaussian's negative log likelihood, but for a constant. It teaches the variance."""
    ratio = (tf.stop_gradient(squares) + 1e-6) * tf.exp(-log_variance) / _GREAT_SURPRISE
    tempered = tf.minimum(ratio, 1) + tf.math.log(tf.maximum(ratio, 1))
    return tf.reduce_mean(_GREAT_SURPRISE * tempered + log_variance)


def std_loss(result_images: tf.Tensor, std: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    """`surprise` at each pixel's error, and at each image's mean, which few pixels may hold."""
    squares = tf.square(tf.clip_by_value(result_images, 0.0, 1.0) - images)
    means = [tf.reduce_mean(each, axis=[1, 2, 3]) for each in (squares, tf.square(std))]
    by_image = surprise(means[0], tf.math.log(means[1]))
    return by_image + 0.3 * surprise(squares, 2 * tf.math.log(std))


def distance_from_unit_gaussian(z: tf.Tensor) -> tf.Tensor:
    """The KL divergence from N(0, I) of a Gaussian with the batch's moments."""
    mean, variance = tf.nn.moments(z, axes=[0])
    return kl_from_unit_gaussian(mean, tf.math.log(variance + 0.01))
