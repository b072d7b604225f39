"""Training the paper's classifiers on a finished prior."""

from typing import Any

import keras
import numpy as np

from csgan_tf import progress
from csgan_tf.chunks import index_batches
from csgan_tf.data.images.sources import ImageSet
from csgan_tf.models.classifier import LatentClassifier
from csgan_tf.networks.layers import constructing
from csgan_tf.sensing.noise import simulate
from csgan_tf.serving.graph import Graph
from csgan_tf.workflows.training.data import TrainingData
from csgan_tf.workflows.training.monitoring import Monitor


def train_latent_classifier(data: TrainingData, graph: Graph, monitor: Monitor) -> LatentClassifier:
    """Every latent comes from the test-time search, which never sees a label."""
    config, images = data.config, data.images
    assert images is not None and images.labels is not None
    chosen = np.random.default_rng(config.seed).permutation(len(images))[
        : config.classifier_examples
    ]
    latents, labels = _find_latents(images.subset(chosen), graph, config), images.labels[chosen]
    # The last tenth picks LeNet's best epoch; the run's validation data may have no labels.
    held = max(1, len(labels) // 10)
    kept = max(1, len(labels) - held)
    with constructing(config.seed):
        classifier = LatentClassifier(latents[:kept], labels[:kept], len(images.class_names))
    report = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: monitor.write_scalars("classifier", logs, epoch)
    )
    classifier.fit((latents[-held:], labels[-held:]), [report])
    return classifier


def _find_latents(images: ImageSet, graph: Graph, config: Any) -> np.ndarray:
    def latents(indices: np.ndarray) -> np.ndarray:
        chunk, seed = images.read(indices), config.seed + 2
        y = simulate(graph.operator, chunk, config.noise_std, seed, int(indices[0]))
        return graph(y)["latents"]

    chunks = map(latents, index_batches(len(images), graph.chunk_rows))
    return np.concatenate(list(progress.counted("Finding latents", len(images), chunks)))
