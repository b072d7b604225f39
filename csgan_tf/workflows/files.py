"""The commands that go from files to files, in flat memory."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from csgan_tf import complex_rows, progress
from csgan_tf.chunks import in_chunks
from csgan_tf.data import outputs
from csgan_tf.data.decoding import TIFF_SUFFIXES
from csgan_tf.errors import InputError
from csgan_tf.runs.run import Run
from csgan_tf.runs.trained import TrainedRun
from csgan_tf.sensing.operator import Operator
from csgan_tf.workflows.evaluation.simulation import Scene, Simulation

logger = logging.getLogger(__name__)


def measure_to_file(run: Run, output: str, **scene: Any) -> None:
    """Writes y [N, m], complex for a complex operator; with blocks, [P, rows, columns, m].

    A blur gives pictures, which tell `reconstruct` their size.
    """
    simulation = Simulation(run, Scene(**scene))
    count = len(simulation.images)
    if run.config.blocks and Path(output).suffix.lower() == ".csv":
        raise InputError("A CSV file cannot hold a grid of blocks. Give --output a .npy file.")
    chunks = (run.operator.as_saved(y) for _, y in simulation.chunks())
    outputs.write_rows(output, count, progress.counted("Measuring", count, chunks))
    logger.info(
        "Wrote measurements of %d images of split %s to %s.", count, simulation.split, output
    )


def reconstruct_to_file(
    run: Run, measurements: str, output: str, recovery: str | None = None, **reading: Any
) -> None:
    count, results = run.stream(measurements, recovery, once=True, **reading)
    outputs.write_reconstructions(output, count, progress.counted("Reconstructing", count, results))
    logger.info("Wrote %d images to %s.", count, output)


def classify_to_file(
    run: TrainedRun, measurements: str, output: str, classifier: str = "network", **reading: Any
) -> None:
    count, results = run.stream(measurements, run.own_recovery, once=True, **reading)
    chunks = progress.counted("Classifying", count, run.classified(results, classifier))
    outputs.write_classes(output, run.class_names, chunks)
    logger.info("Wrote %d classes to %s.", count, output)


def patterns_to_file(operator: Operator, output: str) -> None:
    """Writes the rows of A in display order. PNGs span black to white, and the scale is logged."""
    m = operator.num_measurements
    everything = np.arange(m)

    def chunks(rows: np.ndarray = everything) -> Iterable[np.ndarray]:
        parts = in_chunks(rows, operator.image_shape)
        return progress.if_long("Making patterns", len(parts), map(operator.rows, parts), "chunk")

    if not Path(output).suffix:
        extremes = [0.0, *(end for chunk in chunks() for end in (chunk.min(), chunk.max()))]
        low, span = min(extremes), max(extremes) - min(extremes)
        pictures = ({"images": (chunk - low) / span} for chunk in chunks())
        outputs.write_reconstructions(output, m, pictures)
        logger.info("Black stands for %.4g and white for %.4g.", low, low + span)
    elif Path(output).suffix.lower() in TIFF_SUFFIXES:
        outputs.write_reconstructions(output, m, ({"images": chunk} for chunk in chunks()))
    elif operator.is_complex:
        parts = zip(*map(chunks, complex_rows.parts(everything)), strict=True)
        outputs.write_rows(output, m // 2, (real + 1j * imag for real, imag in parts), "patterns")
    else:
        outputs.write_rows(output, m, chunks(), "patterns")
    logger.info("Wrote the patterns to %s.", output)
