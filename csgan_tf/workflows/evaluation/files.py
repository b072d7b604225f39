"""The files that an evaluation writes. Imports no TensorFlow, so a command can check them first."""

METRICS = "metrics.json"
COMPARISON, LATENTS, ERROR_CURVES = (
    "reconstructions.png",
    "latents.png",
    "error_by_measurements.png",
)
ALL = METRICS, COMPARISON, LATENTS, ERROR_CURVES
