"""Images a second through every interface, beside the paper's test protocol. Needs an idle machine.

    python benchmarks/speed.py --runs=runs/benchmarks/mnist_100,runs/benchmarks/fast_100

The paper's protocol is 10 restarts of 100 Adam steps on its full-width generator, in a plain
tf.function. Its time does not depend on the weights, so they are left untrained.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from absl import app, flags

import csgan_tf
from csgan_tf.models.prior import Prior
from csgan_tf.workflows.run import Run

RUNS = flags.DEFINE_list("runs", None, "Trained runs on 28x28 images.", required=True)
BATCHES = flags.DEFINE_list("batches", ["1", "1000"], "Batch sizes.")
COMMAND_ROWS = flags.DEFINE_list("command_rows", ["1", "100000"], "Rows for the command.")
PAPER_IMAGES = 3


def seconds(action: Callable[[], object], budget: float = 2.0) -> float:
    """The median time of a call, after one that warms up."""
    action()
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def plain_search(model: Prior) -> Callable[[tf.Tensor], tf.Tensor]:
    """The model's own protocol, through the Keras generator as it stands."""
    plain = csgan_tf.build_model(model.config, model.operator)
    plain.frozen_generator = lambda: plain.generator  # type: ignore[method-assign]
    return tf.function(lambda y: plain.recover(y, recovery="latent").images, autograph=False)


def paper_protocol(run: Run) -> float:
    config = csgan_tf.Config.create(method="csgan", preset="paper")
    model = csgan_tf.build_model(config, run.operator)
    y = tf.constant(fresh_measurements(run, PAPER_IMAGES))
    search = plain_search(model)
    folded = tf.function(lambda y: model.recover(y, recovery="latent").images, autograph=False)
    plain_rate, folded_rate = (PAPER_IMAGES / seconds(lambda f=f: f(y)) for f in (search, folded))  # type: ignore[misc]
    report("paper's protocol", "plain tf.function", PAPER_IMAGES, plain_rate, plain_rate)
    report("paper's protocol", "folded generator", PAPER_IMAGES, folded_rate, plain_rate)
    return plain_rate


def fresh_measurements(run: Run, count: int) -> np.ndarray:
    """Of images that the run draws itself, so that no data set is needed."""
    latents = np.random.default_rng(0).standard_normal((min(count, 1000), run.config.latent_dim))
    return np.resize(run.measure(run.generate(latents)), (count, run.operator.num_measurements))


def time_run(run_dir: str, reference: float) -> None:
    run, name = csgan_tf.load(run_dir), Path(run_dir).name
    with tempfile.TemporaryDirectory() as folder:
        saved = tf.saved_model.load(str(run.export(Path(folder, "export"))))
        serve = saved.signatures["serving_default"]
        for count in map(int, BATCHES.value):
            y = fresh_measurements(run, count)
            interfaces = {
                "Python": lambda y=y: run.reconstruct(y),
                "SavedModel": lambda y=y: serve(measurements=tf.constant(y))["images"].numpy(),
            }
            for interface, action in interfaces.items():
                report(name, interface, count, count / seconds(action), reference)
        for count in map(int, COMMAND_ROWS.value):
            np.save(Path(folder, "y.npy"), fresh_measurements(run, count))
            script = Path(__file__).resolve().parents[1] / "bin" / "reconstruct.py"
            files = [f"--measurements={folder}/y.npy", f"--output={folder}/x.npy"]
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, script, f"--run_dir={run_dir}", *files],
                check=True,
                capture_output=True,
            )
            report(name, "command", count, count / (time.perf_counter() - start), reference)


def report(subject: str, interface: str, count: int, rate: float, reference: float) -> None:
    print(
        f"| {subject} | {interface} | {count:,} | {rate:,.2f} | {rate / reference:,.1f} |",
        flush=True,
    )


def main(_: list[str]) -> None:
    print("| Model | Interface | Images | Images/s | Times the paper's |\n" + "| --- " * 5 + "|")
    reference = paper_protocol(csgan_tf.load(RUNS.value[0]))
    for run_dir in RUNS.value:
        time_run(run_dir, reference)


if __name__ == "__main__":
    app.run(main)
