"""One latent step on the paper's MNIST generator, here and in the peers, on the same weights.

The time does not depend on training, so the weights are random and the images are drawn by them.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from timing import ROOT, print_header, print_row, seconds

from csgan_tf.networks.dcgan import Generator
from csgan_tf.networks.layers import constructing
from csgan_tf.recovery.latent_search import Adam, descend

LATENT_DIM, MEASUREMENTS, STEPS, RATE = 20, 100, 20, 0.1
# Latents searched side by side: a batch, and the restarts of one image as `reconstruct` takes them.
BATCH, ONE_IMAGE = 128, 10


def compare(peer_python: str | None, latents: int) -> dict[str, Any]:
    """Prints the table. Returns the seconds of a plain step, and what the peers measured."""
    with constructing(seed=0):
        generator = Generator(LATENT_DIM, (28, 28, 1), width=64, stabilized=False)
    random = np.random.default_rng(0)
    planted, starts = random.standard_normal((2, BATCH, LATENT_DIM), np.float32)
    for _ in range(40):  # Settles batch norm, without which every image is flat grey.
        generator(tf.constant(planted[:32]), training=True)
    planted, starts = planted[:latents], starts[:latents]
    images = generator(tf.constant(planted)).numpy().reshape(latents, -1)
    matrix = random.standard_normal((MEASUREMENTS, images.shape[1]), np.float32)
    y = images @ matrix.T

    def timed(make_generator: Callable[[], Callable]) -> dict[str, Any]:
        @tf.function(autograph=False)
        def search(z: tf.Tensor) -> tf.Tensor:
            generate = make_generator()

            def objective(z: tf.Tensor) -> tf.Tensor:
                residual = tf.reshape(generate(z), [-1, images.shape[1]]) @ matrix.T - y
                return tf.reduce_mean(tf.square(residual), axis=1)

            return descend(objective, z, Adam(RATE), STEPS).last

        found = generator(search(starts)).numpy().reshape(images.shape)
        time = seconds(lambda: search(starts).numpy()) / STEPS / latents
        return {"seconds": time, "errors": np.square(found - images).mean(axis=1).tolist()}

    ours, plain = timed(generator.folded), timed(lambda: generator)
    peers: dict[str, Any] = {"searches": {}}
    if peer_python:
        problem = {"images": images, "matrix": matrix, "y": y, "starts": starts}
        for level, (kernel, bias) in enumerate(generator.folded_weights()):
            problem |= {f"kernel_{level}": kernel, f"bias_{level}": bias}
        peers = _run_peers(peer_python, problem | {"steps": STEPS, "rate": RATE})

    print_header("Latent step", "µs", "Times ours", "Latents", "Final MSE", "Ours on those")
    for name, row in ({"csgan_tf": ours, "plain `tf.function`": plain} | peers["searches"]).items():
        count = len(row["errors"])
        errors = (f"{np.mean(each['errors'][:count]):.5f}" for each in (row, ours))
        ratio = row["seconds"] / ours["seconds"]
        print_row(name, f"{1e6 * row['seconds']:,.0f}", f"{ratio:.1f}", count, *errors)
    return peers | {"plain_step": plain["seconds"]}


def _run_peers(python: str, problem: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "problem.npz"), **problem)
        output = subprocess.check_output([python, ROOT / "benchmarks" / "peers.py", path])
    return json.loads(output.splitlines()[-1])
