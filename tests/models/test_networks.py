import keras
import numpy as np
import pytest
import tensorflow as tf

import csgan_tf
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.models.optimizer import FusedAdam
from csgan_tf.networks.cells import fold, unfold
from csgan_tf.networks.dcgan import Generator
from csgan_tf.networks.deconvolution import crop, quickest_deconvolution


@pytest.mark.parametrize(
    ("shape", "width"), [((28, 28, 1), 4), ((37, 21, 3), 16), ((5, 64, 2), 2), ((70, 64, 3), 16)]
)
def test_the_generator_and_its_folded_form_are_what_keras_layers_give(shape, width):
    generator = Generator(6, shape, width, stabilized=True)
    z = tf.random.stateless_normal([8, 6], [0, 0])
    for variable in generator.weights:
        variable.assign_add(tf.random.stateless_uniform(variable.shape, [0, 1], -0.05, 0.05))
    generator(z, training=True)
    x = tf.reshape(generator.dense(z), generator.first_shape)
    for index, layer in enumerate(generator.deconvolutions):
        x = crop(layer(tf.nn.relu(generator.norms[index](x))), generator.sizes[index + 1])
    assert x.shape == (8, *shape)
    for form in generator, generator.folded():
        np.testing.assert_allclose(form(z), (tf.tanh(x) + 1) / 2, atol=1e-5)


@pytest.mark.parametrize("size", [(4, 4), (7, 7), (14, 14), (3, 19), (10, 1)])
def test_a_wide_deconvolution_keeps_its_digits(size):
    before = tuple(-(-side // 2) for side in size)
    x = tf.random.stateless_normal([3, *before, 160], [0, 0])
    kernel = tf.random.stateless_normal([5, 5, 96, 160], [0, 1], stddev=0.02)
    expected = tf.nn.conv2d_transpose(x, kernel, [3, *size, 96], 2) + 1
    layer = quickest_deconvolution(kernel, tf.ones(96), before, size)
    np.testing.assert_allclose(layer(x), expected, atol=3e-5)


def test_a_wide_deconvolution_in_bfloat16_loses_no_more_than_the_plain_one():
    x = tf.random.stateless_normal([3, 4, 4, 96], [0, 0])
    kernel = tf.random.stateless_normal([5, 5, 64, 96], [0, 1], stddev=0.02)
    expected = tf.nn.conv2d_transpose(x, kernel, [3, 7, 7, 64], 2)
    x, kernel, bias = (tf.cast(each, tf.bfloat16) for each in (x, kernel, tf.zeros(64)))
    found = quickest_deconvolution(kernel, bias, (4, 4), (7, 7))(x)
    plain = tf.nn.conv2d_transpose(x, kernel, [3, 7, 7, 64], 2)
    ours, usual = (tf.norm(tf.cast(each, tf.float32) - expected) for each in (found, plain))
    assert ours < 1.1 * usual


@pytest.mark.parametrize(("side", "channels"), [(2, 1), (3, 2)])
def test_cells_have_the_layout_that_stored_weights_expect(side, channels):
    maps = tf.unstack(tf.random.stateless_normal([3, 2, 6, 12, channels], [0, 0]))
    cells = fold(maps, side)
    expected = tf.concat([tf.nn.space_to_depth(each, side) for each in maps], axis=3)
    np.testing.assert_array_equal(cells, expected)
    np.testing.assert_array_equal(unfold(cells, side, len(maps)), maps)


def test_the_paper_preset_has_the_authors_networks():
    config = csgan_tf.Config.create(method="csgan", preset="paper", data="mnist")
    model = csgan_tf.build_model(config, csgan_tf.create_operator("gaussian", (28, 28, 1), 10, 0))

    def kernels(network):
        return [tuple(weight.shape) for weight in network.weights if weight.name == "kernel"]

    assert kernels(model.generator) == [
        (20, 2048), (5, 5, 256, 512), (5, 5, 128, 256), (5, 5, 64, 128), (5, 5, 1, 64)
    ]  # fmt: skip
    assert kernels(model.critics["discriminator"]) == [
        (5, 5, 1, 64), (3, 3, 64, 128), (3, 3, 128, 256), (3, 3, 256, 512), (2048, 1)
    ]  # fmt: skip
    assert (config.batch_size, config.inner_steps, config.restarts, config.search_steps) == (
        64, 20, 10, 100
    )  # fmt: skip


def test_noise_hides_from_the_discriminator_what_it_would_soon_tell_apart():
    digits = open_split(DataSpec("sample", image_shape=(14, 14, 1)), "train").read(np.arange(1280))
    operator = csgan_tf.create_operator("gaussian", (14, 14, 1), 10, 0)

    def critic_loss(noise):
        config = csgan_tf.Config.create(method="dcgan", learning_rate=3e-3, critic_noise=noise)
        model = csgan_tf.build_model(config, operator)
        model.compile()
        history = model.fit(digits, batch_size=32, epochs=3, shuffle=False, verbose=0).history
        return history["discriminator_loss"][-1]

    assert critic_loss(10.0) > 1.5 * critic_loss(0.0)


def test_fused_adam_is_adam():
    results = []
    for optimizer in (FusedAdam(0.1, 0.5, 0.999), keras.optimizers.Adam(0.1, 0.5, epsilon=1e-8)):
        variable = keras.Variable([1.0, -2.0])
        for _ in range(5):
            optimizer.apply([variable.value**3], [variable])
        results.append(variable.numpy())
    np.testing.assert_allclose(*results, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "share_of_first_error"),
    [
        ({"stages": 1, "steps": 60}, 0.3),
        ({"method": "vae", "width": 64, "steps": 150, "search_steps": 20}, 0.5),
        ({"method": "csgan", "steps": 200, "inner_steps": 3, "restarts": 2}, 0.7),
        ({"method": "dcgan", "steps": 300, "restarts": 2, "search_steps": 30}, 0.7),
        ({"method": "csvae", "width": 64, "steps": 150, "search_steps": 20}, 0.5),
    ],
)
def test_plain_fit_on_a_users_own_pipeline_learns(settings, share_of_first_error):
    digits = open_split(DataSpec("sample"), "train").read(np.arange(2000))
    config = csgan_tf.Config.create(**settings)
    model = csgan_tf.build_model(config, csgan_tf.create_operator("gaussian", (28, 28, 1), 100, 0))
    model.compile()
    held_out = tf.data.Dataset.from_tensors(digits[-32:])
    before = model.evaluate(held_out, verbose=0, return_dict=True)["mse"]
    batches = tf.data.Dataset.from_tensor_slices(digits[:-32]).repeat().batch(32)
    history = model.fit(batches, steps_per_epoch=config.steps, validation_data=held_out, verbose=0)
    assert np.isfinite(history.history["loss"]).all() and all(history.history["loss"])
    assert history.history["val_mse"][0] < share_of_first_error * before
    # A G that always drew the mean digit would pass that, so G(z) must vary as the digits do.
    x = digits[-32:]
    found = model.reconstructor().recover(model.operator, model.operator.forward(x)).generated
    assert np.corrcoef([np.ravel(each - np.mean(each, axis=0)) for each in (found, x)])[0, 1] > 0.25
