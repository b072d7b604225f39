"""A run as a SavedModel that needs neither this package nor Keras."""

from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from csgan_tf import atomic
from csgan_tf.errors import InputError
from csgan_tf.paths import expanded
from csgan_tf.recovery.observation import UNKNOWN_NOISE
from csgan_tf.serving.graph import Graph, Tensors
from csgan_tf.serving.warmup import write_warmup_requests


class Signatures:
    """The functions of an export by name, each with the specifications of its inputs."""

    def __init__(self, graph: Graph) -> None:
        self.graph, operator = graph, graph.operator
        self._rows = tf.TensorSpec([None, operator.num_measurements], name="measurements")
        # Of any rank: scalars, or the one value a row that a server needs to batch requests.
        settings = [tf.TensorSpec(None, name=name) for name in ("noise_std", "gain")]
        images = tf.TensorSpec([None, *operator.image_shape], name="images")
        self.functions: dict[str, tuple[Callable, list[tf.TensorSpec]]] = {
            "serving_default": (lambda y: _public(_blind(graph, y)), [self._rows]),
            "calibrated": (
                lambda y, noise_std, gain: _public(graph.calibrated(y, noise_std, gain)),
                [self._rows, *settings],
            ),
            "measure": (lambda images: {"measurements": operator.forward(images)}, [images]),
        }

    def add_picture(self) -> None:
        blocks = tf.TensorSpec([None, None, *self._rows.shape], name="measurements")
        self.functions["picture"] = lambda y: _public(self.graph.pictures(y)), [blocks]

    def add_generate(self, generate: Callable[[tf.Tensor], tf.Tensor], latent_dim: int) -> None:
        latents = tf.TensorSpec([None, latent_dim], name="latents")
        self.functions["generate"] = lambda z: {"images": generate(z)}, [latents]

    def add_classify(self, graph: Graph, probabilities_of: Callable[[Tensors], tf.Tensor]) -> None:
        def classify(y: tf.Tensor) -> Tensors:
            result = _blind(graph, y)
            probabilities = probabilities_of(result)
            labels = tf.argmax(probabilities, axis=1)
            return {"probabilities": probabilities, "labels": labels, "valid": result["valid"]}

        self.functions["classify"] = classify, [self._rows]


def export_graph(
    signatures: Signatures, export_dir: str | Path, versioned: bool = False, xla: bool = False
) -> Path:
    """Writes the SavedModel and returns its folder.

    With `versioned` that is the next numbered folder inside `export_dir`, as TensorFlow Serving
    expects. With `xla` the signatures are compiled, once for each batch size they meet.
    """
    destination = _destination(Path(expanded(export_dir)), versioned)
    operator = signatures.graph.operator
    if xla:
        operator.check_compiles()
    functions = {
        name: tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(*specs)
        for name, (function, specs) in signatures.functions.items()
    }
    module = tf.Module()
    # Only what recovery reads: no discriminator, no optimizer.
    used = {id(each): each for traced in functions.values() for each in traced.variables}
    module.weights = list(used.values())
    with atomic.staged(destination) as staging:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(module, str(staging), functions, options)
            write_warmup_requests(staging, operator.num_measurements)
        except tf.errors.ResourceExhaustedError as error:
            raise InputError(
                f"The export does not fit ({error.message}). Free some space and run it again."
            ) from None
    return destination


def _blind(graph: Graph, y: tf.Tensor) -> Tensors:
    return graph.calibrated(y, tf.constant(UNKNOWN_NOISE), tf.constant(1.0))


def _public(result: Tensors) -> Tensors:
    return {name: value for name, value in result.items() if name != "generated"}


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
