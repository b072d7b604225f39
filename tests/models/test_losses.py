import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

import csgan_tf
from csgan_tf.models import losses

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def test_the_paper_preset_minimises_the_released_latent_loss():
    operator = csgan_tf.create_operator("gaussian", (8, 8, 1), 10, seed=0)
    model = csgan_tf.build_model(
        csgan_tf.Config.create(method="csgan", preset="paper", width=2), operator
    )
    matrix = operator.patterns(0, 10).reshape(10, -1)
    images, z = RANDOM.uniform(size=(3, 64)), normal(3, 20)
    search = model.reconstructor("latent")
    objective_for, targets = search.problem(
        search.observe(operator, tf.constant(images @ matrix.T, tf.float32))
    )
    # The authors measure images on [-1, 1].
    generated = 2 * model.generator(z).numpy().reshape(3, -1) - 1
    residual = generated @ matrix.T - (2 * images - 1) @ matrix.T
    expected = np.mean(residual**2, axis=1) + 0.01 * np.mean(z**2, axis=1)
    np.testing.assert_allclose(objective_for(*targets)(z), expected, rtol=1e-4)


def test_adversarial_losses_match_their_probabilities():
    real, fake = normal(9), normal(9)
    expected = -np.mean(np.log(special.expit(real)) + np.log(1 - special.expit(fake)))
    assert float(losses.discriminator_loss(real, fake)) == pytest.approx(expected, rel=1e-5)
    non_saturating = -np.mean(np.log(special.expit(fake)))
    assert float(losses.generator_loss(fake)) == pytest.approx(non_saturating, rel=1e-5)


def test_contrastive_loss_matches_the_double_sum():
    z, labels, margin = 0.15 * normal(7, 3), np.array([0, 1, 0, 2, 1, 1, 2]), 0.1
    total = 0.0
    for i, j in itertools.product(range(7), repeat=2):
        distance = np.sum((z[i] - z[j]) ** 2)
        total += distance if labels[i] == labels[j] else max(0, margin - distance)
    assert float(losses.contrastive_loss(z, labels, margin)) == pytest.approx(total / 42, rel=1e-5)


@pytest.mark.parametrize("decoder", ["bernoulli", "gaussian"])
def test_the_elbo_matches_the_posters_equations(decoder):
    config = csgan_tf.Config.create(method="vae", width=6, latent_dim=2, decoder=decoder)
    model = csgan_tf.build_model(config, csgan_tf.create_operator("gaussian", (3, 4, 1), 5, 0))
    images, noise = (RANDOM.uniform(size=(4, 3, 4, 1)) < 0.5).astype(np.float32), normal(4, 2)
    x = images.reshape(4, -1)

    def perceptron(inputs, w1, b1, w2, b2, *_):
        return np.tanh(inputs @ w1 + b1) @ w2 + b2

    mean, log_variance = np.split(perceptron(x, *model.encoder.get_weights()), 2, axis=1)
    z = mean + np.exp(log_variance / 2) * noise
    decoded = special.expit(perceptron(z, *model.decoder.get_weights()))
    if decoder == "bernoulli":
        likelihood = stats.bernoulli.logpmf(x, decoded)
    else:
        likelihood = stats.norm.logpdf(x, decoded, np.sqrt(np.exp(-4) + 1e-4))
    divergence = 0.5 * (mean**2 + np.exp(log_variance) - 1 - log_variance)
    expected = likelihood.sum(axis=1) - divergence.sum(axis=1)
    np.testing.assert_allclose(model.elbo(images, noise), expected, rtol=1e-4)


def test_only_loud_noise_that_a_stage_overlooks_pulls_its_gauge_up():
    # Each row has a gauge that has sunk to the floor, and one that is above it.
    scores = tf.Variable(np.log([[3e-6, 1.0], [3e-6, 1.0]]).astype("f"))
    loud_and_quiet, error = tf.constant([0.02, 1e-5]), tf.constant([0.01, 0.01])
    with tf.GradientTape() as tape:
        loss = losses.overlooked_noise(3e-6 + tf.exp(scores), loud_and_quiet, error)
    (loud, above), (quiet, _) = tape.gradient(loss, scores).numpy()
    assert loud < -0.05
    assert above == 0
    assert abs(quiet) < 1e-4 * abs(loud)
