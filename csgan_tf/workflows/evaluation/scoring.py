"""A run's error beside the baselines', on the same A, y and images."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from csgan_tf import progress
from csgan_tf.archives import Arrays, write_json
from csgan_tf.chunks import rows_per_chunk
from csgan_tf.data.images.sources import ImageSet, open_split
from csgan_tf.data.outputs import std_as_picture
from csgan_tf.data.reading import shape_text
from csgan_tf.errors import InputError
from csgan_tf.metrics import psnr
from csgan_tf.models.randomness import Draws
from csgan_tf.models.vae import Vae
from csgan_tf.recovery.baselines.baseline import Baseline
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.recovery.compressed_classifiers import COMPRESSED_CLASSIFIERS
from csgan_tf.recovery.fallback import Fallback
from csgan_tf.runs.run import Run
from csgan_tf.runs.trained import TrainedRun
from csgan_tf.sensing.noise import simulate
from csgan_tf.serving.graph import Graph
from csgan_tf.workflows.evaluation import figures, files
from csgan_tf.workflows.evaluation.simulation import Scene, Simulation
from csgan_tf.workflows.sampling import data_spec, sample_images

logger = logging.getLogger(__name__)

Metrics = dict[str, Any]
_TUNING_PIXELS = 40_000
_LEAST_TUNING_IMAGES = 8
_FITTING_IMAGES = 50_000


@dataclasses.dataclass
class _Tally:
    """One method's errors so far, and its first images."""

    mse: list[float] = dataclasses.field(default_factory=list)
    ssim: list[float] = dataclasses.field(default_factory=list)
    shown: list[np.ndarray] = dataclasses.field(default_factory=list)

    def add(self, estimates: np.ndarray, originals: np.ndarray) -> None:
        estimates = estimates[:, : originals.shape[1], : originals.shape[2]]
        window = min(11, *originals.shape[1:3])
        self.mse += np.square(estimates - originals).mean(axis=(1, 2, 3)).tolist()
        self.ssim += tf.image.ssim(estimates, originals, 1.0, window).numpy().tolist()
        self.shown += list(estimates[: figures.SHOWN - len(self.shown)].copy())

    def summary(self) -> dict[str, float]:
        mse = np.array(self.mse)
        scores = {"mse": mse, "psnr": psnr(mse), "ssim": np.array(self.ssim)}
        return {name: float(np.mean(values)) for name, values in scores.items()}


@dataclasses.dataclass
class _Trust:
    """How truthful `std` has been so far, and its first maps."""

    expected: list[float] = dataclasses.field(default_factory=list)
    covered: list[float] = dataclasses.field(default_factory=list)
    shown: list[np.ndarray] = dataclasses.field(default_factory=list)

    def add(self, result: Arrays, originals: np.ndarray) -> None:
        if "std" not in result:
            return
        window = np.s_[:, : originals.shape[1], : originals.shape[2]]
        std, errors = result["std"][window], abs(result["images"][window] - originals)
        self.expected += np.square(std).mean(axis=(1, 2, 3)).tolist()
        self.covered += np.mean(errors <= 2 * std, axis=(1, 2, 3)).tolist()
        self.shown += list(std_as_picture(std[: figures.SHOWN - len(self.shown)]))

    def summary(self) -> Metrics:
        scores = {"expected_mse": self.expected, "within_two_std": self.covered}
        return {name: float(np.mean(values)) for name, values in scores.items() if values}


