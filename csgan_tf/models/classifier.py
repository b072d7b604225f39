"""The paper's classifiers on z: LeNet, and a vote of the 50 nearest training latents."""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from csgan_tf.models.optimizer import Trapezoid
from csgan_tf.models.state import Variables, get_state, named_variables
from csgan_tf.networks.classifiers import lenet

_NEIGHBOURS = 50
_EPOCHS, _BATCH = 30, 64


class LatentClassifier:
    """Both classifiers, for latents that were found without labels."""

    def __init__(self, latents: np.ndarray, labels: np.ndarray, num_classes: int) -> None:
        self.latents, self.labels, self.num_classes = latents, labels, num_classes
        self.network = lenet(latents.shape[1], num_classes)
        self._mean, self._std = latents.mean(axis=0), latents.std() + 1e-6

    def fit(
        self,
        validation: tuple[np.ndarray, np.ndarray],
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        """Trains LeNet for the paper's 30 epochs and keeps the best on (latents, labels)."""
        steps = _EPOCHS * math.ceil(len(self.labels) / _BATCH)
        self.network.compile(
            # Without decay, LeNet learns by heart the searches that ended in a wrong class.
            keras.optimizers.AdamW(Trapezoid(2e-3, steps), weight_decay=0.3),
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=["accuracy"],
            jit_compile=False,
        )
        keep_best = keras.callbacks.EarlyStopping(
            "val_accuracy", patience=_EPOCHS, restore_best_weights=True
        )
        examples = tf.data.Dataset.from_tensor_slices(
            (self._standardized(self.latents), self.labels)
        )
        self.network.fit(
            examples.shuffle(len(self.labels), seed=0).batch(_BATCH),
            shuffle=False,
            epochs=_EPOCHS,
            validation_data=(self._standardized(validation[0]), validation[1]),
            callbacks=[keep_best, *callbacks],
            verbose=0,
        )

    def probabilities(self, z: tf.Tensor, kind: str = "network") -> tf.Tensor:
        if kind == "network":
            return tf.nn.softmax(self.network(self._standardized(z)))
        # |z|² is the same for every candidate, so it is left out of the distance.
        closeness = 2 * z @ self.latents.T - np.square(self.latents).sum(axis=1)
        nearest = tf.math.top_k(closeness, min(_NEIGHBOURS, len(self.labels))).indices
        return tf.reduce_mean(tf.one_hot(tf.gather(self.labels, nearest), self.num_classes), axis=1)

    def variables(self) -> Variables:
        return named_variables({"lenet": self.network})

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"latents": self.latents, "labels": self.labels, **get_state(self.variables())}

    def _standardized(self, z: tf.Tensor) -> tf.Tensor:
        return (z - self._mean) / self._std
