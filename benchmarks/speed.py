"""The speed of trained runs, and of the latent search. Needs an idle machine.

    python benchmarks/speed.py --shared=DIR --runs=runs/benchmarks --peer_python=peers/bin/python

`--runs` holds the cells mnist_100, fast_100 and faces_500 of accuracy.py. `--peer_python`
is an interpreter that has torch and deepinv; without it the peers are left out.
"""

import json
import tempfile
from pathlib import Path

import latent_step
import numpy as np
import tensorflow as tf
from absl import app, flags
from timing import ROOT, print_header, print_row, run_command, run_program, seconds

import csgan_tf

SHARED = flags.DEFINE_string("shared", None, "Holds data/mnist.", required=True)
RUNS = flags.DEFINE_string("runs", "runs/benchmarks", "Where accuracy.py kept its runs.")
PEER_PYTHON = flags.DEFINE_string("peer_python", None, "The peers' interpreter.")

# The paper's test protocol: 10 restarts of 100 steps.
PAPER_STEPS_AN_IMAGE = 1000
PAPER_ERROR, FIRST_STEPS = 0.0186, 100
# Images in a batch, and in a large file.
SIZES = {
    "mnist_100": (1000, 20_000),
    "fast_100": (1000, 20_000),
    "faces_500": (100, 2000),
}


def time_interfaces(cell: str, folder: Path) -> dict[tuple[str, int], float]:
    """Seconds by interface and number of images, on measurements of test images.

    Unless it is called loaded, an interface is timed in a new process, from start to end.
    """
    run_dir, (batch, large) = Path(RUNS.value, cell), SIZES[cell]
    run, y_file = csgan_tf.load(run_dir), folder / "y.npy"
    run_command("measure", "--overwrite", run_dir=run_dir, output=y_file)
    measured = np.load(y_file)
    export_dir = run.export(folder / cell)
    saved = tf.saved_model.load(str(export_dir))
    signature = saved.signatures["serving_default"]

    def rows(count: int) -> np.ndarray:
        return np.resize(measured, (count, *measured.shape[1:]))

    times = {}
    for y in (rows(1), rows(batch)):
        times["Python, loaded", len(y)] = seconds(lambda y=y: run.reconstruct(y))
        times["SavedModel, loaded", len(y)] = seconds(
            lambda y=y: signature(measurements=tf.constant(y))["images"].numpy()
        )
    for count in (1, large):
        np.save(y_file, rows(count))
        files = {"measurements": y_file, "output": folder / "images.npy"}
        cost = run_command("reconstruct", "--overwrite", run_dir=run_dir, **files)
        times["command", count] = cost["seconds"]
        for interface, source in {"Python": run_dir, "SavedModel": export_dir}.items():
            cost = run_program(ROOT / "benchmarks/client.py", interface, source, y_file, str(batch))
            times[interface, count] = cost["seconds"]
    return times


def time_commands(folder: Path) -> None:
    run_dir, y_file = folder / "run", folder / "rows.npy"
    training = {"data": f"{SHARED.value}/data/mnist", "num_measurements": 100, "steps": FIRST_STEPS}
    commands: dict[str, dict[str, object]] = {
        "train": training,
        "evaluate": {},
        "measure": {"output": y_file},
        "classify": {"measurements": y_file, "output": folder / "classes.csv"},
        "export": {"export_dir": folder / "export"},
        "patterns": {"output": folder / "patterns.npy"},
    }
    print_header("Command", "Seconds", "`--help`")
    for name, arguments in commands.items():
        costs = run_command(name, run_dir=run_dir, **arguments), run_command(name, "--help")
        print_row(f"`{name}`", *(cost["seconds"] for cost in costs))
    metrics = json.loads((run_dir / "evaluation" / "metrics.json").read_text())
    error = metrics["reconstruction"]["refined"]["mse"]
    print(f"\nMSE after those {FIRST_STEPS} steps: {error:.4f}. The paper's best: {PAPER_ERROR}.")


def main(_: list[str]) -> None:
    latent_step.compare(PEER_PYTHON.value, latent_step.ONE_IMAGE)
    peers = latent_step.compare(PEER_PYTHON.value, latent_step.BATCH)
    paper_seconds = PAPER_STEPS_AN_IMAGE * peers["plain_step"]
    with tempfile.TemporaryDirectory() as name:
        times = {}
        print_header("Cell", "Interface", "Images", "Seconds", "Images/s")
        for cell in SIZES:
            times[cell] = time_interfaces(cell, Path(name))
            for (interface, count), time in times[cell].items():
                figures = f"{count:,}", f"{time:.3g}", f"{count / time:,.1f}"
                print_row(f"`{cell}`", interface, *figures)

        print_header("Cell", "The paper's protocol, seconds an image", "Times ours")
        for cell in "mnist_100", "fast_100":
            batch = SIZES[cell][0]
            ratio = paper_seconds * batch / times[cell]["Python, loaded", batch]
            print_row(f"`{cell}`", f"{paper_seconds:.2f}", f"{ratio:,.1f}")
        time_commands(Path(name))


if __name__ == "__main__":
    app.run(main)
