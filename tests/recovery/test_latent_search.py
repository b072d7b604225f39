import numpy as np
import tensorflow as tf

import csgan_tf
from csgan_tf.recovery.latent_search import Adam, GradientDescent, descend, search
from csgan_tf.serving.graph import Graph

RANDOM = np.random.default_rng(0)
HIDDEN = RANDOM.normal(size=(4, 30)).astype(np.float32) / 2
MEASURE = RANDOM.normal(size=(30, 16)).astype(np.float32)


def measured(z):
    return tf.tanh(z @ HIDDEN) @ MEASURE


def misfit_to(y):
    return lambda z: tf.reduce_mean(tf.square(measured(z) - y), axis=1)


def find(y, steps=300):
    starts = tf.constant(np.random.default_rng(1).normal(size=(3, 4)), tf.float32)
    return tf.function(lambda: search(misfit_to, [y], starts, Adam(0.1), steps))().numpy()


def test_a_planted_latent_is_recovered():
    planted = RANDOM.normal(size=(6, 4)).astype(np.float32)
    np.testing.assert_allclose(find(measured(planted)), planted, atol=0.01)


def test_a_row_does_not_depend_on_its_batch():
    y = measured(RANDOM.normal(size=(5, 4)).astype(np.float32))
    np.testing.assert_allclose(find(y, steps=10)[3:4], find(y[3:4], steps=10), atol=1e-5)
    # Adam ignores the gradient's scale, so only plain descent would feel a mean over the batch.
    rule = GradientDescent(tf.constant([0.1]), longest=1e9)
    found = descend(lambda z: tf.square(z[:, 0]), tf.constant([[1.0], [3.0]]), rule, 1)
    np.testing.assert_allclose(found.last, [[0.8], [2.4]], rtol=1e-5)


def test_each_row_takes_its_own_best_restart():
    def two_wells(side):
        return lambda z: tf.square(tf.square(z[:, 0]) - 1) + 0.1 * tf.square(z[:, 0] - side)

    starts = tf.constant([[-1.5], [1.5]])
    found = search(two_wells, [tf.constant([1.0, -1.0])], starts, Adam(0.02), 200)
    np.testing.assert_allclose(found[:, 0], [1, -1], atol=0.01)


def test_the_best_point_survives_a_diverging_descent():
    rule = GradientDescent(tf.fill([5], 2.0), longest=1e9)
    found = descend(lambda z: tf.square(z[:, 0]), tf.constant([[1.0]]), rule, 5)
    np.testing.assert_allclose([found.last[0, 0], found.best[0, 0]], [(-3) ** 5, 1], rtol=1e-5)


def test_adam_follows_its_published_recursion():
    z, mean, square = np.array([2.0, -1.0]), 0.0, 0.0
    start = tf.constant(z[None], tf.float32)
    for t in range(1, 8):
        gradient = 4 * z**3
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        z = z - 0.1 * (mean / (1 - 0.9**t)) / np.sqrt(square / (1 - 0.999**t))
    found = descend(lambda z: tf.reduce_sum(z**4, axis=1), start, Adam(0.1), 7)
    np.testing.assert_allclose(found.last[0], z, rtol=1e-4)


def test_an_outer_tape_reaches_the_rates_and_holds_the_gradient_constant():
    start, rates = tf.Variable([[3.0]]), tf.Variable([0.1])
    with tf.GradientTape() as tape:
        rule = GradientDescent(rates * 1, longest=1e9)
        last = descend(lambda z: tf.square(z[:, 0]), start * 1, rule, 1).last
    by_start, by_rate = tape.gradient(last, [start, rates])
    np.testing.assert_allclose([by_start[0, 0], by_rate[0]], [1, -6], rtol=1e-5)


def test_a_long_search_on_a_rough_generator_is_bitwise_the_same_in_any_batch():
    operator = csgan_tf.create_operator("gaussian", (28, 28, 1), 100, seed=0)
    model = csgan_tf.build_model(csgan_tf.Config.create(method="csgan"), operator)
    for _ in range(30):
        model.generator(RANDOM.normal(size=(16, 20)).astype(np.float32), training=True)
    y = operator.forward(model.generate(RANDOM.normal(size=(8, 20)).astype(np.float32))).numpy()
    graph = Graph(model.reconstructor(), operator)
    together, moved = graph(y)["images"], graph(y[5:])["images"]
    np.testing.assert_array_equal(moved, together[5:])
