"""The commands that go from files to files, in flat memory."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf.data import outputs
from csgan_tf.errors import InputError
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.runs.run import Run
from csgan_tf.runs.streaming import Reading, open_corrected
from csgan_tf.sensing.noise import default_noise_std
from csgan_tf.sensing.operator import Operator
from csgan_tf.serving.recoverer import Arrays
from csgan_tf.workflows import progress
from csgan_tf.workflows.evaluation.simulation import Scene, Simulation

logger = logging.getLogger(__name__)
_CHUNK_PIXELS = 2**20


def measure_to_file(run: Run, output: str, **scene: Any) -> None:
    """Writes y [N, m], complex for a complex operator; with blocks, [P, rows, columns, m]."""
    simulation = Simulation(run, Scene(**scene))
    count = len(simulation.images)
    if run.config.blocks and Path(output).suffix.lower() == ".csv":
        raise InputError("A CSV file cannot hold a grid of blocks. Give --output a .npy file.")
    chunks = (_as_saved(y, run.operator) for _, y in simulation.chunks())
    outputs.write_rows(output, count, progress.counted("Measuring", count, chunks))
    logger.info(
        "Wrote measurements of %d images of split %s to %s.", count, simulation.split, output
    )


def reconstruct_to_file(
    run: Run, measurements: str, output: str, recovery: str | None = None, **reading: Any
) -> None:
    count, results = run.stream(measurements, recovery, **reading)
    _write_images(output, count, results)


def classify_to_file(
    run: Run, measurements: str, output: str, classifier: str = "network", **reading: Any
) -> None:
    count, results = run.stream(measurements, **reading)
    chunks = progress.counted("Classifying", count, run.probabilities(results, classifier))
    outputs.write_classes(output, run.class_names, chunks)
    logger.info("Wrote %d classes to %s.", count, output)


def solve_to_file(
    operator: Operator, baseline: str, measurements: str, output: str, **reading: Any
) -> None:
    """Reconstructs with a baseline that needs no training, and so no run."""
    usable = [name for name, kind in BASELINES.items() if not kind.needs_training]
    if baseline not in usable:
        raise InputError(f"--baseline={baseline} cannot run untrained; use {', '.join(usable)}.")
    options = Reading(**reading)
    file = open_corrected(operator, measurements, options)
    if options.gain == "auto" or options.block_positions is not None or file.grid:
        raise InputError("--gain=auto and pictures in blocks need a trained run; drop --baseline.")
    noise_std = default_noise_std(operator)
    if options.noise_std is not None:
        noise_std = options.noise_std / abs(file.gain)
    solver = BASELINES[baseline](operator)
    chunks = file.chunks(_chunk_rows(operator))
    results = ({"images": solver.reconstruct(y, noise_std)} for y in chunks)
    _write_images(output, len(file), results)


def patterns_to_file(operator: Operator, output: str) -> None:
    """Writes the rows of A in display order. PNGs span black to white, and the scale is logged."""
    m, size = operator.num_measurements, _chunk_rows(operator)

    def chunks(start: int = 0, stop: int = m) -> Iterator[np.ndarray]:
        return (operator.patterns(at, min(at + size, stop)) for at in range(start, stop, size))

    if not Path(output).suffix:
        low = min(0.0, *(chunk.min() for chunk in chunks()))
        span = max(0.0, *(chunk.max() for chunk in chunks())) - low
        pictures = ({"images": (chunk - low) / span} for chunk in chunks())
        outputs.write_reconstructions(output, m, pictures)
        logger.info("Black stands for %.4g and white for %.4g.", low, low + span)
    elif operator.is_complex:
        parts = zip(chunks(0, m // 2), chunks(m // 2, m), strict=True)
        outputs.write_rows(output, m // 2, (real + 1j * imag for real, imag in parts), "patterns")
    else:
        outputs.write_rows(output, m, chunks(), "patterns")
    logger.info("Wrote the patterns to %s.", output)


def _write_images(output: str, count: int, results: Iterator[Arrays]) -> None:
    outputs.write_reconstructions(output, count, progress.counted("Reconstructing", count, results))
    logger.info("Wrote %d images to %s.", count, output)


def _chunk_rows(operator: Operator) -> int:
    return max(1, _CHUNK_PIXELS // math.prod(operator.image_shape))


def _as_saved(y: np.ndarray, operator: Operator) -> np.ndarray:
    if not operator.is_complex:
        return y
    real, imaginary = np.split(y, 2, axis=-1)
    return real + 1j * imaginary
