"""A run as a SavedModel that needs neither this package nor Keras."""

from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from csgan_tf import atomic
from csgan_tf.errors import InputError
from csgan_tf.models.prior import UNKNOWN_NOISE
from csgan_tf.serving.graph import Endpoints, Tensors
from csgan_tf.serving.warmup import write_warmup_requests


def export_model(
    endpoints: Endpoints, export_dir: str | Path, versioned: bool = False, xla: bool = False
) -> Path:
    """Writes the SavedModel and returns its folder.

    With `versioned` that is the next numbered folder inside `export_dir`, as TensorFlow Serving
    expects. With `xla` the signatures are compiled, once for each batch size they meet.
    """
    destination = _destination(Path(export_dir), versioned)
    signatures = {
        name: tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(*specs)
        for name, (function, specs) in _signatures(endpoints).items()
    }
    module = tf.Module()
    # Only what recovery reads: no discriminator, no optimizer.
    used = {id(each): each for traced in signatures.values() for each in traced.variables}
    module.weights = list(used.values())
    with atomic.staged(destination) as staging:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(module, str(staging), signatures, options)
            write_warmup_requests(staging, endpoints.operator.num_measurements)
        except tf.errors.ResourceExhaustedError as error:
            raise InputError(
                f"The export does not fit ({error.message}). Free some space and run it again."
            ) from None
    return destination


def _signatures(endpoints: Endpoints) -> dict[str, tuple[Callable, list[tf.TensorSpec]]]:
    model, operator = endpoints.model, endpoints.operator
    m = operator.num_measurements
    rows = tf.TensorSpec([None, m], name="measurements")
    scalars = [tf.TensorSpec([], name=name) for name in ("noise_std", "gain")]
    # One function in the file serves all three signatures that reconstruct.
    reconstruct = tf.function(endpoints.reconstruct, autograph=False).get_concrete_function(
        rows, *scalars
    )

    def public(result: Tensors) -> Tensors:
        return {name: value for name, value in result.items() if name != "generated"}

    def blind(y: tf.Tensor) -> Tensors:
        return reconstruct(y, tf.constant(UNKNOWN_NOISE), tf.constant(1.0))

    def classify(y: tf.Tensor) -> Tensors:
        result = blind(y)
        probabilities = endpoints.probabilities(result)
        labels = tf.argmax(probabilities, axis=1)
        return {"probabilities": probabilities, "labels": labels, "valid": result["valid"]}

    signatures: dict[str, tuple[Callable, list[tf.TensorSpec]]] = {
        "serving_default": (lambda y: public(blind(y)), [rows]),
        "calibrated": (
            lambda y, noise_std, gain: public(reconstruct(y, noise_std, gain)),
            [rows, *scalars],
        ),
        "measure": (
            lambda images: {"measurements": operator.forward(images)},
            [tf.TensorSpec([None, *operator.image_shape], name="images")],
        ),
    }
    if model.can_generate:
        latents = tf.TensorSpec([None, model.config.latent_dim], name="latents")
        signatures["generate"] = lambda z: {"images": model.generate(z)}, [latents]
    if endpoints.classifier is not None or model.classifier is not None:
        signatures["classify"] = classify, [rows]
    if model.config.blocks:
        blocks = tf.TensorSpec([None, None, None, m], name="measurements")
        signatures["picture"] = lambda y: public(endpoints.picture(y)), [blocks]
    return signatures


def _destination(folder: Path, versioned: bool) -> Path:
    entries = list(folder.iterdir()) if folder.is_dir() else []
    versions = [int(entry.name) for entry in entries if entry.name.isdecimal()]
    is_taken = (folder / "saved_model.pb").exists() if versioned else bool(entries)
    if folder.is_file() or is_taken:
        raise InputError(
            f"{folder} is already in use. Give a new --export_dir; with --versioned, "
            "each export takes the next number inside it."
        )
    return folder / str(max(versions, default=0) + 1) if versioned else folder