def evaluate(
    run: Run, baselines: Sequence[str] = (), output: str | Path | None = None, **scene: Any
) -> Metrics:
    """Scores each of the run's recoveries and each baseline. `scene` holds `Scene`'s fields.

    The baselines are told the noise level and the run is not. With `output`, that folder gets
    metrics.json, reconstructions.png and, for labelled data, latents.png.
    """
    known = [*BASELINES, *COMPRESSED_CLASSIFIERS]
    if unknown := [name for name in baselines if name not in known]:
        raise InputError(f"There is no baseline {unknown[0]}; use any of {', '.join(known)}.")
    output = None if output is None else files.as_folder(output)
    simulation = Simulation(run, Scene(**scene), for_scores=True)
    images = simulation.images
    labels = _labels_of_run(run, images)
    solvers = {name: _tuned(name, simulation) for name in baselines if name in BASELINES}
    graphs = {name: Graph(solver, run.operator) for name, solver in solvers.items()}
    recoveries = {name: _graph_for_scores(run, name) for name in run.recoveries if name != "latent"}
    classifiers = _classifiers(simulation, baselines) if labels is not None else {}

    tallies: dict[str, _Tally] = {}
    predictions: dict[str, list[np.ndarray]] = {name: [] for name in classifiers}
    originals: list[np.ndarray] = []
    latents, shapes, trust, valid = [], set(), _Trust(), []
    with progress.bar("Evaluating", len(images)) as bar:
        for chunk, y in simulation.chunks(run.graph(run.own_recovery).chunk_rows):
            results = {name: graph(y) for name, graph in recoveries.items()}
            result = results[run.own_recovery]
            estimates = {"latent": result["generated"]} if "generated" in result else {}
            estimates |= {name: each["images"] for name, each in results.items()}
            for name, graph in graphs.items():
                estimates[name] = graph(y, simulation.noise_std)["images"]
            for name, estimate in estimates.items():
                tallies.setdefault(name, _Tally()).add(estimate, chunk)
            for name, classify in classifiers.items():
                predictions[name].append(classify(y, result))
            originals += list(chunk[: figures.SHOWN - len(originals)].copy())
            latents += [result["latents"]] if "latents" in result else []
            trust.add(result, chunk)
            valid.append(result["valid"].ravel())
            shapes.add(chunk.shape[1:])
            bar.update(len(chunk))

    metrics: Metrics = {
        "method": run.method,
        "split": simulation.split,
        "num_images": len(images),
        "image_shape": list(shapes.pop()) if len(shapes) == 1 else None,
        "block_shape": list(run.operator.image_shape) if run.config.blocks else None,
        "crop": images.crop,
        "pixel_scale": [0, 1],
        "pixel_range": [float(each) for each in images.pixel_range],
        "num_measurements": run.operator.num_measurements,
        "noise_std": simulation.noise_std,
        "reconstruction": {name: tally.summary() for name, tally in tallies.items()},
        "trust": {"valid": float(np.concatenate(valid).mean()), **trust.summary()},
        "accuracy": {
            name: float(np.mean(np.concatenate(guesses) == labels))
            for name, guesses in predictions.items()
        },
        "baseline_settings": {name: solver.settings for name, solver in solvers.items()},
    }
    if isinstance(run, TrainedRun) and isinstance(run.model, Vae) and not run.config.blocks:
        metrics["elbo"] = _mean_elbo(run.model, simulation)
    if output is not None:
        rows = {"original": originals} | {
            _title(name): each.shown for name, each in tallies.items()
        }
        rows |= {"std": trust.shown} if trust.shown else {}
        files.clear(output)
        write_json(Path(output, files.METRICS), metrics)
        figures.comparison(Path(output, files.COMPARISON), rows)
        if latents and images.labels is not None and not run.config.blocks:
            points = np.concatenate(latents)
            figures.latent_space(
                Path(output, files.LATENTS), points, images.labels, images.class_names
            )
    return metrics


def format_table(metrics: Metrics) -> str:
    shape, block, (black, white) = (
        metrics[name] for name in ("image_shape", "block_shape", "pixel_range")
    )
    size = shape_text(shape) if shape else "several sizes"
    size += f" in blocks of {shape_text(block)}" if block else ""
    lines = [
        f"{metrics['method']}, m = {metrics['num_measurements']}, "
        f"noise {metrics['noise_std']:.3g}, {metrics['num_images']} images "
        f"of split {metrics['split']}",
        f"images of {size}; crop: {metrics['crop']}; "
        f"scored on pixels in 0..1, read from {black:g}..{white:g}",
        f"{'':16}{'MSE':>10}{'PSNR':>8}{'SSIM':>8}",
    ]
    for name, row in metrics["reconstruction"].items():
        lines.append(f"{_title(name):16}{row['mse']:10.6f}{row['psnr']:8.2f}{row['ssim']:8.3f}")
    if "expected_mse" in (trust := metrics["trust"]):
        lines.append(
            f"std expects an MSE of {trust['expected_mse']:.6f}; {trust['within_two_std']:.1%} of "
            f"pixels lie within two std; {trust['valid']:.1%} of rows are valid"
        )
    lines += [f"accuracy, {name}: {value:.2%}" for name, value in metrics["accuracy"].items()]
    if "elbo" in metrics:
        lines.append(f"ELBO: {metrics['elbo']:.1f} nats")
    return "\n".join(lines)


