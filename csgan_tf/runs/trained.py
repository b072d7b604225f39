"""A trained run, opened for use. This is what `csgan_tf.load` returns."""

import copy
import dataclasses
import functools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from csgan_tf import runtime
from csgan_tf.archives import Arrays, read_arrays
from csgan_tf.config import CLASSIFIERS, FALLBACK, RECOVERY_SETTINGS, Config, OperatorSettings
from csgan_tf.errors import InputError
from csgan_tf.instrument.instrument import Measurements
from csgan_tf.instrument.operators import open_operator
from csgan_tf.instrument.verdict import Limits, Verdict
from csgan_tf.models.classifier import LatentClassifier
from csgan_tf.models.registry import build_model
from csgan_tf.models.state import Variables, named_variables, set_state
from csgan_tf.models.trainer import Trainer
from csgan_tf.recovery.fallback import Fallback
from csgan_tf.recovery.reconstructor import Reconstructor
from csgan_tf.runs.directory import RunDirectory
from csgan_tf.runs.migrations import weights_by_name
from csgan_tf.runs.rivals import Rivals, trial, winner
from csgan_tf.runs.run import Run
from csgan_tf.sensing.brightness import row_levels
from csgan_tf.sensing.operator import Operator
from csgan_tf.sensing.registry import load_operator
from csgan_tf.serving.export import Signatures

logger = logging.getLogger(__name__)


def inference_model(config: Config, operator: Operator, num_classes: int) -> Trainer:
    """Recovery is float32 however the run was trained."""
    return build_model(dataclasses.replace(config, precision="float32"), operator, num_classes)


def restore(variables: Variables, arrays: Arrays) -> None:
    """Sets the variables from a file of any format version."""
    set_state(variables, weights_by_name(arrays, list(variables)))


def digests_in(directory: RunDirectory) -> np.ndarray:
    """Of the images that the run was trained on, and the runs that it went on from."""
    seen = read_arrays(directory.seen_file)
    return np.concatenate([seen[name] for name in ("digests", "inherited") if name in seen])


def verdict_of(model: Trainer, operator: Operator, limits: Limits = Limits()) -> Verdict:  # noqa: B008
    """Under another operator, y is expected to be as much larger as it is for typical images."""
    scale = 1.0
    if operator is not model.operator:
        # Fewer or other patterns leave another error, and blunt the peaks.
        images, limits = model.typical_images(), Limits(limits.misfit_threshold)
        other, own = (
            row_levels(each.forward(images).numpy()) for each in (operator, model.operator)
        )
        scale = float(np.linalg.norm(other) / np.linalg.norm(own))
    typical, bright = scale * float(model.typical_rms), scale * float(model.bright_rms)
    return Verdict(limits, typical, bright, bool(model.trains_generator()))


