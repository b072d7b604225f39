"""The default method beside deepinv's unfolded network, trained for the same matrix.

    python benchmarks/rival.py --peer_python=peers/bin/python --cells=mnist_480s,fashion_480s

Each cell is one of accuracy.py, and gives the matrix, the images, the noise and the core-seconds
that the rival is trained for. Before that, it tries a few settings on validation images, which
also measures its pace. A shared machine changes that, so run this straight after the cell's own
training. The figures go to benchmarks/results/CELL_rival.json.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags
from timing import RESULTS, ROOT, core_seconds, print_header, print_row

import csgan_tf
from csgan_tf.archives import write_json
from csgan_tf.data.images.sources import open_split
from csgan_tf.runs.run import Run
from csgan_tf.workflows.sampling import data_spec

PEER_PYTHON = flags.DEFINE_string("peer_python", None, "Has torch and deepinv.", required=True)
RUNS = flags.DEFINE_string("runs", "runs/benchmarks", "Where accuracy.py kept its runs.")
CELLS = flags.DEFINE_list("cells", ["mnist_480s", "fashion_480s"], "Which of them.")
BUDGET = flags.DEFINE_integer("core_seconds", None, "Of training. Default: what the cell took.")
SETTINGS = flags.DEFINE_string("settings", None, "JSON with `steps`, in place of the trials.")

SCORED = 1000
TRIAL_CORE_SECONDS = 96
STOCK = {"iterations": 8, "depth": 4, "width": 32, "rate": 2e-3, "batch": 16}
CANDIDATES = [
    STOCK,
    STOCK | {"rate": 5e-3, "batch": 8},
    STOCK | {"iterations": 12, "width": 16, "rate": 5e-3, "batch": 8},
]


def peer(problem: Path, settings: dict[str, Any]) -> dict[str, float]:
    program = ROOT / "benchmarks" / "trained_peer.py"
    command: list[Any] = [PEER_PYTHON.value, program, problem, json.dumps(settings)]
    one_core = os.environ | {"OMP_NUM_THREADS": "1"}
    answer = subprocess.run(command, env=one_core, check=True, stdout=subprocess.PIPE)
    return json.loads(answer.stdout.splitlines()[-1])


def score_ours(run: Run) -> dict[str, float]:
    images = open_split(data_spec(run.config), "test").read(np.arange(SCORED))
    y = run.measure(images)
    return {
        "test": float(np.square(run.reconstruct(y) - images).mean()),
        "images_a_core_second": SCORED / core_seconds(lambda: run.reconstruct(y)),
    }


def train_rival(run: Run, problem: Path, cell: str) -> dict[str, Any]:
    splits = {
        name: open_split(data_spec(run.config), name) for name in ("train", "validation", "test")
    }
    arrays: dict[str, Any] = {
        name: each.read(np.arange(len(each) if name == "train" else SCORED))
        for name, each in splits.items()
    }
    arrays |= {f"{name}_y": run.measure(arrays[name]) for name in ("validation", "test")}
    matrix = run.operator.patterns(0, run.operator.num_measurements)
    np.savez(problem, matrix=matrix.reshape(len(matrix), -1), noise_std=run.noise_std, **arrays)

    if SETTINGS.value:
        settings = STOCK | json.loads(SETTINGS.value)
        return {"deepinv": settings | peer(problem, settings)}
    budget = BUDGET.value or cost_of(cell)
    tried = [each | peer(problem, each | {"seconds": TRIAL_CORE_SECONDS}) for each in CANDIDATES]
    best = min(tried, key=lambda each: each["validation"])
    # Counted in steps, the long training does not depend on what else the machine does meanwhile.
    settings = {name: best[name] for name in STOCK}
    settings["steps"] = round(best["steps"] * budget / TRIAL_CORE_SECONDS)
    return {"deepinv": settings | peer(problem, settings), "core_seconds": budget, "tried": tried}


def cost_of(cell: str) -> float:
    cost = json.loads((RESULTS / f"{cell}.json").read_text())["cost"]
    if cost is None:
        sys.exit(f"The training of {cell} was not timed. Give --core_seconds.")
    return cost["core_seconds"]


def main(_: list[str]) -> None:
    print_header("Cell", "Default", "deepinv", "Ratio", "Images a core-second: ours, deepinv's")
    for cell in CELLS.value:
        run = csgan_tf.load(Path(RUNS.value, cell))
        with tempfile.TemporaryDirectory() as folder:
            record = train_rival(run, Path(folder, "problem.npz"), cell)
        record["ours"] = score_ours(run)
        write_json(RESULTS / f"{cell}_rival.json", record)
        both = record["ours"], record["deepinv"]
        errors = [f"{each['test']:.6f}" for each in both]
        speeds = ", ".join(f"{each['images_a_core_second']:,.0f}" for each in both)
        print_row(f"`{cell}`", *errors, f"{both[1]['test'] / both[0]['test']:.2f}", speeds)


if __name__ == "__main__":
    app.run(main)