def _title(name: str) -> str:
    return "G(z)" if name == "latent" else name


def _graph_for_scores(run: Run, recovery: str) -> Graph:
    graph = run.graph(recovery, repeatable=False)
    # Its search would repeat the run's own. Alone, though, a rival would see across blocks.
    if isinstance(graph.reconstructor, Fallback) and not run.config.blocks:
        return Graph(graph.reconstructor.rival, run.operator)
    return graph


def _training_split(simulation: Simulation, split: str) -> ImageSet:
    """Baselines learn from the run's data or, if it has none, from the rest of the scene's."""
    config = simulation.run.config
    if config.data is None:
        if simulation.split != "test":
            raise InputError("The baselines need images apart from these. Use --split=test.")
        scene = simulation.scene
        pixel_range = scene.pixel_range or config.pixel_range
        config = dataclasses.replace(config, data=scene.data, pixel_range=pixel_range)
    return open_split(data_spec(config), split)


def _tuned(name: str, simulation: Simulation) -> Baseline:
    run, noise_std = simulation.run, simulation.noise_std
    solver = BASELINES[name](run.operator)
    if not solver.grid:
        return solver
    if not solver.needs_training and run.config.data is None and simulation.split != "test":
        logger.info("%s keeps its default settings. --split=test leaves images to tune on.", name)
        return solver
    logger.info("Tuning %s on validation images.", name)
    if solver.needs_training:
        solver.fit(sample_images(_training_split(simulation, "train"), run.config, _FITTING_IMAGES))
    shape = run.operator.image_shape
    count = min(
        max(_LEAST_TUNING_IMAGES, _TUNING_PIXELS // math.prod(shape)), rows_per_chunk(shape)
    )
    count *= 10 if solver.needs_training else 1  # Those that learn solve in closed form.
    images = sample_images(_training_split(simulation, "validation"), run.config, count)
    solver.tune(images, simulate(run.operator, images, noise_std, run.config.seed + 1), noise_std)
    return solver


def _labels_of_run(run: Run, images: ImageSet) -> np.ndarray | None:
    """The images' labels, numbered as in training. A class that the run lacks gets -1."""
    if images.labels is None or run.config.blocks:
        return None
    return _renumbered(images, run.class_names or images.class_names)


def _renumbered(images: ImageSet, class_names: Sequence[str]) -> np.ndarray:
    numbers = {name: number for number, name in enumerate(class_names)}
    return np.array([numbers.get(name, -1) for name in images.class_names])[images.labels]


def _classifiers(
    simulation: Simulation, baselines: Sequence[str]
) -> dict[str, Callable[[np.ndarray, Arrays], np.ndarray]]:
    """Functions from y and its recovery to class numbers."""
    run = simulation.run

    def of_run(kind: str) -> Callable[[np.ndarray, Arrays], np.ndarray]:
        assert isinstance(run, TrainedRun)
        return lambda _, result: next(run.classified(iter([result]), kind))["probabilities"].argmax(
            1
        )

    def baseline(name: str) -> Callable[[np.ndarray, Arrays], np.ndarray]:
        logger.info("Training %s.", name)
        images = _training_split(simulation, "train")
        if images.labels is None:
            raise InputError(f"The baseline {name} needs labelled training data. Leave it out.")
        images = images.first(_FITTING_IMAGES)
        y = np.concatenate([y for _, y in simulation.measure(images, simulation.noise_std)])
        labels = _renumbered(images, run.class_names or simulation.images.class_names)
        estimator = COMPRESSED_CLASSIFIERS[name]().fit(run.operator.whiten(y).numpy(), labels)
        return lambda y, _: estimator.predict(run.operator.whiten(y).numpy())

    chosen = {name: baseline(name) for name in baselines if name in COMPRESSED_CLASSIFIERS}
    return {kind: of_run(kind) for kind in run.classifiers} | chosen


def _mean_elbo(model: Vae, simulation: Simulation) -> float:
    bounds = [
        model.sampled_elbo(tf.constant(images), Draws(simulation.scene.seed, tf.constant(index)))
        for index, (images, _) in enumerate(simulation.chunks())
    ]
    return float(np.concatenate(bounds).mean())
