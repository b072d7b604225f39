"""The files that an evaluation writes. Imports no TensorFlow, so a command can check them first."""

from pathlib import Path

METRICS = "metrics.json"
COMPARISON, LATENTS, ERROR_CURVES = (
    "reconstructions.png",
    "latents.png",
    "error_by_measurements.png",
)
ALL = METRICS, COMPARISON, LATENTS, ERROR_CURVES


def clear(folder: str | Path) -> None:
    """An earlier evaluation's pictures would pass for those of the new scores."""
    for name in COMPARISON, LATENTS, ERROR_CURVES:
        Path(folder, name).unlink(missing_ok=True)