class TrainedRun(Run):
    """The run's best weights. `settings` change how it recovers, as in `restarts=20`.

    Attributes:
        directory: its files.
        model: the Keras model.
    """

    def __init__(self, run_dir: str | Path, function: Any = None, **settings: Any) -> None:
        runtime.prepare_devices()
        self.directory = directory = RunDirectory(run_dir)
        description = directory.description()
        if fixed := settings.keys() - set(RECOVERY_SETTINGS):
            raise InputError(
                f"{', '.join(fixed)} cannot change after training; "
                f"{', '.join(RECOVERY_SETTINGS)} can."
            )
        description.config.check_names(settings, description.config.method)
        if not directory.best_file.exists():
            raise InputError(f"{run_dir} has no weights yet. Run its train command again.")

        def given(shape: tuple[int, int, int]) -> Operator:
            return open_operator(OperatorSettings(operator=function, image_shape=shape))

        operator = load_operator(directory.operator_file, None if function is None else given)
        super().__init__(dataclasses.replace(description.config, **settings), operator)
        self.class_names = description.class_names
        self.model = inference_model(self.config, operator, len(self.class_names))
        self.method, self._result = self.config.method, directory.result()
        restore(named_variables(self.model.networks()), read_arrays(directory.best_file))
        names = self._result.keys() & {field.name for field in dataclasses.fields(Limits)}
        self._limits = Limits(**{name: self._result[name] for name in names})
        if not self._result:
            logger.warning("%s is unfinished, so measurements are not checked for fit.", run_dir)
        self._classifier = None
        if directory.classifier_file.exists():
            arrays, count = read_arrays(directory.classifier_file), len(self.class_names)
            self._classifier = LatentClassifier(arrays["latents"], arrays["labels"], count)
            restore(self._classifier.variables(), arrays)
            self.classifiers = CLASSIFIERS
        elif self.model.classifier is not None:
            self.classifiers = CLASSIFIERS[:1]

    @property
    def noise_std(self) -> float:
        return self.model.noise_std * self.operator.entry_rms / self.model.operator.entry_rms

    @property
    def recoveries(self) -> tuple[str, ...]:
        return (FALLBACK,) * (self._rival is not None) + self.model.recoveries

    @property
    def own_recovery(self) -> str:
        return self.model.recoveries[0]

    def reconstructor(self, recovery: str | None = None) -> Reconstructor:
        if recovery not in (None, FALLBACK) or self._rival is None:
            return self.model.reconstructor(recovery)
        if "latent" not in self.model.recoveries:
            return self._rival
        return Fallback(self._rival, self.model.reconstructor("latent"))

    def verdict(self) -> Verdict:
        return verdict_of(self.model, self.operator, self._limits)

    def seen_digests(self) -> np.ndarray:
        return digests_in(self.directory)

    def reveals_pictures(self) -> bool:
        seen = read_arrays(self.directory.seen_file)
        count = len(np.unique(seen["digests"]))
        # A picture gives many different blocks.
        is_scarce = not self.config.blocks and 0 < count < self.model.pictures_to_hide()
        return is_scarce or bool(seen.get("reveals_pictures"))

    def with_operator(self, operator: Any, **settings: Any) -> Self:
        other = super().with_operator(operator, **settings)
        if other.operator.equals(self.model.operator):
            other.operator = self.model.operator
        vars(other).pop("_rival", None)
        return other

    def without_fallback(self) -> Self:
        """The same run, with its own pictures even where a rival's are better."""
        other = copy.copy(self)
        other._rival, other._graphs = None, {}
        return other

    def classify(
        self, measurements: Measurements, classifier: str = "network", **reading: Any
    ) -> np.ndarray:
        """Probabilities [N, classes]."""
        stream = self.stream(measurements, self.own_recovery, **reading)
        classified = self.classified(stream.results, classifier)
        return np.concatenate([each["probabilities"] for each in classified])

    def classified(self, results: Iterator[Arrays], classifier: str) -> Iterator[Arrays]:
        """Each result with its `probabilities`."""
        if not self.classifiers:
            raise InputError(
                f"{self.directory.path} has no classifier. Train to the end on labelled data, "
                "with --classifier."
            )
        if classifier not in self.classifiers:
            raise InputError(
                f"This run has no --classifier={classifier}; use {' or '.join(self.classifiers)}."
            )
        return (
            each | {"probabilities": self._probabilities(each, classifier).numpy()}
            for each in results
        )

    def generate(self, latents: np.ndarray) -> np.ndarray:
        """G(z) for latents [N, k]."""
        if "latent" not in self.model.recoveries:
            raise InputError(f"A {self.method} run has no generator. Train with --method=unrolled.")
        if np.shape(latents)[1:] != (self.config.latent_dim,):
            raise InputError(f"Latents must be an array of N x {self.config.latent_dim}.")
        return self.model.generate(tf.constant(latents, tf.float32)).numpy()

    @functools.cached_property
    def _rival(self) -> Reconstructor | None:
        """What beat the run on validation images. Under another operator, they compete again."""
        if not self.directory.rivals_file.exists():
            return None
        stored = Rivals.from_arrays(read_arrays(self.directory.rivals_file), self.model.operator)
        name = self._result.get("fallback")
        is_own = self.operator is self.model.operator
        if is_own and name is None:
            return None
        rivals = stored.under(self.operator, self.model.floor_level)
        if not is_own and stored.images is not None:
            error = trial(self.operator, stored.images, self.noise_std)
            errors = {name: error(each) for name, each in rivals.items()}
            name = winner(error(self.model.reconstructor()), errors)
        if name is None:
            return None
        logger.warning(
            "On validation images `%s` beats this run, so its pictures are used. --recovery=%s "
            "gives the run's own.",
            name,
            self.own_recovery,
        )
        return rivals[name]

    def _probabilities(self, result: dict[str, Any], kind: str = "network") -> tf.Tensor:
        images, latents = (tf.convert_to_tensor(result[name]) for name in ("images", "latents"))
        if self._classifier is not None:
            return self._classifier.probabilities(latents, kind)
        assert self.model.classifier is not None
        return tf.nn.softmax(self.model.classifier(images, latents))

    def _add_signatures(self, signatures: Signatures) -> None:
        if self.model.can_generate:
            signatures.add_generate(self.model.generate, self.config.latent_dim)
        if self.classifiers:
            signatures.add_classify(self.graph(self.own_recovery), self._probabilities)


def load(run_dir: str | Path, operator: Any = None, **settings: Any) -> TrainedRun:
    """Opens a trained run. One that was trained under a Python function needs that `operator`."""
    run = TrainedRun(run_dir, operator, **settings)
    return run if operator is None else run.with_operator(operator)
