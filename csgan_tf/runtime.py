"""Starting TensorFlow: without its log noise, with GPU memory growth, and choices by device."""

import contextlib
import functools
import gc
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from csgan_tf.errors import InputError

STRATEGIES = ("single", "mirrored", "multi_worker")
# TensorFlow and Keras import these if they can, for features that no command uses.
_EXTRAS = ("matplotlib", "pandas", "scipy", "sklearn", "fsspec")
_WIDE = 64  # channels or units, from which one operation keeps several cores busy
logger = logging.getLogger(__name__)


def choose_keras_backend() -> None:
    """Keras reads its backend once, when it is imported."""
    if "keras" in sys.modules:
        return
    if (chosen := os.environ.get("KERAS_BACKEND") or "tensorflow") != "tensorflow":
        logger.warning("KERAS_BACKEND=%s is passed over, since csgan_tf needs TensorFlow.", chosen)
    os.environ["KERAS_BACKEND"] = "tensorflow"


def check_keras_backend() -> None:
    if "keras" in sys.modules and (name := sys.modules["keras"].backend.backend()) != "tensorflow":
        raise InputError(
            f"Keras was started on {name}, and csgan_tf needs it on TensorFlow. Import csgan_tf "
            "first, or set KERAS_BACKEND=tensorflow."
        )


def import_quietly() -> None:
    """Imports TensorFlow. Its first lines ignore every log setting, so stderr is muted for them."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with _muted_stderr():
        if "tensorflow" not in sys.modules:
            _import_quickly()
        import tensorflow as tf

        prepare_devices()
    tf.get_logger().setLevel(logging.ERROR)
    gpus = tf.config.list_physical_devices("GPU")
    logger.info("Running on %s.", f"{len(gpus)} GPU" if gpus else "the CPU")


def favour_batches(width: int) -> None:
    """Suits the CPU to layers this wide, unless TensorFlow has been imported already."""
    if "tensorflow" in sys.modules:
        return
    # TensorFlow leaves oneDNN off without AVX-512, yet batches go up to twice as fast with it.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if width < _WIDE:
        import joblib  # Unlike os.cpu_count, it knows a container's limits.

        # Cores do more by running operations side by side than by sharing one this small.
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, joblib.cpu_count() // 2)))


def favour_large_pictures() -> None:
    """Has TensorFlow keep freed memory. Large blocks would be mapped and zeroed anew each time."""
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")


def prepare_devices() -> None:
    """Full float32, and memory that grows as it is needed. Both hold for the whole process."""
    import tensorflow as tf

    # Recent GPUs would otherwise round float32 products to three digits, y = A x among them.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    # A program that has already used its GPUs has made this choice for itself.
    with contextlib.suppress(RuntimeError, ValueError):
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


def device_choices(wide_layers: bool = False) -> dict[str, str]:
    """What `auto` means. On a CPU, XLA is far slower, and only wide layers gain by bfloat16."""
    import tensorflow as tf

    capabilities = [
        tf.config.experimental.get_device_details(gpu).get("compute_capability", (0, 0))
        for gpu in tf.config.list_physical_devices("GPU")
    ]
    has_bfloat16 = (
        min(capabilities) >= (8, 0) if capabilities else wide_layers and _cpu_has_bfloat16()
    )
    return {
        "precision": "mixed_bfloat16" if has_bfloat16 else "float32",
        "xla": "on" if capabilities else "off",
    }


@functools.cache
def lone_pictures_are_slow() -> bool:
    """Without AVX-512, oneDNN convolves a batch of one some 700 times slower than one of two."""
    import tensorflow as tf

    return _uses_onednn() and not _cpu_has("avx512f") and not tf.config.list_physical_devices("GPU")


def _cpu_has_bfloat16() -> bool:
    """Without the instructions, or without oneDNN to use them, it is emulated and very slow."""
    return _uses_onednn() and _cpu_has("avx512_bf16")


def _uses_onednn() -> bool:
    """Nothing public tells, and it depends on the processor and the system too."""
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return IsMklEnabled()


def _cpu_has(feature: str) -> bool:
    return sys.platform == "linux" and feature in Path("/proc/cpuinfo").read_text().split()


def check_cluster_role() -> None:
    """TensorFlow counts an evaluator as a chief, so it would lock the run and train alone."""
    import tensorflow as tf

    try:
        role = tf.distribute.cluster_resolver.TFConfigClusterResolver().task_type
    except ValueError as error:
        raise InputError(f"TF_CONFIG is not JSON ({error}); see docs/run-format.md.") from None
    if role not in (None, "chief", "worker"):
        raise InputError(
            f"TF_CONFIG gives this process the type {role}, but only a chief and workers train, "
            "and the chief validates. Start no such task."
        )


def create_strategy(name: str) -> object:
    """A tf.distribute strategy. Call it before any other TensorFlow operation."""
    import tensorflow as tf

    if name == "single":
        return tf.distribute.get_strategy()
    return _distributed_strategy(name)


@functools.cache
def _distributed_strategy(name: str) -> object:
    """One for the whole process: a second would reuse the first's collective keys, and abort."""
    import tensorflow as tf

    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    if name != "multi_worker":
        raise InputError(f"--strategy={name} is unknown; use {', '.join(STRATEGIES)}.")
    if "TF_CONFIG" not in os.environ:
        raise InputError(
            "--strategy=multi_worker needs the cluster in TF_CONFIG; see docs/run-format.md."
        )
    return tf.distribute.MultiWorkerMirroredStrategy()


def _import_quickly() -> None:
    hidden = [name for name in _EXTRAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import.
    # Modules live until the end, so searching them for garbage is wasted, now and later.
    gc.disable()
    try:
        importlib.import_module("tensorflow")
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]


@contextlib.contextmanager
def _muted_stderr() -> Iterator[None]:
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
