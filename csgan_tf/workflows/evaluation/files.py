"""The files that an evaluation writes. Imports no TensorFlow, so a command can check them first."""

from pathlib import Path

from csgan_tf.errors import InputError
from csgan_tf.paths import expanded

METRICS = "metrics.json"
COMPARISON, LATENTS, ERROR_CURVES = (
    "reconstructions.png",
    "latents.png",
    "error_by_measurements.png",
)
ALL = METRICS, COMPARISON, LATENTS, ERROR_CURVES


def as_folder(output: str | Path) -> str:
    if Path(expanded(output)).is_file():
        raise InputError(f"--output={output} is a file. Give a folder.")
    return expanded(output)


def clear(folder: str | Path) -> None:
    """An earlier evaluation's pictures would pass for those of the new scores."""
    for name in COMPARISON, LATENTS, ERROR_CURVES:
        Path(folder, name).unlink(missing_ok=True)
