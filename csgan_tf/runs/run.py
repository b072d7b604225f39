"""A trained run, opened for use. This is what `csgan_tf.load` returns."""

import copy
import dataclasses
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import runtime
from csgan_tf.config import CLASSIFIERS, RECOVERY_SETTINGS, Config
from csgan_tf.errors import InputError
from csgan_tf.instrument.operators import first_rows
from csgan_tf.models.classifier import LatentClassifier
from csgan_tf.models.prior import Prior
from csgan_tf.models.registry import build_model
from csgan_tf.models.state import set_state
from csgan_tf.runs.directory import RunDirectory, read_arrays
from csgan_tf.runs.streaming import Measurements, Reading, Stream, reconstruct_stream
from csgan_tf.sensing.matrix import MatrixOperator
from csgan_tf.sensing.noise import simulate
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import load_operator
from csgan_tf.serving.export import export_model
from csgan_tf.serving.graph import Endpoints
from csgan_tf.serving.recoverer import Arrays, Recoverer, concatenated

logger = logging.getLogger(__name__)


def inference_model(config: Config, operator: Operator, num_classes: int) -> Prior:
    """Recovery is float32 however the run was trained."""
    return build_model(dataclasses.replace(config, precision="float32"), operator, num_classes)


class Run:
    """The run's best weights. `settings` change how it recovers, as in `restarts=20`.

    Attributes:
        config: the resolved configuration.
        operator: the operator that measurements are taken to come from.
        model: the Keras model.
        class_names: in the order of `classify`'s columns; empty without labels.
    """

    def __init__(self, run_dir: str | Path, **settings: Any) -> None:
        runtime.allow_memory_growth()
        self.directory = RunDirectory(run_dir)
        description = self.directory.description()
        if fixed := settings.keys() - set(RECOVERY_SETTINGS):
            raise InputError(
                f"{', '.join(fixed)} cannot change after training; "
                f"{', '.join(RECOVERY_SETTINGS)} can."
            )
        if not self.directory.best_file.exists():
            raise InputError(f"{run_dir} has no weights yet. Run its train command again.")
        self.config = dataclasses.replace(description.config, **settings)
        self.class_names = description.class_names
        self.operator = load_operator(self.directory.operator_file)
        self.model = inference_model(self.config, self.operator, len(self.class_names))
        set_state(self.model.networks(), read_arrays(self.directory.best_file))
        self._threshold = self.directory.result().get("misfit_threshold", math.inf)
        if math.isinf(self._threshold):
            logger.warning("%s is unfinished, so measurements are not checked for fit.", run_dir)
        self._classifier = None
        if self.directory.classifier_file.exists():
            arrays = read_arrays(self.directory.classifier_file)
            self._classifier = LatentClassifier.from_arrays(arrays, len(self.class_names))
        self._recoverers: dict[tuple[str, Operator, bool], Recoverer] = {}

    @property
    def classifiers(self) -> tuple[str, ...]:
        """The values that `classify` takes for `classifier`."""
        if self._classifier is not None:
            return CLASSIFIERS
        return CLASSIFIERS[:1] if self.model.classifier is not None else ()

    @property
    def noise_std(self) -> float:
        """The noise floor, in the units of this operator's y."""
        return self.model.noise_std * self.operator.entry_rms / self.model.operator.entry_rms

    def with_operator(self, operator: Operator | np.ndarray) -> "Run":
        """The same prior for measurements from another operator, or a matrix [m, n]."""
        shape = self.operator.image_shape
        if not isinstance(operator, Operator):
            operator = MatrixOperator(np.asarray(operator), shape)
        if operator.image_shape != shape:
            raise InputError(
                f"The operator is for images of {operator.image_shape} and the run for {shape}. "
                "Give an operator for the run's shape."
            )
        other = copy.copy(self)
        own = operator.fingerprint() == self.model.operator.fingerprint()
        other.operator = self.model.operator if own else operator
        return other

    def with_first_rows(self, count: int) -> "Run":
        """The same prior for only the first `count` measurements."""
        return self.with_operator(first_rows(self.operator, count))

    def measure(
        self, images: np.ndarray, noise_std: float | None = None, seed: int = 0
    ) -> np.ndarray:
        """Simulates y [N, m] for images [N, H, W, C] in [0, 1], by default at the noise floor."""
        images, shape = np.asarray(images), self.operator.image_shape
        if images.shape[1:] != shape or not np.all((images >= 0) & (images <= 1)):
            raise InputError(f"Images must be an array of N x {shape} with values in [0, 1].")
        level = self.noise_std if noise_std is None else noise_std
        return simulate(self.operator, images, level, seed)

    def reconstruct(
        self, measurements: Measurements, recovery: str | None = None, **reading: Any
    ) -> np.ndarray:
        """Images [N, H, W, C] from an array or file of y. `reading` holds `Reading`'s fields."""
        results = self.stream(measurements, recovery, **reading).results
        return concatenated({"images": result["images"]} for result in results)["images"]

    def recover(
        self, measurements: Measurements, recovery: str | None = None, **reading: Any
    ) -> Arrays:
        """As `reconstruct`, with `images`, `generated`, `latents`, `misfit` and `valid`."""
        return concatenated(self.stream(measurements, recovery, **reading).results)

    def stream(
        self, measurements: Measurements, recovery: str | None = None, **reading: Any
    ) -> Stream:
        """As `recover`, a chunk at a time, for files bigger than memory."""
        return reconstruct_stream(self.recoverer(recovery), measurements, Reading(**reading))

    def classify(
        self, measurements: Measurements, classifier: str = "network", **reading: Any
    ) -> np.ndarray:
        """Probabilities [N, classes]."""
        stream = self.stream(measurements, **reading)
        return np.concatenate(list(self.probabilities(stream.results, classifier)))

    def probabilities(self, results: Iterator[Arrays], classifier: str) -> Iterator[np.ndarray]:
        if not self.classifiers:
            raise InputError(
                f"{self.directory.path} has no classifier. Train to the end on labelled data, "
                "with --classifier."
            )
        if classifier not in self.classifiers:
            raise InputError(
                f"This run has no --classifier={classifier}; use {' or '.join(self.classifiers)}."
            )
        return (self.recoverer().probabilities(result, classifier) for result in results)

    def generate(self, latents: np.ndarray) -> np.ndarray:
        """G(z) for latents [N, k]."""
        if np.shape(latents)[1:] != (self.config.latent_dim,):
            raise InputError(f"Latents must be an array of N x {self.config.latent_dim}.")
        return self.model.generate(tf.constant(latents, tf.float32)).numpy()

    def export(
        self,
        export_dir: str | Path,
        recovery: str | None = None,
        versioned: bool = False,
        xla: bool = False,
    ) -> Path:
        """Writes a SavedModel, and returns its folder."""
        return export_model(self.recoverer(recovery).endpoints, export_dir, versioned, xla)

    def recoverer(self, recovery: str | None = None, repeatable: bool = True) -> Recoverer:
        key = (
            self.model.checked_recovery(recovery),
            self.operator,
            repeatable or not self.model.searches,
        )
        if key not in self._recoverers:
            endpoints = Endpoints(self.model, self._threshold, self._classifier, *key)
            self._recoverers[key] = Recoverer(endpoints)
        return self._recoverers[key]


def load(run_dir: str | Path, **settings: Any) -> Run:
    """Opens a trained run."""
    return Run(run_dir, **settings)
