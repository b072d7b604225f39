"""Training from measurements, and the contrastive latent space."""

from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import csgan_tf
from csgan_tf.data.images.sources import DataSpec, open_split
from csgan_tf.models.classifier import LatentClassifier
from csgan_tf.workflows.training.data import TrainingData
from tests.system.support import spots

TINY_GAN = {"method": "csgan", "width": 2, "inner_steps": 2, "search_steps": 3, "restarts": 1}


@pytest.fixture(scope="module")
def small_digits():
    return open_split(DataSpec("sample", image_shape=(14, 14, 1)), "train").read(np.arange(3000))


def test_the_default_learns_from_a_matrix_and_y_alone(tmp_path, small_digits, digits):
    matrix = np.random.default_rng(0).normal(size=(50, 196))
    np.save(tmp_path / "A.npy", matrix)
    np.save(tmp_path / "y.npy", small_digits.reshape(3000, -1) @ matrix.T)
    files = {"operator": tmp_path / "A.npy", "measurements": tmp_path / "y.npy"}
    result = csgan_tf.train(tmp_path / "run", steps=150, stages=2, **files)

    y = digits.reshape(200, -1) @ matrix.T
    run = csgan_tf.load(tmp_path / "run")
    error = np.mean((run.reconstruct(y, "refined") - digits) ** 2)
    assert np.mean((run.reconstruct(y) - digits) ** 2) < 1.1 * error
    least_norm = np.clip(y @ np.linalg.pinv(matrix).T, 0, 1)
    assert error < 0.25 * np.mean((least_norm - digits.reshape(200, -1)) ** 2)
    # Withheld entries estimate the true error, which the fitted ones never would.
    assert 0.5 < result["validation_error"] / error < 3


def test_images_that_are_not_kept_clean_reach_the_model_only_as_y(tmp_path, small_digits):
    """Changing them where A cannot see changes nothing that the model is given."""
    images = np.uint8(255 * small_digits[:60])
    settings = {"operator": "inpainting", "num_measurements": 50, "num_clean": 10} | TINY_GAN

    def opened(name, values):
        for split, part in (("train", values), ("validation", images[:1])):
            (tmp_path / name / split).mkdir(parents=True)
            for index, image in enumerate(part):
                Image.fromarray(image[..., 0]).save(tmp_path / name / split / f"{index}.png")
        return TrainingData.open({"data": tmp_path / name, **settings})

    first = opened("first", images)
    clean = np.round(255 * first.images.read(np.arange(10)))
    is_clean = (images[:, None] == clean[None]).all(axis=(2, 3, 4)).any(axis=1)
    unseen = first.operator.patterns(0, 50).sum(axis=0) == 0
    changed = np.where(unseen & ~is_clean[:, None, None, None], 255 - images, images)
    second = opened("second", changed)

    assert is_clean.sum() == 10 and not np.array_equal(changed, images)
    assert first.validation_images is None
    streams = (data.batches(0, (0, 1)).take(20).as_numpy_iterator() for data in (first, second))
    for ours, theirs in zip(*streams, strict=True):
        np.testing.assert_equal(ours, theirs)
    np.testing.assert_equal(first.sample(), second.sample())


def test_algorithm_2_trains_each_discriminator_on_its_own_stream(digits):
    operator = csgan_tf.create_operator("gaussian", (14, 14, 1), 20, 0)
    model = csgan_tf.build_model(csgan_tf.Config.create(num_clean=5, **TINY_GAN), operator)
    model.compile()

    def changed_by(batch):
        networks = {"generator": model.generator, **model.critics}
        before = {name: each.weights[0].numpy() for name, each in networks.items()}
        model.train_step(batch)
        return {
            name
            for name, each in networks.items()
            if (each.weights[0] != before[name]).numpy().any()
        }

    y = operator.forward(digits[:8])
    assert changed_by({"measurements": y}) == {"generator", "measurement_discriminator"}
    assert len(changed_by({"measurements": y, "images": digits[8:12]})) == 3


def test_the_contrastive_term_gathers_each_class_in_the_inner_loop(digits):
    operator = csgan_tf.create_operator("gaussian", (14, 14, 1), 20, 0)
    batch = {"images": tf.constant(digits[:8]), "labels": tf.constant([0, 1] * 4)}
    spreads = []
    for weight in (0, 600):
        settings = TINY_GAN | {"contrastive_weight": weight, "inner_steps": 30, "inner_rate": 0.2}
        settings["prior_weight"] = 0.01  # An untrained G is so flat that the prior would gather z.
        model = csgan_tf.build_model(csgan_tf.Config.create(**settings), operator)
        model.compile()
        with mock.patch.object(model, "inner_loop", wraps=model.inner_loop) as inner_loop:
            model.train_step(batch)
        z = model.inner_loop(*inner_loop.call_args.args)
        spreads.append(z.numpy()[::2].std(axis=0).mean())
    assert spreads[1] < spreads[0] / 3


def test_a_gans_classifiers_learn_from_latents_found_without_labels(tmp_path):
    images, labels = spots(400)
    np.savez(tmp_path / "data.npz", images=images[:300], labels=labels[:300])
    settings = TINY_GAN | {"contrastive_weight": 1, "steps": 200, "search_steps": 30}
    settings |= {"width": 8, "latent_dim": 4, "num_measurements": 16, "noise_std": 0}
    settings |= {"search_rate": 0.3}  # Longer steps amplify rounding, which varies by tile.
    csgan_tf.train(tmp_path / "run", data=tmp_path / "data.npz", **settings)

    run = csgan_tf.load(tmp_path / "run")
    y = run.measure(images)
    unlabelled = run.recover(y, "refined", check=False)["latents"]
    stored = np.load(tmp_path / "run" / "classifier.npz")["latents"]
    assert np.abs(stored[:, None] - unlabelled[None]).max(axis=2).min(axis=1).max() < 1e-3
    by_chance = max(labels[300:].mean(), 1 - labels[300:].mean())
    for kind in ("network", "knn"):
        probabilities = run.classify(y[300:], kind, check=False)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
        assert np.mean(probabilities.argmax(axis=1) != labels[300:]) < (1 - by_chance) / 2


def test_the_neighbour_vote_is_scikit_learns():
    from sklearn.neighbors import KNeighborsClassifier

    generator = np.random.default_rng(0)
    latents, z = generator.normal(size=(2, 300, 5)).astype(np.float32)
    labels = generator.integers(3, size=300)
    expected = KNeighborsClassifier(50).fit(latents, labels).predict_proba(z)
    votes = LatentClassifier(latents, labels, 3).probabilities(tf.constant(z), "knn")
    np.testing.assert_allclose(votes, expected, atol=1e-6)


def test_the_default_takes_an_adversarial_term_and_a_non_square_colour_image():
    operator = csgan_tf.create_operator("gaussian", (45, 38, 3), 20, 0)
    config = csgan_tf.Config.create(adversarial_weight=0.1, stages=1, width=4, fold=4)
    model = csgan_tf.build_model(config, operator)
    model.compile()
    before = model.discriminator.weights[0].numpy()
    logs = model.train_step(tf.random.stateless_uniform([4, 45, 38, 3], [0, 0]))
    assert np.isfinite(logs["loss"]) and (model.discriminator.weights[0].numpy() != before).any()
    assert model(tf.zeros([2, 20])).shape == (2, 45, 38, 3)
